package path

import (
	"cmp"
	"context"
	"slices"

	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/internal/optimum"
	"github.com/glmx/glmx/internal/param"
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
	norms := p.ColumnNorms()
	interior := p.Without(func(j int) bool { return p.net.IsAtBound(j, bounded.Coef[j]) || norms[j] == 0 })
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

// A DependentError says that columns with no penalty are dependent, and that some of them have bounds. Which to drop would then matter.
type DependentError struct{ Columns []int }

func (*DependentError) Error() string { return "columns that have bounds depend on others" }

// checkBounded returns one, if it applies among the free coefficients. A column of zeros matters to none.
func (p *Problem) checkBounded(ctx context.Context) error {
	exempt := p.Without(func(j int) bool {
		column := p.Params.Column(j)
		return p.isPenalised(j) || column != param.NoColumn && p.X.MeanSquare[column] == 0 && p.X.Shift[column] == 0
	})
	if !slices.ContainsFunc(exempt.Free, p.Spec.IsBounded) {
		return nil
	}
	aliased, err := exempt.Aliased(ctx)
	if err == nil && aliased.Columns != nil {
		return &DependentError{aliased.Columns}
	}
	return err
}

// enterBounds moves a start to the nearest point within them. If a mean can leave its range, the intercept makes up for the worst row.
func (p *Problem) enterBounds(start []float64) {
	moved := make([]float64, len(start))
	for _, j := range p.Free {
		moved[j] = p.net.Clip(j, start[j]) - start[j]
		start[j] = p.net.Clip(j, start[j])
	}
	if p.X.Intercept {
		start[0] += p.Likelihood.Side * p.X.EtaChangeBound(p.Params.Of(moved, 0))
	}
}

// fitPinned returns the optimum of the exempt coefficients, with the others held at a start that is within the bounds.
func (p *Problem) fitPinned(ctx context.Context, start []float64) ([]float64, error) {
	net := p.net
	defer func() { p.net = net }()
	p.net.Lower, p.net.Upper = slices.Clone(net.Lower), slices.Clone(net.Upper)
	for j, c := range start {
		if p.isPenalised(j) {
			p.net.Lower[j], p.net.Upper[j] = c, c
		}
	}
	result, err := p.Refit(ctx, 0, start, solve.Options{Tol: 1e-12, Polish: true})
	return result.Coef, err
}

// pullsFrom are those at strength 1 on a start that is as near to zero as the bounds allow, away from there.
func (p *Problem) pullsFrom(start, grad []float64) []float64 {
	seen := p.net.Penalty
	if seen.Lower != nil {
		seen.Lower, seen.Upper = linalg.Difference(seen.Lower, start), linalg.Difference(seen.Upper, start)
	}
	return seen.Pulls(nil, make([]float64, len(start)), grad, p.ColumnNorms(), 0)
}
