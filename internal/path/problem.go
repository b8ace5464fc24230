// Package path fits under an elastic net: at one strength, along a path of them, and on the folds of cross-validation.
package path

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"

	"github.com/glmx/glmx/internal/cost"
	"github.com/glmx/glmx/internal/optimum"
	"github.com/glmx/glmx/internal/param"
	"github.com/glmx/glmx/internal/penalty"
	"github.com/glmx/glmx/internal/setting"
	"github.com/glmx/glmx/internal/solve"
	"github.com/glmx/glmx/internal/tally"
	"github.com/glmx/glmx/internal/words"
	"github.com/glmx/glmx/model"
)

// A Spec is a penalty but for its strength, and how to solve under it.
type Spec struct {
	L1Ratio     float64
	Factors     []float64 // For each coefficient; zero exempts it.
	Standardize bool
	Options     solve.Options
	AnyBackend  bool // None was named, so a copy of a few columns may go to another.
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
	top    float64 // The least strength at which every penalised coefficient is zero.
	lambda float64 // That of the lasso's present point.
}

// Factors gives each coefficient of a model's terms its factor, by its own name or its term's, or else 1.
func Factors(m *model.Model, params param.Map, named map[string]float64) ([]float64, error) {
	factors := params.Spread(slices.Repeat([]float64{1}, params.X.Columns), 0)
	for k := 0; !m.NoIntercept && k < params.Outputs; k++ {
		factors[params.First(k)] = 0
	}
	if len(named) == 0 {
		return factors, nil
	}
	unused := maps.Clone(named)
	for t, blocks := range params.Terms(m.Terms) {
		for own := range m.Terms[t].Width() {
			for _, name := range []string{m.Terms[t].Label(), m.Terms[t].ColumnName(m.Inputs, own)} {
				factor, ok := named[name]
				for k := 0; ok && k < len(blocks); k++ {
					factors[blocks[k].From+own] = factor
				}
				delete(unused, name)
			}
		}
	}
	if len(unused) > 0 {
		name := slices.Min(slices.Collect(maps.Keys(unused)))
		return nil, setting.Errorf("{Config.PenaltyFactors|--penalty-factor} names %s, which is no term or column; %s", words.Quote(name), words.Suggest(name, m.ColumnNames()))
	}
	return factors, nil
}

// New shapes the penalty for a problem's rows. If it is standardized, a column that is constant there stays at zero.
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
	q.net = penalty.ElasticNet{L1Ratio: spec.L1Ratio, Factor: spec.Factors, Scale: p.Params.Spread(scales, 1)}
	if spec.Standardize {
		q.Problem = p.Without(func(j int) bool { return q.isPenalised(j) && q.net.Scale[j] == 0 })
	}
	return q, nil
}

func (p *Problem) isPenalised(j int) bool { return p.net.Factor[j] > 0 }

// Ridge returns the smooth problem of a strength, for an L1Ratio of zero.
func (p *Problem) Ridge(lambda float64) *optimum.Problem { return p.With(p.net.At(lambda)) }

// FitExempt fits only the coefficients that have no penalty. If they have an optimum, so has the whole problem, at every strength.
func (p *Problem) FitExempt(ctx context.Context) (_ solve.Result, err error) {
	exempt := p.Without(p.isPenalised)
	if p.Aliased, err = exempt.Aliased(ctx); err != nil {
		return solve.Result{}, err
	}
	independent := exempt.WithoutColumns(p.Aliased.Columns).Without(func(j int) bool { return j < p.Redundant() })
	p.Problem = p.Without(func(j int) bool { return !independent.IsFree(j) && !p.isPenalised(j) && !p.Params.IsIntercept(j) })
	return independent.Find(ctx, solve.Options{Tol: 1e-12})
}

func newLasso(p *optimum.Problem) *solve.Lasso {
	// It holds three matrices of the working set.
	return &solve.Lasso{Loss: p, MaxSet: min(cost.LargestWorkingSet, p.LargestMatrix()*4/7), Margin: p.Cost.LassoMargin(), Trial: p.Cost.LassoTrial()}
}

// Start readies the lasso at the strength where the path begins.
func (p *Problem) Start(ctx context.Context) error {
	start, err := p.FitExempt(ctx)
	if err != nil {
		return err
	}
	p.lasso = newLasso(p.Problem)
	grad, err := p.lasso.Start(ctx, start.Coef)
	for j, g := range grad {
		if p.isPenalised(j) && g != 0 {
			// As in glmnet, a ridge's path starts where that of a nearly pure ridge would.
			p.top = max(p.top, math.Abs(g)/(p.net.Weight(j)*max(p.net.L1Ratio, 1e-3)))
		}
	}
	p.top *= 1 + 1e-9 // So that rounding lets none in.
	p.lambda = p.top
	return err
}

// Grid returns so many strengths, falling by equal ratios from the start's to a share of it.
func (p *Problem) Grid(count int, share float64) []float64 {
	lambdas := make([]float64, count)
	for i := range lambdas {
		lambdas[i] = cmp.Or(p.top, 1) * math.Pow(share, float64(i)/float64(max(1, count-1)))
	}
	return lambdas
}

// MoveTo follows the path down to lambda. In a wide model it goes by easy stages.
func (p *Problem) MoveTo(ctx context.Context, lambda float64, options solve.Options) (solve.Result, error) {
	const stage = 0.6
	for p.net.L1Ratio > 0 && p.Cost.IsWide(p.Size()) && p.lambda*stage > lambda {
		p.lambda *= stage
		if _, err := p.lasso.Minimize(ctx, p.net.At(p.lambda), solve.Options{Tol: 5e-4, Rough: true}); err != nil {
			return solve.Result{}, err
		}
	}
	p.lambda = lambda
	result, err := p.lasso.Minimize(ctx, p.net.At(lambda), options)
	return result, p.CheckBoundary(ctx, result, err)
}

// Refit goes back to a point of the path, and solves there again.
func (p *Problem) Refit(ctx context.Context, lambda float64, start []float64, options solve.Options) (solve.Result, error) {
	if _, err := p.lasso.Start(ctx, start); err != nil {
		return solve.Result{}, err
	}
	p.lambda = lambda
	return p.MoveTo(ctx, lambda, options)
}
