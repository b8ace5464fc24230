package objective

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/glmx/glmx/internal/backend"
	"github.com/glmx/glmx/internal/likelihood"
	"github.com/glmx/glmx/internal/linalg"
)

// A descent is the search for one response's least loss: Newton's method, within a radius.
type descent struct {
	y, eta, loss  float64
	first         float64 // The loss at the start.
	trial, slope  float64 // Where it looks next, and the slope at eta.
	radius        float64
	failuresInRow int
	overflowed    bool // The last trial that failed had no loss, and eta was far out.
}

func (d *descent) isDone() bool {
	const mostFailures = 26 // The radius is then lost in rounding, as it is at a kink.
	return !(math.Abs(d.slope*d.radius) > 1e-14*max(math.Abs(d.loss), d.first-d.loss)) || d.failuresInRow == mostFailures
}

func (d *descent) isFalling() bool { return !(math.Abs(d.slope*d.eta) <= 1e-3*(d.first-d.loss)) }

// descents take their steps together, so that one graph serves all.
type descents struct {
	likelihood likelihood.Likelihood
	backend    *backend.Backend
	active     []*descent
}

// each gives every active descent a quantity at its trial.
func (s *descents) each(ctx context.Context, q Quantity, use func(d *descent, value float64)) error {
	if len(s.active) == 0 {
		return nil
	}
	y, eta := make([]float64, len(s.active)), make([]float64, len(s.active))
	for k, d := range s.active {
		y[k], eta[k] = d.y, d.trial
	}
	values, err := OnEta(ctx, s.backend, &s.likelihood, q, [][]float64{eta}, y, slices.Repeat([]float64{1}, len(y)))
	for k := 0; err == nil && k < len(values); k++ {
		use(s.active[k], values[k])
	}
	return err
}

// start tries the eta whose mean is the response and, where that has no loss, one on each side of zero.
func (s *descents) start(ctx context.Context) error {
	for _, next := range []float64{1, -1, 0} {
		if err := s.each(ctx, Loss, func(d *descent, loss float64) {
			if linalg.IsFinite(d.trial) && loss < d.loss {
				d.eta, d.loss, d.first, d.radius = d.trial, loss, loss, 1+math.Abs(d.trial)/4
			} else {
				d.trial = next
			}
		}); err != nil {
			return err
		}
		s.active = slices.DeleteFunc(s.active, func(d *descent) bool { return d.radius > 0 })
	}
	return nil
}

func (s *descents) step(ctx context.Context) error {
	if err := s.each(ctx, Slope, func(d *descent, slope float64) { d.slope = slope }); err != nil {
		return err
	}
	s.active = slices.DeleteFunc(s.active, (*descent).isDone)
	if err := s.each(ctx, Observed, func(d *descent, curvature float64) {
		if curvature > 0 {
			d.radius = min(d.radius, math.Abs(d.slope)/curvature)
		}
		d.trial = d.eta - math.Copysign(d.radius, d.slope)
	}); err != nil {
		return err
	}
	return s.each(ctx, Loss, func(d *descent, loss float64) {
		if loss < d.loss {
			d.eta, d.loss, d.radius, d.failuresInRow = d.trial, loss, 2*d.radius, 0
		} else {
			d.overflowed = !(loss <= math.MaxFloat64) && math.Abs(d.eta) > 500
			d.trial, d.radius, d.failuresInRow = d.eta, d.radius/4, d.failuresInRow+1
		}
	})
}

// leastLosses returns the least loss that a row with each response can have.
func leastLosses(ctx context.Context, f likelihood.Likelihood, responses []float64) (_ []float64, err error) {
	const mostSteps = 400
	s, all := descents{likelihood: f}, make([]*descent, len(responses))
	s.likelihood.Saturated = func(float64) float64 { return 0 }
	if s.backend, err = backend.Open(backend.Go); err != nil {
		return nil, err
	}
	for i, y := range responses {
		all[i] = &descent{y: y, trial: f.Link.Eta(y), loss: math.Inf(1)}
	}
	s.active = slices.Clone(all)
	err = s.start(ctx)
	s.active = slices.Clone(all)
	for step := 0; step < mostSteps && len(s.active) > 0 && err == nil; step++ {
		err = s.step(ctx)
	}
	least := make([]float64, len(all))
	for i, d := range all {
		if least[i] = d.loss; err == nil && (math.IsInf(d.loss, 0) || d.overflowed && d.isFalling() || len(s.active) > 0 && s.active[0] == d) {
			err = fmt.Errorf("the loss of family %q has no least value for the response %g, so there is no deviance; "+
				"say what to measure it from with family.WithSaturated", f.Name, d.y)
		}
	}
	return least, err
}
