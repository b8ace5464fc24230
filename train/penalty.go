package train

import (
	"context"
	"maps"
	"math"
	"slices"

	"github.com/glmx/glmx/internal/optimum"
	"github.com/glmx/glmx/internal/setting"
	"github.com/glmx/glmx/internal/solve"
	"github.com/glmx/glmx/internal/tally"
	"github.com/glmx/glmx/internal/words"
)

// A penalised problem knows the shape of its penalty, and takes any strength.
type penalised struct {
	*optimum.Problem
	test    *tally.Set // On the held-out rows of a fold; otherwise nil.
	l1Ratio float64
	factor  []float64 // Of each column; zero for the intercept.
	scale   []float64 // Each column's standard deviation, or ones.

	lasso  *solve.Lasso
	top    float64 // The least strength at which every penalised coefficient is zero.
	lambda float64 // That of the lasso's present point.
}

// penaltyFactors gives each column its factor, by its own name or its term's.
func (j *job) penaltyFactors() ([]float64, error) {
	factors, first := slices.Repeat([]float64{1}, j.whole.X.Columns), 0
	if j.whole.X.Intercept {
		factors[0], first = 0, 1
	}
	if len(j.PenaltyFactors) == 0 {
		return factors, nil
	}
	names, unused := j.data.ColumnNames(), maps.Clone(j.PenaltyFactors)
	for _, term := range j.data.Model.Terms {
		for column := first; column < first+term.Width(); column++ {
			for _, name := range []string{term.Label(), names[column]} {
				if factor, ok := j.PenaltyFactors[name]; ok {
					factors[column] = factor
					delete(unused, name)
				}
			}
		}
		first += term.Width()
	}
	if len(unused) > 0 {
		name := slices.Min(slices.Collect(maps.Keys(unused)))
		return nil, setting.Errorf("{Config.PenaltyFactors|--penalty-factor} names %s, which is no term or column; %s", words.Quote(name), words.Suggest(name, names))
	}
	return factors, nil
}

// penalise shapes the penalty for a problem's rows. A column that is constant there stays at zero.
func (j *job) penalise(ctx context.Context, p *optimum.Problem) (*penalised, error) {
	factors, err := j.penaltyFactors()
	if err != nil {
		return nil, err
	}
	q := &penalised{Problem: p, l1Ratio: j.L1Ratio, factor: factors, scale: slices.Repeat([]float64{1}, len(factors))}
	if !j.Standardize {
		return q, nil
	}
	means, squares, err := p.Moments(ctx, tally.Weights{})
	if err != nil {
		return nil, err
	}
	for column := range q.scale {
		mean, square := means[column], squares[column]
		if q.scale[column] = 0; square-mean*mean > 1e-13*square {
			q.scale[column] = math.Sqrt(square - mean*mean)
		}
	}
	q.Problem = p.Without(func(c int) bool { return q.isPenalised(c) && q.scale[c%len(factors)] == 0 })
	return q, nil
}

func (p *penalised) isPenalised(coefficient int) bool { return p.factor[coefficient%len(p.factor)] > 0 }

// strengths returns the L1 and the ridge strength of one column.
func (p *penalised) strengths(lambda float64, column int) (l1, ridge float64) {
	strength := lambda * p.factor[column] * p.scale[column]
	return strength * p.l1Ratio, strength * (1 - p.l1Ratio) * p.scale[column]
}

func (p *penalised) at(lambda float64) solve.Penalty {
	penalty := solve.Penalty{L1: make([]float64, p.Size()), Ridge: make([]float64, p.Size())}
	for first := 0; first < p.Size(); first += len(p.factor) {
		for column := range p.factor {
			penalty.L1[first+column], penalty.Ridge[first+column] = p.strengths(lambda, column)
		}
	}
	return penalty
}

// value returns the penalty on coef.
func (p *penalised) value(lambda float64, coef []float64) (sum float64) {
	for j, c := range coef {
		if c != 0 {
			l1, ridge := p.strengths(lambda, j%len(p.factor))
			sum += l1*math.Abs(c) + ridge*c*c/2
		}
	}
	return sum
}

