package optimum

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"runtime"
	"slices"

	"github.com/glmx/glmx/internal/cost"
	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/internal/setting"
	"github.com/glmx/glmx/internal/solve"
	"github.com/glmx/glmx/internal/tally"
)

const (
	// noisy is the share of a diagonal entry below which a pivot cannot even bound an excess, and flat that below which it is all rounding.
	noisy = 1e-12
	flat  = 1e-14
)

// Factor implements [solve.Problem]: the Hessian where that pays and fits, and else something simpler.
func (p *Problem) Factor(ctx context.Context, coef []float64) (solve.Factor, error) {
	columns := p.Params.ColumnsOf(p.Free)
	plan := p.Cost.Hessian(len(p.Free), len(columns), p.Exact)
	needed, tooLarge := p.Exact || p.Penalty.IsNone() && !p.rough, len(p.Free) > p.LargestMatrix()
	switch {
	case p.allowsKronecker(columns) && (tooLarge || plan.PrefersKronecker(len(p.Free), needed, p.rough)):
		return p.newKronecker(ctx, coef, columns)
	case !needed && (tooLarge || plan.PrefersDiagonal(len(p.Free))):
		p.ExpectProducts()
		return p.Diagonal(ctx, coef)
	}
	h, err := p.newDense(ctx, p.steering(), coef, plan)
	if err == nil && h.Doubtful && plan.Rows > 0 && !p.rough {
		plan = p.Cost.Hessian(len(p.Free), len(columns), true)
		plan.Passes = max(plan.Passes, 1) // It takes a pass of its own.
		return p.newDense(ctx, p.steering(), coef, plan)
	}
	return h, err
}

// steering is the kind of Hessian to steer by. The expected one changes little, and never curves down. But an outlier can
// have a curvature far above what is expected, and every step then overshoots. Where a mean can leave its range steps do so anyway,
// and the observed one may be flat.
func (p *Problem) steering() tally.Kind {
	if p.cache.overshot && !p.Likelihood.Canonical && p.Likelihood.Side == 0 && len(p.Params.Predictors) == 1 {
		return tally.ObservedSize
	}
	return tally.Fisher
}

// Diagonal implements [solve.Objective].
func (p *Problem) Diagonal(ctx context.Context, coef []float64) (*solve.Diagonal, error) {
	means, squares, err := p.Moments(ctx, tally.Weights{Kind: tally.Fisher, Coef: coef})
	if err != nil {
		return nil, err
	}
	runs := make([]solve.Run, len(p.Params.Predictors))
	for k := range runs {
		runs[k] = solve.Run{From: p.Params.First(k), To: p.Params.First(k + 1), Intercept: p.Params.IsIntercept(p.Params.First(k))}
	}
	d := solve.NewDiagonal(runs, means, squares)
	d.Ridge = p.Penalty.Ridge
	linalg.Axpy(d.Variance, 1, d.Ridge)
	p.onFree(d.Variance, func([]float64) {})
	return d, nil
}

func (p *Problem) lassoPlan(set []int) cost.Hessian {
	columns := len(p.Params.ColumnsOf(set))
	if whole := p.Cost.Hessian(2*len(set), columns, true); whole.Passes <= p.ExactUpTo {
		return whole
	}
	return p.Cost.Hessian(2*len(set), columns, p.Exact) // With more rows, since it serves many strengths.
}

// HessianCost implements [solve.Loss].
func (p *Problem) HessianCost(set []int) (making, using float64) {
	if len(set) > cost.LargestWorkingSetIn(p.Room()) {
		return math.Inf(1), 0
	}
	return p.lassoPlan(set).Passes, cost.MatrixIteration(len(set), p.Cost.Pass())
}

