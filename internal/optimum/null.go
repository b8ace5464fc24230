package optimum

import (
	"context"
	"errors"
	"math"

	"github.com/glmx/glmx/internal/solve"
	"github.com/glmx/glmx/internal/tally"
)

// NullDeviance returns the deviance of the model with only an intercept, if there is one, and the
// offset. It is NaN if that model has no optimum.
func NullDeviance(ctx context.Context, rows *tally.Set) (float64, error) {
	null, err := rows.Through(ctx, tally.Constant{})
	if err != nil {
		return 0, err
	}
	defer null.Free()
	p := NewProblem(null, false)
	starts, err := p.NullStarts(ctx)
	if err != nil && !rows.Intercept { // Otherwise, with no start, the result is NaN.
		starts = [][]float64{make([]float64, p.Size())}
	}
	if isMean := rows.Likelihood.LinearInY && !rows.HasOffset; isMean || !rows.Intercept {
		p = p.Without(p.Params.IsIntercept)
	}
	for _, start := range starts {
		if !rows.Intercept {
			clear(start[:p.Params.First(p.Params.Outputs)])
		}
		result, err := p.From(ctx, start, solve.Options{Tol: 1e-10})
		_, separated := errors.AsType[*Separation](err)
		switch {
		case err == nil:
			return null.Deviance(ctx, result.Coef, result.Objective)
		case solve.Stuck(err) || separated || errors.Is(err, ErrBoundary):
			return math.NaN(), nil
		case !errors.Is(err, solve.ErrStart):
			return 0, err
		}
	}
	return math.NaN(), nil
}
