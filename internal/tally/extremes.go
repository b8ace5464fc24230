package tally

import (
	"context"
	"math"
	"slices"

	"github.com/glmx/glmx/internal/likelihood"
	"github.com/glmx/glmx/internal/reduce"
)

type edge struct{ Coef []float64 }

func (q edge) Answer(ctx context.Context, p *Resident) (reduce.Answer, error) {
	eta, err := p.Eta(ctx, q.Coef)
	if err != nil {
		return nil, err
	}
	anyRow, atEdge, limit := math.Inf(1), math.Inf(1), p.Likelihood.Link.Mean(0)
	for i, w := range p.Weight {
		if distance := math.Abs(eta[0][i]); w > 0 && distance < atEdge {
			if anyRow = min(anyRow, distance); p.Y[i] == limit {
				atEdge = distance
			}
		}
	}
	return reduce.Sums{Max: []float64{-anyRow, -atEdge}}, nil
}

// NearestZero returns the least magnitude of eta in any row, and in those whose response is the mean at an eta of zero.
func (s *Set) NearestZero(ctx context.Context, coef []float64) (anyRow, atEdge float64, err error) {
	a, err := s.ask(ctx, edge{coef})
	if err != nil {
		return 0, 0, err
	}
	return -a.Max[0], -a.Max[1], nil
}

// moves returns what a step adds to each predictor, in the rows whose weight is not zero. A nil step gives none.
func (p *Resident) moves(ctx context.Context, step, weights []float64) (moves [][]float64, err error) {
	for k := 0; step != nil && err == nil && k < len(p.Params.Predictors); k++ {
		own := p.Params.Of(step, k)
		if k < p.Params.Outputs {
			own, err = p.X.TimesWhere(ctx, own, weights)
		} else {
			own = slices.Repeat(own, len(weights))
		}
		moves = append(moves, own)
	}
	return moves, err
}

type etaChange struct{ Steps [][]float64 }

func (q etaChange) Answer(ctx context.Context, p *Resident) (reduce.Answer, error) {
	most := 0.0
	for _, step := range q.Steps {
		moves, err := p.X.TimesWhere(ctx, step, p.Weight)
		if err != nil {
			return nil, err
		}
		for i, move := range moves {
			if p.Weight[i] > 0 {
				most = max(most, math.Abs(move))
			}
		}
	}
	return reduce.Sums{Max: []float64{most}}, nil
}

// LargestProduct returns the greatest magnitude, in any row, of X times any of the vectors.
func (s *Set) LargestProduct(ctx context.Context, vectors ...[]float64) (float64, error) {
	a, err := s.ask(ctx, etaChange{vectors})
	if err != nil {
		return 0, err
	}
	return a.Max[0], nil
}

type movement struct{ Directions [][]float64 }

func (q movement) Answer(ctx context.Context, p *Resident) (reduce.Answer, error) {
	var a reduce.Sums
	for _, direction := range q.Directions {
		moves, err := p.moves(ctx, direction, p.Weight)
		if err != nil {
			return a, err
		}
		gain, harm := p.gainAndHarm(moves)
		a.Max = append(a.Max, gain, harm)
	}
	return a, nil
}

func (p *Resident) gainAndHarm(moves [][]float64) (gain, harm float64) {
	var margins []likelihood.Margin
	for i, w := range p.Weight {
		if w == 0 {
			continue
		}
		margins = p.Likelihood.Recession(margins[:0], p.Y[i])
		for _, m := range margins {
			if rise := m.Gain(moves, i); rise > 0 && !m.Fixed {
				gain = max(gain, rise)
			} else {
				harm = max(harm, math.Abs(rise))
			}
		}
	}
	return gain, harm
}

// Separating returns the first of the directions that moves some row the way its loss falls for ever,
// and none the other way by more than a share of that. It returns nil if none does.
func (s *Set) Separating(ctx context.Context, directions [][]float64, share float64) ([]float64, error) {
	a, err := s.ask(ctx, movement{directions})
	for k := 0; err == nil && k < len(directions); k++ {
		if gain, harm := a.Max[2*k], a.Max[2*k+1]; gain > 0 && harm <= share*gain {
			return directions[k], nil
		}
	}
	return nil, err
}

// ranges asks for the range of each column among rows that cannot run up, and among those that cannot run down.
type ranges struct{ Columns []int }

func (q ranges) Answer(ctx context.Context, p *Resident) (reduce.Answer, error) {
	var a reduce.Sums
	for _, column := range q.Columns {
		unit := make([]float64, p.X.Columns)
		unit[column] = 1
		x, err := p.X.Times(ctx, unit)
		if err != nil {
			return a, err
		}
		for _, way := range [2]float64{1, -1} {
			low, high := math.Inf(1), math.Inf(-1)
			for i, w := range p.Weight {
				if w > 0 && p.Likelihood.Runaway(p.Y[i]) != way {
					low, high = min(low, x[i]), max(high, x[i])
				}
			}
			a.Max = append(a.Max, -low, high)
		}
	}
	return a, nil
}

// SeparatingAlone returns the first of the columns on which some threshold leaves only rows that can
// run up on one side, and rows that can run down on the other. It returns -1 if there is none.
func (s *Set) SeparatingAlone(ctx context.Context, columns []int) (int, error) {
	a, err := s.ask(ctx, ranges{columns})
	for k := 0; err == nil && k < len(columns); k++ {
		if r := a.Max[4*k:]; r[1] <= -r[2] || r[3] <= -r[0] {
			return columns[k], nil
		}
	}
	return -1, err
}
