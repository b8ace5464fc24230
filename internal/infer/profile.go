package infer

import (
	"context"
	"math"
	"slices"

	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/internal/optimum"
	"github.com/glmx/glmx/internal/solve"
)

// profile returns how far free coefficient a can move, down and up, before the profile deviance
// has risen by the square of z. Root is the stored coefficients'. A limit that is never reached is NaN.
func (f *Fit) profile(ctx context.Context, root linalg.Matrix, a int, z float64) (limits [2]float64, err error) {
	contrast := f.contrast(a)
	along := alongRoot(root, contrast)
	stdError := math.Sqrt(linalg.Dot(along, along))
	weights, trend := make([]float64, f.Size()), make([]float64, f.Size())
	for b, j := range f.Free {
		// How each coefficient follows when this one moves by a standard error.
		weights[j], trend[j] = contrast[b], linalg.Dot(root.Row(b), along)/stdError
	}
	for side, sign := range [2]float64{-1, 1} {
		steps, err := f.profileLimit(ctx, f.Constrained(weights, f.Free[a]), trend, sign, z)
		if err != nil {
			return limits, err
		}
		limits[side] = sign * steps * stdError
	}
	return limits, nil
}

// profileLimit finds the limit, in standard errors. Each refit starts from the last, along the trend.
func (f *Fit) profileLimit(ctx context.Context, problem *optimum.Problem, trend []float64, sign, z float64) (float64, error) {
	coef, known := f.at(), 0.0
	return solve.Root(func(at float64) (float64, error) {
		start := slices.Clone(coef)
		linalg.Axpy(start, sign*(at-known), trend)
		result, err := solve.Minimize(ctx, problem, start, solve.Options{Tol: 1e-10 * f.dispersion / max(f.deviance, 1e-300)})
		if solve.Failed(err) {
			return math.NaN(), nil
		} else if err != nil {
			return 0, err
		}
		rise, err := f.rise(ctx, result)
		coef, known = result.Coef, at
		return math.Sqrt(max(0, rise) / f.dispersion), err
	}, z, z, 1e-6)
}
