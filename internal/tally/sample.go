package tally

import (
	"context"
	"math"
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"

	"github.com/glmx/glmx/internal/design"
	"github.com/glmx/glmx/internal/parallel"
	"github.com/glmx/glmx/internal/sample"
)

// MostInflation bounds the inverse of any row's chance in a sample of the given share: draw gives
// each a tenth of an even chance, times a rarity of at least a half.
func MostInflation(share float64) float64 {
	if share == 0 {
		return 1
	}
	return 20 / share
}

// draw samples about so many rows, in proportion to their importance and their rarity. A rare row
// is drawn even when it has almost no importance, since it may be all that a column has.
func (p *Resident) draw(ctx context.Context, importance []float64, rows float64) (sample.Sample, error) {
	if rows == 0 {
		return nil, nil
	}
	if p.rarity == nil {
		p.rarity = sync.OnceValues(func() ([]float64, error) { return p.X.Rarity(ctx) })
	}
	rarity, err := p.rarity()
	if err != nil {
		return nil, err
	}
	rate, floor := rows/floats.Sum(importance), 0.1*rows/float64(len(importance))
	chance := func(i int) float64 {
		switch {
		case !(importance[i] > 0):
			return 0
		case rarity != nil:
			return (floor + rate*importance[i]) * rarity[i]
		}
		return floor + rate*importance[i]
	}
	parts := make([]sample.Sample, parallel.Cores())
	err = parallel.For(ctx, len(parts), func(_, k int) {
		parts[k] = sample.Draw(p.First, k*len(importance)/len(parts), (k+1)*len(importance)/len(parts), chance)
	})
	return append(sample.Sample{}, slices.Concat(parts...)...), err
}

// Sample returns a set in memory of about so many of the rows, and their number; or nil if the least is not to be had.
// A sample that is at hand for nothing is taken whatever its size.
func (s *Set) Sample(ctx context.Context, wanted, least int) (own *Set, rows int, err error) {
	var p *Resident
	switch all := s.resident; {
	case s.sample != nil && s.sample.X.Rows >= least:
		p, err = s.sample.derive(ctx, s.sample.X, s.Likelihood, s.sample.Labels)
		rows = s.sample.X.Rows
	case all == nil || wanted < max(least, 1) || all.X.Shape.Ragged:
	case all.GramOnDevice():
		p, rows = &Resident{Objective: all.Thinned()}, s.X.Rows/(design.ThinPeriod/design.ThinRun)
	case !all.X.Backend.Remote():
		if p, err = all.copySample(ctx, all.balancedWeights(s.Totals), wanted); p != nil {
			rows = p.X.Rows
		}
	}
	if p == nil {
		return nil, 0, err
	}
	if own, err = InMemory(ctx, p); err == nil && !(own.Total > 0) {
		own.Free()
		return nil, 0, nil
	}
	return own, rows, err
}

func (p *Resident) copySample(ctx context.Context, importance []float64, rows int) (*Resident, error) {
	chosen, err := p.draw(ctx, importance, float64(rows))
	if err != nil || len(chosen) == 0 {
		return nil, err
	}
	taken := make([]int, len(chosen))
	for k, row := range chosen {
		taken[k] = row.Index
	}
	labels := Labels{Rows: p.Pick(taken)}
	for k, row := range chosen {
		labels.Weight[k] *= row.Weight
	}
	x, err := p.X.Take(ctx, taken)
	if err != nil {
		return nil, err
	}
	return p.derive(ctx, x, p.Likelihood, labels)
}

// balancedWeights raises the weights of rare classes, and of rare events among zeros, since those
// rows say the most.
func (p *Resident) balancedWeights(t Totals) []float64 {
	totals := make([]float64, max(2, len(t.Classes)))
	stratum := func(y float64) int {
		if len(t.Classes) > 0 {
			return int(y)
		}
		return int(min(math.Float64bits(y), 1)) // Zero or not, without a branch that would be mispredicted.
	}
	const stride = 13 // The shares only steer a sample, so some of the rows will do.
	for i := 0; i < len(p.Weight); i += stride {
		totals[stratum(p.Y[i])] += stride * p.Weight[i]
	}
	even := t.Total / float64(len(totals))
	if slices.Min(totals) > even/2 {
		return p.Weight
	}
	for k := range totals {
		totals[k] = 1 + even/max(totals[k], stride*t.Total/float64(len(p.Weight)))
	}
	balanced := make([]float64, len(p.Weight))
	for i, w := range p.Weight {
		balanced[i] = w * totals[stratum(p.Y[i])]
	}
	return balanced
}
