package path

import (
	"cmp"
	"context"

	"github.com/glmx/glmx/internal/optimum"
	"github.com/glmx/glmx/internal/solve"
)

// WithinBounds solves a problem that has started, and has only bounds. It also returns the problem of the coefficients that are not
// held by them. Nothing vouches for those having an optimum, so they end with a plain fit, which also names any separation.
func (p *Problem) WithinBounds(ctx context.Context, options solve.Options) (*optimum.Problem, solve.Result, error) {
	options.Polish = true
	bounded, failure := p.MoveTo(ctx, 0, options)
	if failure != nil && !solve.Stuck(failure) {
		return nil, bounded, failure
	}
	interior := p.Without(func(j int) bool { return p.net.IsAtBound(j, bounded.Coef[j]) })
	aliased, err := interior.Aliased(ctx) // A column that has a bound is never dropped, since the bound may be what tells it apart.
	if err != nil {
		return nil, bounded, err
	}
	interior = interior.WithoutColumns(aliased.Columns)
	plain, err := interior.From(ctx, bounded.Coef, options)
	if err := cmp.Or(err, failure); err != nil {
		return nil, plain, err
	}
	for _, j := range interior.Free {
		if p.net.Clip(j, plain.Coef[j]) != plain.Coef[j] {
			return interior, bounded, nil // It was within the tolerance of a bound.
		}
	}
	plain.Iterations += bounded.Iterations
	return interior, plain, nil
}
