// Package optimum finds the optimum of an objective in few passes, or says why there is none.
// A sample only speeds things up: convergence, rank and separation are decided on all the rows.
package optimum

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/internal/penalty"
	"github.com/glmx/glmx/internal/solve"
	"github.com/glmx/glmx/internal/tally"
)

// A Problem is a set of rows with a quadratic penalty, on the coefficients that may move. It is what solvers see.
type Problem struct {
	*tally.Set
	Free    []int // The coefficients that may move, ascending.
	Penalty penalty.Penalty
	Exact   bool // Hessians use all rows.
	// ExactUpTo is the cost, in passes, up to which a lasso's do anyway. Along a path they repay it: a
	// sample steers and proves so much worse that most strengths take another pass.
	ExactUpTo float64

	unit       float64 // See [Problem.Unit].
	rough      bool    // The problem is a sample, whose optimum is only a start.
	prefetch   *prefetch
	constraint *constraint
	cache      *cache
}

// A cache holds what is costly to work out, for all problems on one set.
type cache struct {
	sawWeak   bool // Some Hessian had a doubtful pivot.
	unbounded bool // The last minorant proved nothing.
	// overshot says that some step has raised the objective, above the least that it has been.
	overshot  bool
	least     float64
	kronecker *scaledFactors
	minorant  *minorant
}

func newCache() *cache { return &cache{least: math.Inf(1)} }

// NewProblem returns the problem in which every coefficient is free but the redundant ones. With symmetric, those are too.
func NewProblem(rows *tally.Set, symmetric bool) *Problem {
	p := &Problem{Set: rows, unit: 1, cache: newCache(), Free: linalg.Indices(rows.Size())}
	if !symmetric {
		p.Free = p.Free[rows.Redundant():]
	}
	if l := rows.Likelihood.Link; l.HasUnits() {
		if unit := math.Abs(l.Eta(rows.SizeY)); unit > 0 && !math.IsInf(unit, 0) {
			p.unit = unit
		}
	}
	return p
}

// Without returns the problem with the coefficients that fixed picks held where they are.
func (p *Problem) Without(fixed func(j int) bool) *Problem {
	q := *p
	q.Free = slices.DeleteFunc(slices.Clone(p.Free), fixed)
	return &q
}

// On returns the same problem on other rows with the same columns.
func (p *Problem) On(rows *tally.Set) *Problem {
	q := *p
	q.Set, q.cache = rows, newCache()
	return &q
}

// With returns the problem under another penalty.
func (p *Problem) With(quadratic penalty.Penalty) *Problem {
	q := *p
	q.Penalty = quadratic
	return &q
}

// Given returns the problem with its scalars held at a solution's, and the solution in its terms. The caller frees it.
func (p *Problem) Given(ctx context.Context, r solve.Result) (*Problem, solve.Result, error) {
	rows, err := p.Through(ctx, tally.Conditional{Scalars: p.Params.Scalars(r.Coef)})
	if err != nil {
		return nil, r, err
	}
	r.Coef = r.Coef[:rows.Size()]
	if r.Objective, err = rows.Value(ctx, r.Coef); err != nil {
		rows.Free()
		return nil, r, err
	}
	r.Evaluated, r.Objective = r.Coef, r.Objective+r.Penalty
	return p.On(rows).With(penalty.Penalty{}).Without(func(j int) bool { return j >= rows.Size() }), r, nil
}

// Eval implements [solve.Problem].
func (p *Problem) Eval(ctx context.Context, grad, coef []float64) (float64, error) {
	p.prefetch.at(p, coef)
	value, err := p.Set.Eval(ctx, grad, coef)
	if err != nil {
		return 0, err
	}
	for k := p.Params.Outputs; k < len(p.Params.Predictors); k++ {
		const room = 2 // So that a scalar which is running off passes its limit, and a leap does not go far beyond.
		switch scalar, j := p.Params.Predictors[k], p.Params.First(k); {
		case scalar.RunsOff == nil || coef[j] <= scalar.Limit(p.Totals.Totals):
		case coef[j] > scalar.Limit(p.Totals.Totals)+room:
			return math.Inf(1), nil
		case grad[j] < 0:
			return 0, runsOff{scalar.RunsOff}
		}
	}
	p.Penalty.AddProduct(grad, 1, coef)
	p.restrict(grad)
	value += p.Penalty.Value(coef)
	p.cache.overshot = p.cache.overshot || !(value <= p.cache.least+1e-9*math.Abs(p.cache.least))
	p.cache.least = min(p.cache.least, value)
	return value, nil
}

