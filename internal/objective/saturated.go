package objective

import (
	"context"
	"math"
	"slices"
)

// Saturated returns the least loss of each of the rows' responses, as a function; or nil if it is zero.
// For a custom family that does not state it, it is found by search.
func (o *Objective) Saturated(ctx context.Context) (func(y, theta float64) float64, error) {
	if o.Family.Saturated != nil || !o.Family.Custom {
		return o.Family.Saturated, nil
	}
	var responses []float64
	for i, w := range o.Weight {
		if w > 0 {
			responses = append(responses, o.Y[i])
		}
	}
	slices.Sort(responses)
	responses = slices.Compact(responses)
	least, err := leastLosses(ctx, *o.Family, responses)
	if err != nil || !slices.ContainsFunc(least, func(loss float64) bool { return loss != 0 }) {
		return nil, err
	}
	return func(y, _ float64) float64 {
		at, _ := slices.BinarySearch(responses, y)
		return least[at]
	}, nil
}

// subtractSaturated turns losses into half deviances. Where that cancels most digits, as it does for
// counts in the billions, the loss is all but a cubic between the row's eta and the saturated one, and
// its rise follows from the slope and the curvature, which keep their digits.
func (o *Objective) subtractSaturated(ctx context.Context, coef, losses []float64) error {
	saturated, err := o.Saturated(ctx)
	if saturated == nil {
		return err
	}
	var cancelled []int
	for i, w := range o.Weight {
		if w > 0 {
			least := w * saturated(o.Y[i], o.Theta)
			if losses[i] -= least; math.Abs(losses[i]) < 1e-8*math.Abs(least) {
				cancelled = append(cancelled, i)
			}
		}
	}
	if cancelled == nil || o.Family.Custom {
		return nil
	}
	eta, err := o.Eta(ctx, coef)
	if err != nil {
		return err
	}
	slopes, err := o.ByRow(ctx, coef, Slope, 0)
	if err != nil {
		return err
	}
	curvatures, err := o.ByRow(ctx, coef, Observed, 0)
	if err != nil {
		return err
	}
	for _, i := range cancelled {
		distance, near := eta[0][i]-o.Family.Link.Eta(o.Y[i]), 1e-3
		if o.Family.Link.HasUnits() {
			near *= math.Abs(eta[0][i])
		}
		if math.Abs(distance) <= near {
			losses[i] = distance * (slopes[0][i]*2/3 - distance*curvatures[0][i]/6)
		}
	}
	return nil
}
