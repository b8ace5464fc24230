package optimum

import (
	"context"
	"math"

	"github.com/glmx/glmx/internal/cost"
	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/internal/penalty"
	"github.com/glmx/glmx/internal/solve"
	"github.com/glmx/glmx/internal/tally"
)

// dense is the [solve.Factor] that is a Cholesky factor of the Hessian on the free coefficients, from all rows or a sample.
type dense struct {
	solve.Traits
	problem  *Problem
	question tally.Gram
	plan     cost.Hessian
	cholesky *linalg.Cholesky
	solve    func(x []float64)
}

func (p *Problem) newDense(ctx context.Context, kind tally.Kind, coef []float64, plan cost.Hessian) (*dense, error) {
	h := &dense{problem: p, question: p.hessianQuestion(kind, coef, p.Free, plan.Rows), plan: plan}
	matrix, err := p.hessian(ctx, h.question)
	if err != nil {
		return nil, err
	}
	p.Penalty.AddTo(matrix, 1, p.Free)
	if h.cholesky, err = linalg.Factor(ctx, matrix, linalg.Doubtful); err != nil {
		return nil, err
	}
	// The factor of a Hessian that curves downwards is made positive definite, which will do to steer by.
	if h.Doubtful = len(h.cholesky.Weak) > 0 && (p.Likelihood.Canonical || !h.cholesky.Indefinite); h.Doubtful && plan.Rows == 0 {
		err = h.refine(ctx)
	}
	h.Singular, h.BoundRatio, h.Cost = h.Doubtful && len(h.cholesky.Weak) > 0, p.boundRatio(len(p.Free), plan.Rows), plan.Passes
	if plan.Rows > 14*len(p.Free) {
		h.Quality = solve.LargeSample
	} else if plan.Rows > 0 {
		h.Quality = solve.SmallSample
	}
	h.solve = p.solver(h.cholesky.Solve)
	return h, err
}

// refine takes a second look at the weak columns.
func (h *dense) refine(ctx context.Context) error {
	const mostRefined = 32 // Each takes a pass.
	p, factor := h.problem, h.cholesky
	if p.cache.sawWeak = true; p.rough {
		return factor.Refactor(ctx, flat)
	} else if len(factor.Weak) > mostRefined {
		if err := factor.Refactor(ctx, noisy); err != nil || len(factor.Weak) > max(mostRefined, 2*p.Params.Outputs) {
			return err
		}
	}
	return factor.Refine(ctx, p.multiplier(ctx, h.question.Weights, p.Free, p.Penalty), nil)
}

// Solve implements [solve.Factor].
func (h *dense) Solve(x []float64) { h.solve(x) }

// Bound implements [solve.Factor]. Unless the link is canonical, the Hessian that steers is only the expected one. The
// observed one is then made for the proof, unless products would cost less. A sample of it serves if no row curves downwards.
func (h *dense) Bound(ctx context.Context, coef, grad []float64, budget float64) (bound solve.DualBound, err error) {
	p := h.problem
	if p.Likelihood.Canonical {
		return h.ownBound(ctx, coef, grad, budget)
	}
	plans := []cost.Hessian{h.plan, p.Cost.Hessian(len(p.Free), len(p.Params.ColumnsOf(p.Free)), true)}
	if h.plan.Rows == 0 || plans[1].Passes <= h.plan.Passes+1 || !p.hasDual() {
		plans = plans[1:]
	}
	for _, plan := range plans {
		if p.Cost.PrefersProducts(plan) {
			return solve.NoBound, nil
		}
		observed, err := p.newDense(ctx, tally.Observed, coef, plan)
		if err != nil {
			return solve.NoBound, err
		}
		if bound, err = observed.ownBound(ctx, coef, grad, budget); err != nil || !bound.Nonconvex && len(observed.cholesky.Weak) == 0 {
			return bound, err
		}
	}
	return bound, nil
}

