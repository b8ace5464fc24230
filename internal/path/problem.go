// Package path fits under an elastic net: at one strength, along a path of them, and on the folds of cross-validation.
package path

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/glmx/glmx/internal/optimum"
	"github.com/glmx/glmx/internal/penalty"
	"github.com/glmx/glmx/internal/solve"
	"github.com/glmx/glmx/internal/tally"
)

// A Spec is a penalty but for its strength, and how to solve under it.
type Spec struct {
	Shape
	L1Ratio     float64
	Standardize bool
	Options     solve.Options
	// Progress is told of each point of a walk.
	Progress func(stage string, done, total int, objective float64)
}

// A Problem takes any strength.
type Problem struct {
	*optimum.Problem
	Spec    Spec
	Aliased optimum.Aliasing // Among the columns with no penalty, once it has started.

	net    penalty.ElasticNet
	isFold bool
	lasso  *solve.Lasso
	screen *screen // Nil if the lasso sees all columns.
	top    float64 // The least strength at which every penalised coefficient is zero.
	lambda float64 // That of the lasso's present point.
}

// New shapes the penalty for a problem's rows. If it is standardized, a column that is constant there stays at zero. The caller closes it.
func New(ctx context.Context, p *optimum.Problem, spec Spec) (*Problem, error) {
	q, scales := &Problem{Problem: p, Spec: spec}, slices.Repeat([]float64{1}, p.X.Columns)
	if spec.Standardize {
		means, squares, err := p.Moments(ctx, tally.Weights{})
		if err != nil {
			return nil, err
		}
		for column, square := range squares {
			if variance := square - means[column]*means[column]; variance > 1e-13*square {
				scales[column] = math.Sqrt(variance)
			} else {
				scales[column] = 0
			}
		}
	}
	q.net = penalty.ElasticNet{L1Ratio: spec.L1Ratio, Penalty: spec.penalty(p.Params.Spread(scales, 1))}
	if spec.Standardize {
		q.Problem = p.Without(func(j int) bool { return q.isPenalised(j) && q.net.Exempts(j) && q.net.Clip(j, 0) == 0 })
	}
	return q, nil
}

// Close releases what the problem holds besides its rows.
func (p *Problem) Close() {
	if p != nil && p.screen != nil {
		p.screen.loss.Free()
	}
}

func (p *Problem) isPenalised(j int) bool { return p.Spec.Factors[j] > 0 }

// Ridge returns the smooth problem of a strength, for an L1Ratio of zero and no bounds.
func (p *Problem) Ridge(lambda float64) *optimum.Problem { return p.With(p.net.At(lambda)) }

// FitExempt fits only the coefficients that have neither a penalty nor a bound. If they have an optimum, so has the whole problem, at every strength.
func (p *Problem) FitExempt(ctx context.Context) (_ []float64, err error) {
	isShaped := func(j int) bool { return p.isPenalised(j) || p.Spec.IsBounded(j) }
	exempt := p.Without(isShaped)
	if p.Aliased, err = exempt.Aliased(ctx); err != nil {
		return nil, err
	}
	independent := exempt.WithoutColumns(p.Aliased.Columns).Without(func(j int) bool { return j < p.Redundant() })
	p.Problem = p.Without(func(j int) bool { return !independent.IsFree(j) && !isShaped(j) && !p.Params.IsIntercept(j) })
	if err := p.checkBounded(ctx); err != nil {
		return nil, err
	}
	return independent.Start(ctx)
}

// Start readies the lasso at the strength where the path begins.
func (p *Problem) Start(ctx context.Context) error {
	start, err := p.FitExempt(ctx)
	if err != nil {
		return err
	}
	p.lasso = &solve.Lasso{Loss: p.Problem}
	before := slices.Clone(start)
	if loss, err := p.ByColumns(ctx, p.Unit()); err != nil {
		return err
	} else if loss != nil {
		p.lasso.Loss, p.screen = loss, &screen{Problem: p, loss: loss}
	}
	p.enterBounds(start)
	isLoose := func(j int) bool { return !p.isPenalised(j) && p.Spec.IsBounded(j) }
	if slices.ContainsFunc(p.Free, p.isPenalised) && (!slices.Equal(start, before) || slices.ContainsFunc(p.Free, isLoose)) {
		if start, err = p.fitPinned(ctx, start); err != nil {
			return err
		}
	}
	grad, err := p.startAt(ctx, start)
	if err != nil {
		return err
	}
	for _, pull := range p.pullsFrom(start, grad) {
		if !math.IsInf(pull, 1) {
			p.top = max(p.top, pull/max(p.net.L1Ratio, 1e-3)) // As in glmnet, a ridge's path starts where that of a nearly pure ridge would.
		}
	}
	p.top *= 1 + 1e-9 // So that rounding lets none in.
	p.lambda = p.top
	return nil
}

// startAt returns the loss's gradient.
func (p *Problem) startAt(ctx context.Context, coef []float64) ([]float64, error) {
	if p.screen != nil {
		return p.screen.start(ctx, coef)
	}
	return p.lasso.Start(ctx, coef)
}

// Grid returns so many strengths, falling by equal ratios from the start's to a share of it.
func (p *Problem) Grid(count int, share float64) []float64 {
	lambdas := make([]float64, count)
	for i := range lambdas {
		lambdas[i] = cmp.Or(p.top, 1) * math.Pow(share, float64(i)/float64(max(1, count-1)))
	}
	return lambdas
}
