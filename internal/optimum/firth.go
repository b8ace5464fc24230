package optimum

import (
	"context"
	"math"

	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/internal/objective"
	"github.com/glmx/glmx/internal/solve"
)

// Leverage returns the diagonal of the hat matrix at coef, for one output.
func (p *Problem) Leverage(ctx context.Context, coef []float64) ([]float64, error) {
	factor, err := p.Information(ctx, coef)
	if err != nil {
		return nil, err
	}
	root, err := factor.InverseRoot(ctx)
	if err != nil {
		return nil, err
	}
	byColumn := linalg.New(p.X.Columns, len(p.Free))
	for a, j := range p.Free {
		copy(byColumn.Row(j), root.Row(a))
	}
	leverage, err := p.X.SquaredNorms(ctx, byColumn)
	if err != nil {
		return nil, err
	}
	curvature, err := p.ByRow(ctx, coef, objective.Expected, 0)
	if err != nil {
		return nil, err
	}
	for i, h := range curvature[0] {
		leverage[i] *= h / p.Total
	}
	return leverage, nil
}

// Firth maximizes the likelihood under Jeffreys's prior (Firth, 1993), for a canonical link. That
// is the plain fit to data in which each row has half its leverage added to its events, and for a
// binomial also to its non-events. Fitting and adding take turns until the fit stops moving.
func (p *Problem) Firth(ctx context.Context, options solve.Options) (solve.Result, error) {
	// Any positive start keeps the first fit finite.
	leverage, used := make([]float64, len(p.Y)), 0.0
	for _, w := range p.Weight {
		used += min(1, math.Ceil(w))
	}
	for i := range leverage {
		leverage[i] = float64(len(p.Free)) / used
	}
	var last solve.Result
	for turn := 1; turn <= max(options.MaxIter, 1000); turn++ {
		result, err := p.fitAugmented(ctx, leverage, last.Coef, options)
		if err != nil {
			return result, err
		}
		if last.Coef != nil {
			linalg.Axpy(last.Coef, -1, result.Coef)
			if p.Reach(last.Coef) < 1e-9 {
				result.Evaluated, result.Iterations = result.Coef, turn
				result.Objective, err = p.Value(ctx, result.Coef)
				return result, err
			}
		}
		if leverage, err = p.Leverage(ctx, result.Coef); err != nil {
			return result, err
		}
		last = result
	}
	return last, solve.ErrIterations
}

func (p *Problem) fitAugmented(ctx context.Context, leverage, start []float64, options solve.Options) (solve.Result, error) {
	y, weight := make([]float64, len(p.Y)), make([]float64, len(p.Y))
	for i, w := range p.Weight {
		if weight[i] = w; w > 0 {
			if p.Family.Binary {
				weight[i] += leverage[i]
			}
			y[i] = (w*p.Y[i] + leverage[i]/2) / weight[i]
		}
	}
	o, err := p.With(ctx, y, weight)
	if err != nil {
		return solve.Result{}, err
	}
	defer o.Free()
	q := p.On(o)
	defer q.Release()
	if options.Polish = true; start == nil {
		return q.Find(ctx, options)
	}
	return q.From(ctx, start, options)
}
