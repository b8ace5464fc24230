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
	p, starts := NewProblem(null, false), [][]float64{make([]float64, rows.Outputs)}
	if rows.X.Intercept {
		starts, _ = p.NullStarts(ctx) // With none, the result is NaN.
	}
	// With no offset, every built-in family's best constant is the mean.
	if !rows.X.Intercept || !rows.HasOffset() && !rows.Family.Custom {
		p.Free = nil
	}
	for _, start := range starts {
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