// Hessian implements [solve.Loss]. Where it is to serve proofs, it is the observed one.
func (p *Problem) Hessian(ctx context.Context, coef []float64, set []int) (h solve.Hessian, err error) {
	plan := p.lassoPlan(set)
	q := p.hessianQuestion(tally.ObservedSize, coef, set, plan.Rows)
	if q.Lasting = p.ExactUpTo > 0; p.Likelihood.Canonical || !p.hasDual() {
		q.Kind = tally.Fisher // The same, and a GPU can make it; or the better one to steer by.
	}
	h.BoundRatio, h.Cost, h.Bound = p.boundRatio(len(set), plan.Rows), cmp.Or(plan.Passes, 1), (&dualBounder{Problem: p, hessian: q}).within
	h.Matrix, err = p.hessian(ctx, q)
	return h, err
}

// CheckMatrix refuses when so many square matrices of the given order would not fit in memory.
func (p *Problem) CheckMatrix(order int, copies float64, purpose string, remedy setting.Phrase) error {
	if order > 2000 {
		runtime.GC() // So that the last such matrix is gone before the next is made.
	}
	return p.X.Memory.Check(8*float64(order)*float64(order)*copies, fmt.Sprintf("%s needs a %d × %d matrix, which", purpose, order, order), remedy)
}

// LargestMatrix is the order of the largest Hessian that a limit on memory allows.
func (p *Problem) LargestMatrix() int { return int(math.Sqrt(min(p.Room(), 1e18) / 10)) }

// A prefetch has a Hessian made during a pass, when the solver is likely to want one there. Nil does nothing.
type prefetch struct {
	cost.Hessian
	last []float64
}

func (f *prefetch) at(p *Problem, coef []float64) {
	if f == nil || f.last != nil && f.Passes > 0 && !p.Exact && p.EtaChange(linalg.Difference(coef, f.last)) <= solve.StaleChange {
		return
	}
	f.last = slices.Clone(coef)
	p.Expect(p.hessianQuestion(p.steering(), f.last, p.Free, f.Rows))
}

// hessianQuestion asks for a Hessian on a set of coefficients from about so many rows, or from all.
func (p *Problem) hessianQuestion(kind tally.Kind, coef []float64, set []int, rows int) tally.Gram {
	return tally.Gram{Weights: tally.Weights{Kind: kind, Coef: coef}, Set: set, Share: float64(rows) / float64(p.X.Rows)}
}

func (p *Problem) hessian(ctx context.Context, q tally.Gram) (linalg.Matrix, error) {
	if err := p.CheckMatrix(len(q.Set), 1.2, "this solver", "add a penalty with {Config.Lambda}, and use {Config.Solver auto}"); err != nil {
		return linalg.Matrix{}, err
	}
	h, err := p.Gram(ctx, q)
	if err != nil {
		return h, err
	}
	var intercepts []int
	for a, j := range q.Set {
		if p.Params.IsIntercept(j) {
			intercepts = append(intercepts, a)
		} else if q.Kind != tally.Observed { // A scalar's curvature is a sum with its signs.
			*h.At(a, a) = math.Abs(*h.At(a, a))
		}
	}
	// Moving all the intercepts alike may have no curvature. The gradient along it is then zero, so giving it some changes no step.
	if p.Redundant() > 0 && len(intercepts) == p.Params.Outputs {
		pin := *h.At(intercepts[0], intercepts[0]) / float64(len(intercepts))
		for _, a := range intercepts {
			for _, b := range intercepts {
				*h.At(a, b) += pin
			}
		}
	}
	return h, nil
}

// plainGram returns the Gram matrix under the rows' own weights, from about so many of them, or from all.
func (p *Problem) plainGram(ctx context.Context, columns []int, rows int) (linalg.Matrix, error) {
	if rows > p.X.Rows/3 {
		rows = 0
	}
	return p.Gram(ctx, p.hessianQuestion(tally.Prior, nil, columns, rows))
}

// boundRatio guesses how loose a proof from a Hessian of so many rows will be. Those rows alone bear the
// whole change in the dual point.
func (p *Problem) boundRatio(coefficients, rows int) float64 {
	if rows == 0 {
		return 1.1
	}
	return 1.1 * float64(p.X.Rows) / float64(rows-min(coefficients, rows/2))
}
