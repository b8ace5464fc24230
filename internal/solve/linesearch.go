package solve

import (
	"context"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/glmx/glmx/internal/linalg"
)

// A point is a place where the objective is known.
type point struct {
	coef, grad []float64
	value      float64
}

// finite also guards against a gradient that overflowed where the value did not.
func (p point) finite() bool { return linalg.IsFinite(p.value + floats.Sum(p.grad)) }

// blurAt is the change in the objective that rounding can hide. It grows where large terms cancel
// in eta, as they do with Unix seconds in a product.
func blurAt(p Objective, at point) float64 {
	return p.Rounding() + min(max(1e-11, 1e-12*p.EtaChange(at.coef)), 1e-4)*math.Abs(at.value)
}

// backtrack shortens a step until the objective falls enough (Armijo's rule). Try evaluates a share
// of the step, and slope is the objective's rate of change at its start. Once changes in the
// objective are lost in rounding, it goes by the gradient, which is not.
func backtrack(p Objective, from point, slope float64, try func(share float64) (point, error)) (point, error) {
	const (
		sufficient = 1e-4
		tries      = 60
	)
	blur := blurAt(p, from)
	share := 1.0
	for range tries {
		to, err := try(share)
		if err != nil {
			return from, err
		}
		if !to.finite() {
			share /= 4
			continue
		}
		rise := to.value - from.value
		if math.Abs(rise) <= blur {
			step := linalg.Difference(to.coef, from.coef)
			if linalg.Dot(step, step) == 0 {
				break
			}
			rise = share*slope + linalg.Dot(step, linalg.Difference(to.grad, from.grad))/2
		}
		if rise <= sufficient*share*slope {
			return to, nil
		}
		share *= min(0.5, max(0.1, -share*slope/(2*(rise-share*slope)))) // The minimum of a parabola.
	}
	return from, ErrStalled
}

// extend lengthens a step along which the slope has not eased at all, as where every row's loss has become a straight line.
func extend(ctx context.Context, p Objective, from, to point) (point, error) {
	const growth, straight = 4, 0.99
	for {
		step := linalg.Difference(to.coef, from.coef)
		if !(linalg.Dot(step, to.grad) < straight*linalg.Dot(step, from.grad)) || from.value-to.value <= blurAt(p, from) {
			return to, nil
		}
		further, err := evaluate(ctx, p, plus(from.coef, growth, step))
		if err != nil || !further.finite() || further.value >= to.value {
			return to, err
		}
		to = further
	}
}
