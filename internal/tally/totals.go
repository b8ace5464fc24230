package tally

import (
	"context"
	"math"

	"github.com/glmx/glmx/internal/likelihood"
	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/internal/reduce"
)

// Totals are what is known of the rows without X.
type Totals struct {
	likelihood.Totals
	Fingerprint uint64 // Of the responses and the weights, in any order.
	Order       uint64 // Of the same, in their places.

	saturated, rounding float64
}

// Rounding is the absolute error that the objective carries from terms that cancel.
func (t *Totals) Rounding() float64 { return t.rounding }

type totals struct{ Unused bool } // Gob needs a field.

// The places of the sums. Those of the classes follow.
const (
	sumWeight = iota
	sumObservations
	sumY
	sumSizeY
	sumFractions
	sumFingerprint
	sumOrder
	sumSaturated
	sumSizeSaturated
	sumOffset
	sumExposure
	sumClasses
)

func (totals) Answer(ctx context.Context, p *Resident) (reduce.Answer, error) {
	saturated, err := p.Saturated(ctx)
	if err != nil {
		return nil, err
	}
	classes := 0
	if p.Likelihood.Response.Kind == likelihood.Class {
		classes = p.Params.Outputs
	}
	sums, err := p.SumRows(ctx, sumClasses+classes, func(sums []float64, first, end int) {
		var own [sumClasses]float64
		var fingerprint, order uint64 // Sums of whole numbers, which stay exact.
		var least memo
		for i := first; i < end; i++ {
			w, y := p.Weight[i], p.Y[i]
			if w == 0 {
				continue
			}
			hash := mix(math.Float64bits(y) ^ math.Float64bits(w)>>7)
			fingerprint, order = fingerprint+hash>>44, order+mix(hash+uint64(p.First+i))>>44
			own[sumWeight] += w
			own[sumObservations] += p.frequency(i)
			own[sumY] += w * y
			own[sumSizeY] += w * math.Abs(y)
			own[sumFractions] += math.Abs(y - math.Trunc(y))
			loss := w * least.of(saturated, y)
			own[sumSaturated] += loss
			own[sumSizeSaturated] += math.Abs(loss)
			if p.Offset != nil {
				own[sumOffset] += w * p.Offset[i]
				own[sumExposure] += w * math.Exp(p.Offset[i])
			}
			if classes > 0 {
				sums[sumClasses+int(y)] += w
			}
		}
		own[sumFingerprint], own[sumOrder] = float64(fingerprint), float64(order)
		linalg.Axpy(sums, 1, own[:])
	})
	low, high := math.Inf(1), math.Inf(-1)
	for i, offset := range p.Offset {
		if p.Weight[i] > 0 {
			low, high = min(low, offset), max(high, offset)
		}
	}
	return reduce.Sums{Sum: sums, Max: []float64{-low, high}}, err
}

// A memo keeps a function's values at the first few whole numbers, which most responses are.
type memo [16]struct {
	value float64
	known bool
}

func (m *memo) of(f func(float64) float64, y float64) float64 {
	own := &m[int(y)&(len(m)-1)]
	if y != float64(int(y)&(len(m)-1)) {
		return f(y)
	} else if !own.known {
		own.value, own.known = f(y), true
	}
	return own.value
}

// total asks for the set's totals. If it cannot, it frees the set.
func (s *Set) total(ctx context.Context) (*Set, error) {
	a, err := s.ask(ctx, totals{})
	if err != nil {
		s.Free()
		return nil, err
	}
	sum, total, low, high := a.Sum, a.Sum[sumWeight], -a.Max[0], a.Max[1]
	s.Totals = Totals{
		Totals: likelihood.Totals{
			Total: total, Observations: sum[sumObservations], MeanY: sum[sumY] / total, SizeY: sum[sumSizeY] / total,
			HasFractions: sum[sumFractions] > 0, Classes: sum[sumClasses:], Intercept: s.X.Intercept,
			HasOffset: low <= high, MeanOffset: sum[sumOffset] / total, LowOffset: low, HighOffset: high, MeanExposure: sum[sumExposure] / total,
		},
		Fingerprint: uint64(sum[sumFingerprint]), Order: uint64(sum[sumOrder]),
		saturated: sum[sumSaturated], rounding: 1e-15 * sum[sumSizeSaturated] / total,
	}
	return s, nil
}
