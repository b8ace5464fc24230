package optimum

import (
	"context"
	"errors"
	"math"

	"github.com/glmx/glmx/internal/solve"
	"github.com/glmx/glmx/internal/tally"
)

// Start returns the optimum of a problem with few free coefficients, from which a lasso goes on. If
// those are only intercepts and scalars, it needs no look at X.
func (p *Problem) Start(ctx context.Context) ([]float64, error) {
	options := solve.Options{Tol: 1e-12}
	if columns := p.Params.ColumnsOf(p.Free); len(columns) != 1 || !p.Params.IsIntercept(columns[0]) {
		result, err := p.Find(ctx, options)
		return result.Coef, err
	}
	null, err := p.Through(ctx, tally.Constant{})
	if err != nil {
		return nil, err
	}
	defer null.Free()
	result, err := NewProblem(null, false).Find(ctx, options)
	if err != nil {
		return nil, err
	}
	coef := make([]float64, p.Size())
	for k, c := range result.Coef {
		coef[p.Params.First(k)] = c
	}
	return coef, nil
}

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
