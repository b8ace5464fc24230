package optimum

import (
	"cmp"
	"context"
	"errors"
	"math"

	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/internal/solve"
)

// Reasons for there being no optimum, besides [Separation] and those of package solve.
var (
	ErrNoStart  = errors.New("no start has a finite loss")
	ErrBoundary = errors.New("the optimum is on the boundary of the mean's range")
)

// Find minimizes the problem from scratch: from the null model, by way of a sample's optimum.
func (p *Problem) Find(ctx context.Context, options solve.Options) (result solve.Result, err error) {
	starts, err := p.NullStarts(ctx)
	if err != nil {
		return result, err
	}
	if options.Method == solve.Auto || options.Method == "" {
		warm, null, err := p.sampleOptimum(ctx, starts[0])
		if err != nil {
			return result, err
		}
		if warm != nil {
			// A sample can mislead, so a failure from there is not believed until it is repeated.
			// Outliers that it lacks can make its optimum far worse than no model at all.
			wary := options
			wary.Ceiling = null + math.Abs(null)
			result, err = p.From(ctx, warm, wary)
			if !solve.Failed(err) {
				return result, err
			}
		}
	}
	for _, start := range starts {
		if result, err = p.From(ctx, start, options); !errors.Is(err, solve.ErrStart) {
			return result, err
		}
	}
	return result, ErrNoStart
}

// From minimizes the problem from the given start.
func (p *Problem) From(ctx context.Context, start []float64, options solve.Options) (solve.Result, error) {
	if len(p.Free) == 0 {
		value, err := p.Eval(ctx, make([]float64, len(start)), start)
		if err == nil && !linalg.IsFinite(value) {
			err = solve.ErrStart
		}
		return solve.Result{Coef: start, Evaluated: start, Objective: value}, err
	}
	options.Settle, options.Polish = p.Penalty.IsNone(), options.Polish || p.Likelihood.Side != 0
	maySeparate := options.Settle && p.Likelihood.Recession != nil
	if maySeparate {
		options.Diverging = func(direction []float64, last bool) error { return p.checkSeparation(ctx, direction, last) }
	}
	search := *p
	if plan := p.Cost.Hessian(len(p.Free), len(p.Params.ColumnsOf(p.Free)), p.Exact); plan.Prefetch && !options.Method.IsFirstOrder() {
		search.prefetch = &prefetch{Hessian: plan}
	}
	result, err := solve.Minimize(ctx, &search, start, options)
	// A loss that is steep enough runs away by steps so short that it looks settled.
	isSteep := p.Likelihood.Steepness*solve.SettledChange > 1
	if maySeparate && (solve.Stuck(err) || err == nil && (p.cache.sawWeak || p.cache.unbounded || isSteep)) {
		err = cmp.Or(p.checkVanished(ctx, result.Evaluated), err)
	}
	return result, p.CheckBoundary(ctx, result, err)
}

// CheckBoundary returns a search's error, or [ErrBoundary] if it ended against the edge of the mean's range.
func (p *Problem) CheckBoundary(ctx context.Context, result solve.Result, failure error) error {
	stuck := solve.Stuck(failure)
	if p.Likelihood.Side == 0 || failure != nil && !stuck {
		return failure
	}
	anyRow, atEdge, err := p.NearestZero(ctx, result.Evaluated)
	if err != nil {
		return err
	}
	// Only a response at the edge itself has a finite loss there.
	if stuck && anyRow < 1e-4*p.unit || atEdge < 1e-7*p.unit {
		return ErrBoundary
	}
	return failure
}
