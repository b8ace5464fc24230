package tally

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/glmx/glmx/internal/design"
	"github.com/glmx/glmx/internal/memory"
	"github.com/glmx/glmx/internal/objective"
	"github.com/glmx/glmx/internal/parallel"
)

// A sample lists rows in order, each with the inverse of its chance of being drawn. Nil stands for all.
type sample []drawn

type drawn struct {
	row       int
	inflation float64
}

// apply returns the inflated weights of the sample's rows, and zero for the others.
func (s sample) apply(weights []float64) []float64 {
	if s == nil {
		return weights
	}
	inflated := memory.Vector(len(weights))
	for _, d := range s {
		inflated[d.row] = weights[d.row] * d.inflation
	}
	return inflated
}

// thinnedRows is the sample that a thinned graph sees.
func thinnedRows(rows int) (s sample) {
	for i := range rows {
		if i%design.ThinPeriod < design.ThinRun {
			s = append(s, drawn{i, design.ThinPeriod / design.ThinRun})
		}
	}
	return s
}

// MostInflation bounds the inverse of any row's chance in a sample of the given share: draw gives
// each a tenth of an even chance, times a rarity of at least a half.
func MostInflation(share float64) float64 {
	if share == 0 {
		return 1
	}
	return 20 / share
}

// Neighbours is how many rows are drawn together, since they come from memory together.
const Neighbours = 16

// Luck is a fixed random number in [0, 1) for each row and its neighbours, by SplitMix64's mixer.
func Luck(row int) float64 {
	z := uint64(row/Neighbours+1) * 0x9e3779b97f4a7c15
	z = (z ^ z>>30) * 0xbf58476d1ce4e5b9
	z = (z ^ z>>27) * 0x94d049bb133111eb
	return float64(int64((z^z>>31)>>11)) / (1 << 53)
}

// draw samples about so many rows, in proportion to their importance and their rarity. A rare row
// is drawn even when its importance has faded, since it may be all that a column has.
func (p *Part) draw(ctx context.Context, importance []float64, rows float64) (_ sample, err error) {
	if rows == 0 {
		return nil, nil
	}
	if !p.haveRarity {
		if p.rarity, err = p.X.Rarity(ctx); err != nil {
			return nil, err
		}
		p.haveRarity = true
	}
	rate, floor := rows/floats.Sum(importance), 0.1*rows/float64(len(importance))
	parts := make([]sample, parallel.Cores())
	err = parallel.For(ctx, len(parts), func(_, k int) {
		from, to := k*len(importance)/len(parts), (k+1)*len(importance)/len(parts)
		part, threshold := make(sample, 0, int(1.5*rows)/len(parts)), Luck(p.First+from)
		for i := from; i < to; i++ {
			if i%Neighbours == 0 {
				threshold = Luck(p.First + i)
			}
			chance := floor + rate*importance[i]
			if p.rarity != nil {
				chance *= p.rarity[i]
			}
			if chance > threshold && importance[i] > 0 {
				part = append(part, drawn{i, 1 / min(chance, 1)})
			}
		}
		parts[k] = part
	})
	return append(sample{}, slices.Concat(parts...)...), err
}

// Sample returns a set in memory of about so many of the rows, or nil if there is none to be had.
// Far rows give the sample that was drawn as they were read, whatever its size.
func (s *Set) Sample(ctx context.Context, rows int) (*Set, error) {
	p, err := s.samplePart(ctx, rows)
	if p == nil {
		return nil, err
	}
	p.Theta = s.theta
	sample, err := InMemory(ctx, p)
	if err == nil && !(sample.Total > 0) {
		sample.Free()
		return nil, nil
	}
	return sample, err
}

func (s *Set) samplePart(ctx context.Context, rows int) (*Part, error) {
	p := s.Resident
	switch {
	case s.sample != nil:
		return s.sample.On(ctx, s.sample.X, s.sample.Rows)
	case p == nil || p.X.Shape.Ragged || p.X.Backend.Remote() && !p.GramOnDevice():
		return nil, nil
	case p.GramOnDevice():
		return &Part{Objective: p.Thinned()}, nil
	}
	chosen, err := p.draw(ctx, p.balancedWeights(s.Total), float64(rows))
	if err != nil || len(chosen) == 0 {
		return nil, err
	}
	taken, data := make([]int, len(chosen)), objective.Rows{Y: make([]float64, len(chosen)), Weight: make([]float64, len(chosen))}
	for k, d := range chosen {
		taken[k], data.Y[k], data.Weight[k] = d.row, p.Y[d.row], p.Weight[d.row]*d.inflation
		if p.Offset != nil {
			data.Offset = append(data.Offset, p.Offset[d.row])
		}
	}
	x, err := p.X.Take(ctx, taken)
	if err != nil {
		return nil, err
	}
	return p.On(ctx, x, data)
}

// balancedWeights raises the weights of rare classes, and of rare events among zeros, since those
// rows say the most.
func (p *Part) balancedWeights(total float64) []float64 {
	totals := make([]float64, max(2, p.Outputs))
	stratum := func(y float64) int {
		if p.Outputs > 1 {
			return int(y)
		}
		return int(min(math.Float64bits(y), 1)) // Zero or not, without a branch that would be mispredicted.
	}
	const stride = 13 // The shares only steer a sample, so some of the rows will do.
	for i := 0; i < len(p.Weight); i += stride {
		totals[stratum(p.Y[i])] += stride * p.Weight[i]
	}
	even := total / float64(len(totals))
	if slices.Min(totals) > even/2 {
		return p.Weight
	}
	for k := range totals {
		totals[k] = 1 + even/max(totals[k], stride*total/float64(len(p.Weight)))
	}
	balanced := make([]float64, len(p.Weight))
	for i, w := range p.Weight {
		balanced[i] = w * totals[stratum(p.Y[i])]
	}
	return balanced
}