// runsOff marks the error of a scalar that has no finite estimate.
type runsOff struct{ error }

func (r runsOff) Unwrap() error { return r.error }

// HessianTimes implements [solve.Objective].
func (p *Problem) HessianTimes(ctx context.Context, coef, v []float64) ([]float64, error) {
	product, err := p.Set.HessianTimes(ctx, coef, v)
	if err == nil {
		p.restrict(product)
	}
	return product, err
}

// Quadratic implements [solve.Problem].
func (p *Problem) Quadratic() penalty.Penalty { return p.Penalty }

// Room implements [solve.Objective].
func (p *Problem) Room() float64 { return p.X.Memory.Room() }

// A constraint is a weighted sum of the coefficients that no step may change.
type constraint struct {
	weights []float64
	pivot   int // Its weight is 1, and it follows the others.
}

// Constrained returns the problem whose steps keep a weighted sum as it is. The pivot's weight must be 1.
func (p *Problem) Constrained(weights []float64, pivot int) *Problem {
	q := *p
	q.constraint = &constraint{weights, pivot}
	return &q
}

// restrict turns a gradient into that in the coefficients that can move by themselves.
func (p *Problem) restrict(grad []float64) {
	if p.onFree(grad, func([]float64) {}); p.constraint != nil {
		linalg.Axpy(grad, -grad[p.constraint.pivot], p.constraint.weights)
	}
}

// solver extends the inverse of a matrix on the free coefficients to steps that the problem allows.
func (p *Problem) solver(inverse func(free []float64)) func(x []float64) {
	if p.constraint == nil {
		return func(x []float64) { p.onFree(x, inverse) }
	}
	weights, along := p.constraint.weights, slices.Clone(p.constraint.weights)
	p.onFree(along, inverse)
	return func(x []float64) {
		p.onFree(x, inverse)
		linalg.Axpy(x, -linalg.Dot(x, weights)/linalg.Dot(along, weights), along)
	}
}

// onFree lets f change the free entries of x, and zeroes the others.
func (p *Problem) onFree(x []float64, f func(free []float64)) {
	if len(p.Free) == len(x) {
		f(x)
		return
	}
	free := linalg.Pick(x, p.Free)
	f(free)
	clear(x)
	linalg.Place(x, p.Free, free)
}

// IsFree reports whether coefficient j may move.
func (p *Problem) IsFree(j int) bool {
	_, found := slices.BinarySearch(p.Free, j)
	return found
}

// Unit is a change in eta that matters about as much as 1 does under a logit link.
func (p *Problem) Unit() float64 { return p.unit }

// inUnits takes the largest change that a step makes to a linear predictor, and returns that to any predictor.
func (p *Problem) inUnits(change float64, step []float64) float64 {
	return max(change/p.unit, floats.Norm(p.Params.Scalars(step), math.Inf(1)))
}

// EtaChange implements [solve.Objective].
func (p *Problem) EtaChange(step []float64) float64 {
	return p.inUnits(p.Params.Largest(step, p.X.EtaChange), step)
}

// etaChangeBound is never below the true change.
func (p *Problem) etaChangeBound(step []float64) float64 {
	return p.inUnits(p.Params.Largest(step, p.X.EtaChangeBound), step)
}

// ExactEtaChange implements [solve.Objective].
func (p *Problem) ExactEtaChange(ctx context.Context, step []float64) (float64, error) {
	steps := make([][]float64, p.Params.Outputs)
	for k := range steps {
		steps[k] = p.Params.Of(step, k)
	}
	change, err := p.LargestProduct(ctx, steps...)
	return p.inUnits(change, step), err
}