// fitUnpenalised fits only the coefficients that have no penalty. If they have an optimum, so has
// the whole problem, at every strength.
func (j *job) fitUnpenalised(ctx context.Context, p *penalised) (solve.Result, error) {
	exempt := p.Without(p.isPenalised)
	independent, err := j.withoutAliased(ctx, exempt)
	if err != nil {
		return solve.Result{}, err
	}
	// One class is the reference of these columns, since moving all classes alike changes nothing.
	independent = independent.Without(func(c int) bool { return p.Outputs > 1 && c < len(p.factor) })
	p.Problem = p.Without(func(c int) bool {
		_, kept := slices.BinarySearch(independent.Free, c)
		return !kept && !p.isPenalised(c) && (c > 0 || !p.X.Intercept)
	})
	return independent.Find(ctx, solve.Options{Tol: 1e-12})
}

func newLasso(p *optimum.Problem) *solve.Lasso {
	// It holds three matrices of the working set.
	lasso := &solve.Lasso{Loss: p, MaxSet: min(4000, p.LargestMatrix()*4/7), Margin: 1}
	if p.Outputs > 12 { // A Hessian takes a Gram matrix for each two classes.
		lasso.Trial = 20 * p.Outputs
	}
	if p.X.Rows < 4000 { // Hessians are then cheap, and sweeping through them is the cost.
		lasso.Margin = 0.25
	}
	return lasso
}

// startPath readies the lasso at the strength where the path begins.
func (j *job) startPath(ctx context.Context, p *penalised) error {
	start, err := j.fitUnpenalised(ctx, p)
	if err != nil {
		return err
	}
	p.lasso = newLasso(p.Problem)
	grad, err := p.lasso.Start(ctx, start.Coef)
	for c, g := range grad {
		if column := c % len(p.factor); p.isPenalised(c) && g != 0 {
			// As in glmnet, a ridge's path starts where that of a nearly pure ridge would.
			p.top = max(p.top, math.Abs(g)/(p.factor[column]*p.scale[column]*max(p.l1Ratio, 1e-3)))
		}
	}
	p.top *= 1 + 1e-9 // So that rounding lets none in.
	p.lambda = p.top
	return err
}

// moveTo follows the path down to lambda. In a wide model it goes by easy stages, since a leap
// would let in far more coefficients than will stay.
func (p *penalised) moveTo(ctx context.Context, lambda float64, options solve.Options) (solve.Result, error) {
	const stage = 0.6
	for p.l1Ratio > 0 && p.Size() > min(256, p.X.Rows/4) && p.lambda*stage > lambda && p.X.Rows < 100*p.Size() {
		p.lambda *= stage
		if _, err := p.lasso.Minimize(ctx, p.at(p.lambda), solve.Options{Tol: 5e-4, Rough: true}); err != nil {
			return solve.Result{}, err
		}
	}
	p.lambda = lambda
	result, err := p.lasso.Minimize(ctx, p.at(lambda), options)
	return result, p.CheckBoundary(ctx, result, err)
}

func (j *job) fitPenalised(ctx context.Context, options solve.Options) (*Result, error) {
	p, err := j.penalise(ctx, j.whole)
	if err != nil {
		return nil, err
	}
	penalty := p.at(j.Lambda)
	refit := func(start []float64) (solve.Result, error) {
		ridge := *p.Problem
		ridge.Ridge = penalty.Ridge
		return j.minimize(ctx, &ridge, start, options)
	}
	switch {
	case j.L1Ratio > 0:
		err = j.startPath(ctx, p)
		refit = func(start []float64) (solve.Result, error) {
			if start != nil { // Theta has changed, and the loss with it.
				if _, err := p.lasso.Start(ctx, start); err != nil {
					return solve.Result{}, err
				}
			}
			return p.moveTo(ctx, j.Lambda, options)
		}
	case j.PenaltyFactors != nil:
		_, err = j.fitUnpenalised(ctx, p)
	}
	if err != nil {
		return nil, err
	}
	solution, err := j.withTheta(ctx, p.Problem, refit)
	if err != nil {
		return nil, err
	}
	return j.conclude(ctx, p.Problem, solution, penalty.Value(solution.Coef))
}
