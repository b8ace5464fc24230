package tally

import (
	"context"
	"math"
)

// A Census is what is known of the rows without X.
type Census struct {
	Total        float64   // Of the weights.
	Observations float64   // Rows with weight, each counted as often as its frequency.
	MeanY, SizeY float64   // The weighted mean of y, and of its magnitude.
	ClassTotals  []float64 // The weight of each class of a multinomial model.
	Fingerprint  uint64    // Of the responses and the weights, in any order.
	Order        uint64    // Of the same, in their places.

	MeanOffset, LowOffset, HighOffset float64
	MeanExposure                      float64 // Of e to the offset.

	saturated, rounding float64
}

// Rounding is the absolute error that the objective carries from terms that cancel.
func (c *Census) Rounding() float64 { return c.rounding }

type census struct{ Unused bool } // Gob needs a field.

// The places of a census's sums. Those of the classes follow.
const (
	sumWeight = iota
	sumObservations
	sumY
	sumSizeY
	sumFingerprint
	sumOrder
	sumSaturated
	sumSizeSaturated
	sumOffset
	sumExposure
	sumClasses
)

func (census) answer(ctx context.Context, p *Part) (Answer, error) {
	saturated, err := p.Saturated(ctx)
	if err != nil {
		return Answer{}, err
	}
	sums, err := p.SumRows(ctx, sumClasses+p.Outputs, func(sums []float64, first, end int) {
		var own [sumClasses]float64
		var fingerprint, order uint64 // Sums of whole numbers, which stay exact.
		for i := first; i < end; i++ {
			w, y := p.Weight[i], p.Y[i]
			if w == 0 {
				continue
			}
			hash := mix(math.Float64bits(y) ^ math.Float64bits(w)>>7)
			fingerprint, order = fingerprint+hash>>44, order+mix(hash+uint64(p.First+i))>>44
			own[sumWeight] += w
			own[sumObservations] += p.Frequency(i)
			own[sumY] += w * y
			own[sumSizeY] += w * math.Abs(y)
			if saturated != nil && (!p.Family.Binary || y*(1-y) != 0) {
				least := w * saturated(y, p.Theta)
				own[sumSaturated] += least
				own[sumSizeSaturated] += math.Abs(least)
			}
			if p.Offset != nil {
				own[sumOffset] += w * p.Offset[i]
				own[sumExposure] += w * math.Exp(p.Offset[i])
			}
			if p.Outputs > 1 {
				sums[sumClasses+int(y)] += w
			}
		}
		own[sumFingerprint], own[sumOrder] = float64(fingerprint), float64(order)
		for k, value := range own {
			sums[k] += value
		}
	})
	low, high := math.Inf(1), math.Inf(-1)
	for i, offset := range p.Offset {
		if p.Weight[i] > 0 {
			low, high = min(low, offset), max(high, offset)
		}
	}
	return Answer{Sum: sums, Max: []float64{-low, high}}, err
}

func censusOf(a Answer) Census {
	s, total := a.Sum, a.Sum[sumWeight]
	return Census{
		Total: total, Observations: s[sumObservations], MeanY: s[sumY] / total, SizeY: s[sumSizeY] / total,
		ClassTotals: s[sumClasses:], Fingerprint: uint64(s[sumFingerprint]), Order: uint64(s[sumOrder]),
		MeanOffset: s[sumOffset] / total, LowOffset: -a.Max[0], HighOffset: a.Max[1], MeanExposure: s[sumExposure] / total,
		saturated: s[sumSaturated], rounding: 1e-15 * s[sumSizeSaturated] / total,
	}
}

// HasOffset reports whether the rows have offsets.
func (c *Census) HasOffset() bool { return c.LowOffset <= c.HighOffset }
