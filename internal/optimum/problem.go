// Package optimum finds the optimum of an objective in few passes, or says why there is none.
// A sample only speeds things up: convergence, rank and separation are decided on all the rows.
package optimum

import (
	"context"
	"math"
	"slices"

	"github.com/glmx/glmx/internal/objective"
	"github.com/glmx/glmx/internal/solve"
)

// A Problem is an objective with a ridge, on the coefficients that may move. It is what solvers see.
type Problem struct {
	*objective.Objective
	Free  []int     // The coefficients that may move, ascending.
	Ridge []float64 // For each coefficient; nil for none.
	Exact bool      // Hessians use all rows.

	unit   float64 // The change in eta that counts as a reach of 1.
	rough  bool    // The problem is a sample, whose optimum is only a start.
	shared *shared
}

// shared holds what is costly to work out, for all problems on one objective.
type shared struct {
	rarity     []float64
	haveRarity bool
	sawWeak    bool // Some Hessian had a doubtful pivot.
	thinned    *objective.Objective
	kronecker  *kroneckerFactors
}

// NewProblem returns the problem in which every coefficient that means something is free. The
// first class of a multinomial model is its reference, unless symmetric.
func NewProblem(o *objective.Objective, symmetric bool) *Problem {
	p := &Problem{Objective: o, unit: 1, shared: new(shared)}
	first := 0
	if o.Outputs > 1 && !symmetric {
		first = o.X.Columns
	}
	p.Free = make([]int, o.Size()-first)
	for i := range p.Free {
		p.Free[i] = first + i
	}
	if o.Family.Link.HasUnits() {
		_, size := p.meanResponse()
		if unit := math.Abs(o.Family.Link.Eta(size)); unit > 0 && !math.IsInf(unit, 0) {
			p.unit = unit
		}
	}
	return p
}

// Release frees what the problem made on the backend. The objective is the caller's.
func (p *Problem) Release() {
	if p.shared.thinned != nil {
		p.shared.thinned.Free()
	}
}

// Without returns the problem with the coefficients that fixed picks held where they are.
func (p *Problem) Without(fixed func(j int) bool) *Problem {
	q := *p
	q.Free = slices.DeleteFunc(slices.Clone(p.Free), fixed)
	return &q
}

// On returns the same problem on another objective with the same columns.
func (p *Problem) On(o *objective.Objective) *Problem {
	q := *p
	q.Objective, q.shared = o, new(shared)
	return &q
}

// meanResponse returns the weighted mean of y, and of its magnitude.
func (p *Problem) meanResponse() (mean, size float64) {
	for i, w := range p.Weight {
		mean, size = mean+w*p.Y[i], size+w*math.Abs(p.Y[i])
	}
	return mean / p.Total, size / p.Total
}

// Eval implements [solve.Problem].
func (p *Problem) Eval(ctx context.Context, grad, coef []float64) (float64, error) {
	value, err := p.Objective.Eval(ctx, grad, coef)
	if p.Ridge != nil {
		for j, c := range coef {
			value += p.Ridge[j] * c * c / 2
			grad[j] += p.Ridge[j] * c
		}
	}
	p.onFree(grad, func([]float64) {})
	return value, err
}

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

// columnsOf returns the columns that the given coefficients belong to, ascending.
func (p *Problem) columnsOf(coefficients []int) []int {
	columns := make([]int, len(coefficients))
	for a, j := range coefficients {
		columns[a] = j % p.X.Columns
	}
	slices.Sort(columns)
	return slices.Compact(columns)
}

func (p *Problem) isIntercept(j int) bool { return p.X.Intercept && j%p.X.Columns == 0 }

// Diagonal implements [solve.Problem].
func (p *Problem) Diagonal(ctx context.Context, coef []float64) (*solve.Diagonal, error) {
	columns := p.X.Columns
	d := &solve.Diagonal{
		Columns: columns, Intercept: p.X.Intercept, Mean: make([]float64, p.Size()), Variance: make([]float64, p.Size()), Ridge: p.Ridge,
	}
	for k := range p.Outputs {
		curvature, err := p.steering(ctx, coef, k)
		if err != nil {
			return nil, err
		}
		sums, squares, err := p.X.Moments(ctx, curvature[k])
		if err != nil {
			return nil, err
		}
		for j, square := range squares {
			at, variance := k*columns+j, square
			if d.Intercept && j > 0 && sums[0] > 0 {
				d.Mean[at] = sums[j] / sums[0]
				variance = max(square-sums[j]*d.Mean[at], 1e-12*square)
			}
			if d.Variance[at] = variance / p.Total; p.Ridge != nil {
				d.Variance[at] += p.Ridge[at]
			}
		}
	}
	p.onFree(d.Variance, func([]float64) {})
	return d, nil
}

// steering returns each row's expected curvature. A custom loss may curve downwards, and a solver
// needs it to curve up.
func (p *Problem) steering(ctx context.Context, coef []float64, output int) ([][]float64, error) {
	curvature, err := p.ByRow(ctx, coef, objective.Expected, output)
	if err == nil && p.Family.Custom {
		for i, h := range curvature[0] {
			curvature[0][i] = math.Abs(h)
		}
	}
	return curvature, err
}
