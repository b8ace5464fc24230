package infer

import (
	"context"
	"math"
	"slices"

	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/internal/optimum"
	"github.com/glmx/glmx/internal/solve"
)

// Profile returns how far free coefficient a can move, down and up, before the profile deviance
// has risen by the square of z. Root is the stored coefficients'. A limit that is never reached is NaN.
func (f *Fit) Profile(ctx context.Context, root linalg.Matrix, a int, z float64) (limits [2]float64, err error) {
	contrast := f.contrast(a)
	along := alongRoot(root, contrast)
	stdError := math.Sqrt(linalg.Dot(along, along))
	weights, trend := make([]float64, f.Size()), make([]float64, f.Size())
	for b, j := range f.Free {
		// How each coefficient follows when this one moves by a standard error.
		weights[j], trend[j] = contrast[b], linalg.Dot(root.Row(b), along)/stdError
	}
	for side, sign := range [2]float64{-1, 1} {
		steps, err := f.profileLimit(ctx, f.Keeping(weights, f.Free[a]), trend, sign, z)
		if err != nil {
			return limits, err
		}
		limits[side] = sign * steps * stdError
	}
	return limits, nil
}

// profileLimit finds the limit, in standard errors, by the secant method within a bracket.
func (f *Fit) profileLimit(ctx context.Context, problem *optimum.Problem, trend []float64, sign, z float64) (float64, error) {
	coef, known, rootKnown := f.At, 0.0, 0.0
	low, high, at := 0.0, math.Inf(1), z
	for i := 0; i < 60 && at < 1e6; i++ {
		start := slices.Clone(coef)
		linalg.Axpy(start, sign*(at-known), trend)
		result, err := solve.Minimize(ctx, problem, start, solve.Options{Tol: 1e-10 * f.Dispersion / max(f.Deviance, 1e-300)})
		if solve.Failed(err) {
			at = (known + at) / 2
			continue
		} else if err != nil {
			return 0, err
		}
		rise, err := f.rise(ctx, result)
		if err != nil {
			return 0, err
		}
		root := math.Sqrt(max(0, rise) / f.Dispersion)
		next := at + (z-root)*(at-known)/(root-rootKnown)
		if math.Abs(root-z) < 1e-6 {
			return next, nil
		} else if high-low < 1e-6*at { // Rounding keeps the root from settling.
			return at, nil
		} else if root < z {
			low = at
		} else {
			high = at
		}
		if !(next > low && next < min(high, 4*at)) {
			next = min((low+high)/2, 4*at)
		}
		coef, known, rootKnown, at = result.Coef, at, root, next
	}
	return math.NaN(), nil
}
