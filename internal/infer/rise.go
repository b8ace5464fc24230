package infer

import (
	"context"
	"slices"

	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/internal/solve"
)

// rise returns how far the deviance at another point is above the fit's. If they are close, and so
// large that rounding would hide that, it integrates the gradient between them by Simpson's rule.
func (f *Fit) rise(ctx context.Context, to solve.Result) (float64, error) {
	step := linalg.Difference(to.Coef, f.at())
	if noise := 2*f.Total*f.Rounding() + 1e-15*f.deviance; noise < 1e-7*f.dispersion || f.EtaChange(step) > 0.03 {
		deviance, err := f.Deviance(ctx, to.Coef, to.Objective)
		return deviance - f.deviance, err
	}
	rise, at, grad := 0.0, slices.Clone(f.at()), make([]float64, len(step))
	for _, weight := range []float64{1.0 / 6, 4.0 / 6, 1.0 / 6} {
		if _, err := f.Eval(ctx, grad, at); err != nil {
			return 0, err
		}
		rise += 2 * f.Total * weight * linalg.Dot(grad, step)
		linalg.Axpy(at, 0.5, step)
	}
	return rise, nil
}