// ownBound is that of the dual point that this factor gives at coef.
func (h *dense) ownBound(ctx context.Context, coef, grad []float64, budget float64) (solve.DualBound, error) {
	if len(h.cholesky.Weak) > 0 {
		return solve.NoBound, nil
	}
	p, q, step := h.problem, h.question, make([]float64, len(grad))
	linalg.Axpy(step, -1, grad)
	h.Solve(step)
	// On every row and with its signs, a Hessian that is positive definite vouches for itself.
	exact := q.Share == 0 && q.Kind == tally.Observed
	if exact || p.Likelihood.Canonical {
		// No row's weight can exceed its curvature by more than this, which may spare a pass.
		spread := p.Likelihood.Steepness * min(2, float64(len(p.Params.Predictors))) // A margin is a difference.
		excess := tally.MostInflation(q.Share) * math.Exp(spread*p.etaChangeBound(linalg.Difference(coef, q.Coef)))
		bound := solve.DualBound{Quadratic: -excess * linalg.Dot(step, grad), CurvatureChange: excess * spread * p.etaChangeBound(step)}
		if excess*(1+bound.CurvatureChange) < 1.5 {
			bound.Step = step
		}
		if bound.Gap(0, budget) <= budget {
			return bound, nil
		}
	}
	penalised := p.Penalty.Square(step)
	square := max(0, -linalg.Dot(step, grad)-penalised)
	bound, err := (&dualBounder{Problem: p, hessian: q}).within(ctx, coef, step, square, func(bound solve.DualBound) bool {
		bound.Quadratic += penalised
		return bound.Gap(0, budget) <= budget
	})
	bound.Quadratic += penalised
	bound.Nonconvex = bound.Nonconvex && !exact
	return bound, err
}

// multiplier returns the product with XᵀWX/Total and a penalty, on the given coefficients, taken from the rows.
func (p *Problem) multiplier(ctx context.Context, weights tally.Weights, set []int, added penalty.Penalty) func([]float64) ([]float64, error) {
	return func(v []float64) (product []float64, err error) {
		whole := make([]float64, p.Size())
		if linalg.Place(whole, set, v); len(p.Params.Predictors) == 1 || weights.Kind == tally.Prior {
			product, err = p.GramTimes(ctx, weights, p.Params.Of(whole, 0))
		} else {
			product, err = p.Set.HessianTimes(ctx, weights.Coef, whole)
		}
		if err != nil {
			return nil, err
		}
		added.AddProduct(product, 1, whole)
		return linalg.Pick(product, set), nil
	}
}

// Information factors the exact Hessian of the objective, on the free coefficients: the expected one if that
// is known, and else the observed.
func (p *Problem) Information(ctx context.Context, coef []float64) (*linalg.Cholesky, error) {
	h, err := p.newDense(ctx, p.informationKind(), coef, cost.Hessian{})
	if err != nil {
		return nil, err
	}
	return h.cholesky, nil
}

func (p *Problem) informationKind() tally.Kind {
	if p.Likelihood.HasExpectedInformation() {
		return tally.Fisher
	}
	return tally.Observed
}

// ExpectInformation says that [Problem.Information] will soon be called.
func (p *Problem) ExpectInformation(coef []float64) {
	p.Expect(p.hessianQuestion(p.informationKind(), coef, p.Free, 0))
}

// LeverageRoot returns the Root of [tally.Weights].
func (p *Problem) LeverageRoot(ctx context.Context, coef []float64) (linalg.Matrix, error) {
	factor, err := p.Information(ctx, coef)
	if err != nil {
		return linalg.Matrix{}, err
	}
	root, err := factor.InverseRoot(ctx)
	byColumn := linalg.New(p.X.Columns, len(p.Free))
	for a := 0; err == nil && a < len(p.Free); a++ {
		linalg.Axpy(byColumn.Row(p.Free[a]), 1/math.Sqrt(p.Total), root.Row(a))
	}
	return byColumn, err
}
