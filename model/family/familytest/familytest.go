// Package familytest checks a family's derivatives, which come from autodiff, against finite
// differences. They disagree where a loss has a kink, or uses an operation whose gradient is cut.
package familytest

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/glmx/glmx/internal/backend"
	"github.com/glmx/glmx/internal/likelihood"
	"github.com/glmx/glmx/internal/objective"
	"github.com/glmx/glmx/internal/parallel"
	"github.com/glmx/glmx/model/family"
)

// Check tests the family at every pair of a response in ys and a linear predictor in etas, and
// reports each place where the loss is not finite, is below its saturated value, or has a first or
// second derivative that its own values contradict. Include eta = 0 if it is in range: fits start there.
func Check(f family.Family, ys, etas []float64) error {
	l := f.Likelihood()
	switch {
	case l.Err != nil:
		return l.Err
	case len(l.Predictors) != 1 || len(ys)*len(etas) == 0:
		return errors.New("the check needs a family with one linear predictor and no unknown shape, and values of y and eta")
	}
	var faults []error
	for _, y := range ys {
		if !l.Response.Support.Contains(y) {
			return fmt.Errorf("y = %g is outside the family's support", y)
		}
		for _, eta := range etas {
			if err := parallel.Guard(func() error { return checkAt(l, y, eta) }); err != nil && len(faults) < 10 {
				faults = append(faults, fmt.Errorf("at y = %g and eta = %g: %w", y, eta, err))
			}
		}
	}
	return errors.Join(faults...)
}

func checkAt(l *likelihood.Likelihood, y, eta float64) error {
	be, err := backend.Open(backend.Go)
	if err != nil {
		return err
	}
	step := 1e-5
	if l.Link.HasUnits() && eta != 0 {
		step *= math.Abs(eta)
	}
	var values [3][]float64 // The loss and its two derivatives, below, at and above eta.
	for order, q := range []objective.Quantity{objective.Loss, objective.Slope, objective.Observed} {
		values[order], err = objective.OnEta(context.Background(), be, l, q, [][]float64{{eta - step, eta, eta + step}}, []float64{y, y, y}, []float64{1, 1, 1})
		if err != nil {
			return err
		}
	}
	if loss := values[0][1]; !(math.Abs(loss) <= math.MaxFloat64) {
		return fmt.Errorf("the loss is %g", loss)
	} else if l.Saturated != nil && loss < -1e-9*(1+math.Abs(l.Saturated(y))) {
		return fmt.Errorf("the loss is %g below its saturated value", -loss)
	}
	for order, name := range []string{"first", "second"} {
		below, got := values[order], values[order+1]
		want := (below[2] - below[0]) / (2 * step)
		rounding := 1e-13 * (1 + math.Abs(y) + math.Abs(below[1])) / step
		if !(math.Abs(got[1]-want) <= 1e-5*math.Abs(want)+1e-3*math.Abs(got[2]-got[0])+rounding) {
			return fmt.Errorf("autodiff gives a %s derivative of %g, and differences give %g", name, got[1], want)
		}
	}
	return nil
}
