package objective

import (
	"context"
	"math"
	"slices"
)

// Saturated returns the least loss of each of the rows' responses, as a function.
// For a likelihood that does not declare it, it is found by search.
func (o *Objective) Saturated(ctx context.Context) (func(y float64) float64, error) {
	if o.Likelihood.Saturated != nil {
		return o.Likelihood.Saturated, nil
	}
	var responses []float64
	for i, w := range o.Weight {
		if w > 0 {
			responses = append(responses, o.Y[i])
		}
	}
	slices.Sort(responses)
	responses = slices.Compact(responses)
	least, err := leastLosses(ctx, *o.Likelihood, responses)
	return func(y float64) float64 {
		at, _ := slices.BinarySearch(responses, y)
		return least[at]
	}, err
}

// subtractSaturated turns losses into half deviances. Where that cancels most digits, as it does for
// counts in the billions, the loss is all but a cubic between the row's eta and the saturated one, and
// its rise follows from the slope and the curvature, which keep their digits.
func (o *Objective) subtractSaturated(ctx context.Context, coef, losses []float64) error {
	saturated, err := o.Saturated(ctx)
	if err != nil {
		return err
	}
	var cancelled []int
	for i, w := range o.Weight {
		if w > 0 {
			least := w * saturated(o.Y[i])
			if losses[i] -= least; math.Abs(losses[i]) < 1e-8*math.Abs(least) {
				cancelled = append(cancelled, i)
			}
		}
	}
	if cancelled == nil || !o.Likelihood.LinearInY {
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
		distance, near := eta[0][i]-o.Likelihood.Link.Eta(o.Y[i]), 1e-3
		if o.Likelihood.Link.HasUnits() {
			near *= math.Abs(eta[0][i])
		}
		if math.Abs(distance) <= near {
			losses[i] = distance * (slopes[0][i]*2/3 - distance*curvatures[0][i]/6)
		}
	}
	return nil
}
