// Package optimum finds the optimum of an objective in few passes, or says why there is none.
// A sample only speeds things up: convergence, rank and separation are decided on all the rows.
package optimum

import (
	"context"
	"math"
	"slices"

	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/internal/solve"
	"github.com/glmx/glmx/internal/tally"
)

// A Problem is a set of rows with a ridge, on the coefficients that may move. It is what solvers see.
type Problem struct {
	*tally.Set
	Free  []int     // The coefficients that may move, ascending.
	Ridge []float64 // For each coefficient; nil for none.
	Exact bool      // Hessians use all rows.
	// Patience is the cost, in passes, up to which a lasso's do anyway. Along a path they repay it: a
	// sample steers and proves so much worse that most strengths take another pass.
	Patience float64

	unit   float64 // The change in eta that counts as a reach of 1.
	rough  bool    // The problem is a sample, whose optimum is only a start.
	rider  *rider
	kept   *keptSum
	shared *shared
}

// shared holds what is costly to work out, for all problems on one set.
type shared struct {
	sawWeak   bool // Some Hessian had a doubtful pivot.
	unbounded bool // The last minorant proved nothing.
	kronecker *kroneckerFactors
	minorant  *minorant
}

// NewProblem returns the problem in which every coefficient that means something is free. The
// first class of a multinomial model is its reference, unless symmetric.
func NewProblem(o *tally.Set, symmetric bool) *Problem {
	p := &Problem{Set: o, unit: 1, shared: new(shared)}
	first := 0
	if o.Outputs > 1 && !symmetric {
		first = o.X.Columns
	}
	p.Free = make([]int, o.Size()-first)
	for i := range p.Free {
		p.Free[i] = first + i
	}
	if o.Family.Link.HasUnits() {
		if unit := math.Abs(o.Family.Link.Eta(o.SizeY)); unit > 0 && !math.IsInf(unit, 0) {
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
func (p *Problem) On(o *tally.Set) *Problem {
	q := *p
	q.Set, q.shared = o, new(shared)
	return &q
}

// Eval implements [solve.Problem].
func (p *Problem) Eval(ctx context.Context, grad, coef []float64) (float64, error) {
	if p.rider != nil {
		p.rider.board(p, coef)
	}
	value, err := p.Set.Eval(ctx, grad, coef)
	if p.Ridge != nil {
		for j, c := range coef {
			value += p.Ridge[j] * c * c / 2
			grad[j] += p.Ridge[j] * c
		}
	}
	p.restrict(grad)
	return value, err
}

// A keptSum is a weighted sum of the coefficients that no step may change.
type keptSum struct {
	weights []float64
	pivot   int // Its weight is 1, and it follows the others.
}

// Keeping returns the problem whose steps keep a weighted sum as it is. The pivot's weight must be 1.
func (p *Problem) Keeping(weights []float64, pivot int) *Problem {
	q := *p
	q.kept = &keptSum{weights, pivot}
	return &q
}

// restrict turns a gradient into that in the coefficients that can move by themselves.
func (p *Problem) restrict(grad []float64) {
	if p.onFree(grad, func([]float64) {}); p.kept != nil {
		linalg.Axpy(grad, -grad[p.kept.pivot], p.kept.weights)
	}
}

// solver extends the inverse of a matrix on the free coefficients to steps that the problem allows.
func (p *Problem) solver(inverse func(free []float64)) func(x []float64) {
	if p.kept == nil {
		return func(x []float64) { p.onFree(x, inverse) }
	}
	along := slices.Clone(p.kept.weights)
	p.onFree(along, inverse)
	return func(x []float64) {
		p.onFree(x, inverse)
		linalg.Axpy(x, -linalg.Dot(x, p.kept.weights)/linalg.Dot(along, p.kept.weights), along)
	}
}

// RidgeStrengths implements [solve.Problem].
func (p *Problem) RidgeStrengths() []float64 { return p.Ridge }

// onFree lets f change the free entries of x, and zeroes the others.
func (p *Problem) onFree(x []float64, f func(free []float64)) {
	if len(p.Free) == len(x) {
		f(x)
		return
	}
	free := p.Pick(x)
	f(free)
	clear(x)
	for a, j := range p.Free {
		x[j] = free[a]
	}
}

// Pick returns the free entries of x.
func (p *Problem) Pick(x []float64) []float64 {
	free := make([]float64, len(p.Free))
	for a, j := range p.Free {
		free[a] = x[j]
	}
	return free
}

// Unit is a change in eta that matters about as much as 1 does under a logit link.
func (p *Problem) Unit() float64 { return p.unit }

// Reach implements [solve.Problem].
func (p *Problem) Reach(step []float64) float64 { return p.X.Reach(step) / p.unit }

// ExactReach implements [solve.Prover].
func (p *Problem) ExactReach(ctx context.Context, step []float64) (float64, error) {
	reach, err := p.Set.ExactReach(ctx, step)
	return reach / p.unit, err
}

func (p *Problem) columnsOf(coefficients []int) []int { return tally.ColumnsOf(p.X, coefficients) }

func (p *Problem) isIntercept(j int) bool { return p.X.Intercept && j%p.X.Columns == 0 }

// Diagonal implements [solve.Problem].
func (p *Problem) Diagonal(ctx context.Context, coef []float64) (*solve.Diagonal, error) {
	columns := p.X.Columns
	d := &solve.Diagonal{
		Columns: columns, Intercept: p.X.Intercept, Mean: make([]float64, p.Size()), Variance: make([]float64, p.Size()), Ridge: p.Ridge,
	}
	means, squares, err := p.Moments(ctx, tally.Weights{Kind: tally.Steering, Coef: coef})
	if err != nil {
		return nil, err
	}
	for at, square := range squares {
		d.Variance[at] = square
		if first := at - at%columns; d.Intercept && at > first && means[first] > 0 {
			d.Mean[at] = means[at] / means[first]
			d.Variance[at] = max(square-means[at]*d.Mean[at], 1e-12*square)
		}
		if p.Ridge != nil {
			d.Variance[at] += p.Ridge[at]
		}
	}
	p.onFree(d.Variance, func([]float64) {})
	return d, nil
}

// Room implements [solve.Prover].
func (p *Problem) Room() float64 { return p.X.Memory.Room() }
