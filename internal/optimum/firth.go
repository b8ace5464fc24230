package optimum

import (
	"context"
	"slices"

	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/internal/solve"
	"github.com/glmx/glmx/internal/tally"
)

// Firth maximizes the likelihood under Jeffreys's prior (Firth, 1993), for a canonical link. That
// is the plain fit to data in which each row has half its leverage added to its events, and for a
// binomial also to its non-events. Fitting and adding take turns until the fit stops moving.
func (p *Problem) Firth(ctx context.Context, options solve.Options) (solve.Result, error) {
	view := tally.Augmented{Even: float64(len(p.Free)) / float64(p.X.Rows)} // Any positive start keeps the first fit finite.
	var last solve.Result
	for turn := 1; turn <= max(options.MaxIter, 1000); turn++ {
		result, err := p.fitAugmented(ctx, view, last.Coef, options)
		if err != nil {
			return result, err
		}
		if last.Coef != nil {
			linalg.Axpy(last.Coef, -1, result.Coef)
			if p.EtaChange(last.Coef) < 1e-9 {
				result.Evaluated, result.Iterations = result.Coef, turn
				result.Objective, err = p.Value(ctx, result.Coef)
				return result, err
			}
		}
		view = tally.Augmented{Coef: slices.Clone(result.Coef)}
		if view.Root, err = p.LeverageRoot(ctx, view.Coef); err != nil {
			return result, err
		}
		last = result
	}
	return last, solve.ErrIterations
}

func (p *Problem) fitAugmented(ctx context.Context, view tally.Augmented, start []float64, options solve.Options) (solve.Result, error) {
	o, err := p.Through(ctx, view)
	if err != nil {
		return solve.Result{}, err
	}
	defer o.Free()
	q := p.On(o)
	if options.Polish = true; start == nil {
		return q.Find(ctx, options)
	}
	return q.From(ctx, start, options)
}
