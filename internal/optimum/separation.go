package optimum

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
)

// A Separation error says that the loss falls for ever along some direction.
type Separation struct {
	Columns []int // The few that carry the direction, the most important first.
}

func (e *Separation) Error() string { return fmt.Sprint("separation by columns ", e.Columns) }

// checkSeparation returns a [*Separation] if no row's loss ever rises along the direction, once the
// specks that an unfinished search leaves in it are removed. A tiny probability alone proves nothing.
func (p *Problem) checkSeparation(ctx context.Context, direction []float64, lastResort bool) error {
	if p.Family.Custom {
		return nil
	}
	tolerance := 1e-11
	if lastResort {
		tolerance = 1e-6
	}
	direction = slices.Clone(direction)
	p.onFree(direction, func([]float64) {})
	size, largest := make([]float64, len(direction)), 0.0
	for j, d := range direction {
		size[j] = math.Abs(d) * p.X.Extent[j%p.X.Columns]
		largest = max(largest, size[j])
	}
	cleaned := slices.Clone(direction)
	for j := range cleaned {
		if size[j] < 1e-3*largest {
			cleaned[j] = 0
		}
	}
	for _, candidate := range slices.CompactFunc([][]float64{cleaned, direction}, slices.Equal) {
		separates, err := p.separates(ctx, candidate, tolerance)
		if err != nil {
			return err
		} else if separates {
			return p.blame(ctx, candidate)
		}
	}
	return nil
}

func (p *Problem) separates(ctx context.Context, direction []float64, tolerance float64) (bool, error) {
	moves := make([][]float64, p.Outputs)
	for k := range moves {
		var err error
		if moves[k], err = p.X.Times(ctx, direction[k*p.X.Columns:][:p.X.Columns]); err != nil {
			return false, err
		}
	}
	var gain, harm float64 // The most that any row is moved the right way, and the wrong way.
	for i, w := range p.Weight {
		if w == 0 {
			continue
		}
		if p.Outputs > 1 {
			for k := range moves {
				lead := moves[int(p.Y[i])][i] - moves[k][i]
				gain, harm = max(gain, lead), max(harm, -lead)
			}
		} else if move := moves[0][i]; move*p.Family.Runaway(p.Y[i]) > 0 {
			gain = max(gain, math.Abs(move))
		} else {
			harm = max(harm, math.Abs(move))
		}
	}
	return gain > 0 && harm <= tolerance*gain, nil
}

// blame names the columns that move eta most, or one that separates alone if there is one.
func (p *Problem) blame(ctx context.Context, direction []float64) error {
	share := make([]float64, p.X.Columns)
	for j, d := range direction {
		if column := j % p.X.Columns; !p.isIntercept(j) {
			share[column] = max(share[column], math.Abs(d)*p.X.Extent[column])
		}
	}
	var columns []int
	for j, least := 0, 0.05*slices.Max(share); j < len(share); j++ {
		if share[j] > least {
			columns = append(columns, j)
		}
	}
	slices.SortStableFunc(columns, func(a, b int) int { return cmp.Compare(share[b], share[a]) })
	for _, j := range columns[:min(len(columns), 20)] {
		if alone, err := p.separatesAlone(ctx, j); err != nil {
			return err
		} else if alone {
			return &Separation{[]int{j}}
		}
	}
	return &Separation{columns}
}

// separatesAlone reports whether some threshold on one column leaves only rows that can run up on
// one side, and rows that can run down on the other.
func (p *Problem) separatesAlone(ctx context.Context, column int) (bool, error) {
	if p.Outputs > 1 || !p.X.Intercept {
		return false, nil
	}
	unit := make([]float64, p.X.Columns)
	unit[column] = 1
	x, err := p.X.Times(ctx, unit)
	// The range of x among rows that cannot run up, and among those that cannot run down.
	low, high := [2]float64{math.Inf(1), math.Inf(1)}, [2]float64{math.Inf(-1), math.Inf(-1)}
	for i, w := range p.Weight {
		for side, way := range [2]float64{1, -1} {
			if w > 0 && p.Family.Runaway(p.Y[i]) != way {
				low[side], high[side] = min(low[side], x[i]), max(high[side], x[i])
			}
		}
	}
	return high[0] <= low[1] || high[1] <= low[0], err
}
