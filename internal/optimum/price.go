package optimum

import (
	"context"
	"math"
	"slices"

	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/internal/solve"
	"github.com/glmx/glmx/internal/tally"
)

// steepness bounds the rate at which the logarithm of a row's curvature changes with eta.
func (p *Problem) steepness() float64 { return p.Family.Steepness() / p.unit }

func (p *Problem) priceOf(cost tally.DualCost) solve.Price {
	price := solve.Price{Quadratic: cost.Quadratic, Concave: cost.Concave, Norm: cost.Norm}
	if cost.Strain > 0 {
		price.Strain = cost.Strain * p.steepness()
	}
	return price
}

// A pricer prices steps under one Hessian.
type pricer struct {
	*Problem
	hessian tally.Gram
	worst   tally.DualCost // The worst row,
	worstAt []float64      // when it was last looked for.
}

// within first tries the most that a step of its squared length under the Hessian could cost. That needs no
// trip through X and, near where the rows were last looked at, none through them at all.
func (p *pricer) within(ctx context.Context, coef, step []float64, square float64, enough func(solve.Price) bool) (_ solve.Price, err error) {
	atMost := func() solve.Price {
		moved := linalg.Difference(coef, p.worstAt)
		excess := p.worst.Excess * math.Exp(p.steepness()*p.X.ReachBound(moved))
		return p.priceOf(tally.DualCost{Quadratic: excess * square, Strain: excess * p.X.ReachBound(step), Norm: math.Sqrt(p.worst.Heaviest * square)})
	}
	if p.Outputs == 1 && p.Family.Canonical() {
		if p.Resident != nil && (p.worstAt == nil || !enough(atMost())) && enough(solve.Price{Quadratic: square * likelyExcess(p.hessian.Share)}) {
			if p.worst, err = p.DualCost(ctx, tally.Dual{Hessian: p.hessian, Coef: coef}); err != nil {
				return solve.NoPrice, err
			}
			p.worstAt = coef
		}
		if p.worstAt != nil && enough(atMost()) {
			return atMost(), nil
		}
	}
	p.worst, err = p.DualCost(ctx, tally.Dual{Hessian: p.hessian, Coef: coef, Step: step})
	p.worstAt = coef
	price := p.priceOf(p.worst)
	if p.hessian.Lasting && p.hessian.Share == 0 && p.worst.Excess > 3 {
		price.Waste = 2 // The look at the rows, and then the trip.
	}
	return price, err
}

// likelyExcess guesses the largest ratio of a weight in a Hessian to its row's curvature.
func likelyExcess(share float64) float64 { return max(1.2, tally.MostInflation(share)/4) }

// ColumnNorm implements [solve.Loss].
func (p *Problem) ColumnNorm(j int) float64 {
	if len(p.Free) < p.Size() {
		if _, free := slices.BinarySearch(p.Free, j); !free {
			return 0
		}
	}
	return math.Sqrt(p.X.MeanSquare[j%p.X.Columns] * float64(p.X.Rows))
}

// HessianTimes implements [solve.Prover].
func (p *Problem) HessianTimes(ctx context.Context, coef, v []float64) ([]float64, error) {
	product, err := p.Set.HessianTimes(ctx, coef, v)
	if err == nil {
		p.restrict(product)
	}
	return product, err
}

// PriceNewton implements [solve.Prover].
func (p *Problem) PriceNewton(ctx context.Context, coef, step []float64) (solve.Price, error) {
	cost, err := p.DualCost(ctx, tally.Dual{Hessian: tally.Gram{Weights: tally.Weights{Kind: tally.Observed, Coef: coef}}, Coef: coef, Step: step})
	return p.priceOf(cost), err
}

// denseHessian is a factored Hessian, and the question that made it.
type denseHessian struct {
	tally.Gram
	factor   *linalg.Cholesky
	doubtful bool // Some pivot was.
}

// priceBy prices the dual point that a factored Hessian gives at coef.
func (p *Problem) priceBy(ctx context.Context, h denseHessian, coef, grad []float64, budget float64) (solve.Price, error) {
	if len(h.factor.Weak) > 0 {
		return solve.NoPrice, nil
	}
	step := make([]float64, len(grad))
	linalg.Axpy(step, -1, grad)
	p.solver(h.factor.Solve)(step)
	// On every row and with its signs, a Hessian that is positive definite vouches for itself.
	exact := h.Share == 0 && h.Kind == tally.Observed
	if exact || p.Family.Canonical() {
		// No row's weight can exceed its curvature by more than this, which may spare a trip through them.
		moved := linalg.Difference(coef, h.Coef)
		spread := p.steepness() * min(2, float64(p.Outputs)) // A softmax goes by differences.
		excess := tally.MostInflation(h.Share) * math.Exp(spread*p.X.ReachBound(moved))
		price := solve.Price{Quadratic: -excess * linalg.Dot(step, grad), Strain: excess * spread * p.X.ReachBound(step)}
		if excess*(1+price.Strain) < 1.5 {
			price.Step = step
		}
		if price.Gap(0, budget) <= budget {
			return price, nil
		}
	}
	ridges := 0.0
	for j, ridge := range p.Ridge {
		ridges += ridge * step[j] * step[j]
	}
	square := max(0, -linalg.Dot(step, grad)-ridges)
	price, err := (&pricer{Problem: p, hessian: h.Gram}).within(ctx, coef, step, square, func(price solve.Price) bool {
		price.Quadratic += ridges
		return price.Gap(0, budget) <= budget
	})
	price.Quadratic += ridges
	price.Concave = price.Concave && !exact
	return price, err
}

// priceByObserved is for a link that is not canonical, where the Hessian that steers is only the
// expected one. The observed one is made for the proof, unless products would cost less. A sample of it
// serves if no row curves downwards.
func (p *Problem) priceByObserved(ctx context.Context, sampled plan, coef, grad []float64, budget float64) (price solve.Price, err error) {
	const productsOfATest = 12
	plans := []plan{sampled, p.planHessian(len(p.Free), len(p.columnsOf(p.Free)), true)}
	if sampled.rows == 0 || plans[1].cost <= sampled.cost+1 {
		plans = plans[1:]
	}
	for _, plan := range plans {
		if plan.cost > productsOfATest && p.X.Numbers() > 1<<20 {
			return solve.NoPrice, nil
		}
		h, err := p.factor(ctx, p.hessianQuestion(tally.Observed, coef, p.Free, plan.rows))
		if err != nil {
			return solve.NoPrice, err
		}
		if price, err = p.priceBy(ctx, h, coef, grad, budget); err != nil || !price.Concave && len(h.factor.Weak) == 0 {
			return price, err
		}
	}
	return price, nil
}
