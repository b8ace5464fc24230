package optimum

import (
	"context"
	"math"

	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/internal/solve"
	"github.com/glmx/glmx/internal/tally"
)

// hasDual reports whether the rows can give the bound of a dual point. If not, only the exact Hessian vouches for a fit.
func (p *Problem) hasDual() bool {
	return len(p.Params.Predictors) == 1 || p.Likelihood.Coupling != nil
}

// decrement stands in for that bound, given a step's squared length under the Hessian.
func (p *Problem) decrement(ctx context.Context, step []float64, square float64) (solve.DualBound, error) {
	change, err := p.ExactEtaChange(ctx, step)
	return solve.DualBound{Quadratic: square, CurvatureChange: p.Likelihood.Steepness * change, Nonconvex: true}, err
}

func (p *Problem) boundOf(cost tally.DualCost) solve.DualBound {
	bound := solve.DualBound{Quadratic: cost.Quadratic, Nonconvex: cost.Nonconvex, Norm: cost.Norm}
	if cost.Largest > 0 {
		bound.CurvatureChange = cost.Largest * p.Likelihood.Steepness / p.unit
	}
	return bound
}

// NewtonBound implements [solve.Objective].
func (p *Problem) NewtonBound(ctx context.Context, coef, step []float64, square float64) (solve.DualBound, error) {
	if !p.hasDual() {
		return p.decrement(ctx, step, square)
	}
	cost, err := p.DualCost(ctx, tally.Dual{Hessian: p.hessianQuestion(tally.Observed, coef, nil, 0), Coef: coef, Step: step})
	return p.boundOf(cost), err
}

// A dualBounder gives the bounds of the dual points that steps give under one Hessian.
type dualBounder struct {
	*Problem
	hessian tally.Gram
	worst   tally.DualCost // The worst row,
	worstAt []float64      // when it was last looked for.
}

// within first tries the most that a step of its squared length under the Hessian could cost. That needs no
// pass through X and, near where the rows were last looked at, none through them at all.
func (p *dualBounder) within(ctx context.Context, coef, step []float64, square float64, enough func(solve.DualBound) bool) (_ solve.DualBound, err error) {
	if !p.hasDual() {
		return p.decrement(ctx, step, square)
	}
	atMost := func() solve.DualBound {
		steepness := p.Likelihood.Steepness
		excess := p.worst.Excess * math.Exp(steepness*p.etaChangeBound(linalg.Difference(coef, p.worstAt)))
		return p.boundOf(tally.DualCost{Quadratic: excess * square, Largest: excess * p.unit * p.etaChangeBound(step), Norm: math.Sqrt(p.worst.Heaviest * square)})
	}
	if len(p.Params.Predictors) == 1 && p.Likelihood.Canonical {
		likelyExcess := max(1.2, tally.MostInflation(p.hessian.Share)/4)
		if p.Cost.AreCheapToScan() && (p.worstAt == nil || !enough(atMost())) && enough(solve.DualBound{Quadratic: square * likelyExcess}) {
			if p.worst, err = p.DualCost(ctx, tally.Dual{Hessian: p.hessian, Coef: coef}); err != nil {
				return solve.NoBound, err
			}
			p.worstAt = coef
		}
		if p.worstAt != nil && enough(atMost()) {
			return atMost(), nil
		}
	}
	p.worst, err = p.DualCost(ctx, tally.Dual{Hessian: p.hessian, Coef: coef, Step: step})
	p.worstAt = coef
	bound := p.boundOf(p.worst)
	if p.hessian.Lasting && p.hessian.Share == 0 && p.worst.Excess > 3 {
		bound.Waste = 2 // The look at the rows, and then the pass.
	}
	return bound, err
}

// ColumnNorms implements [solve.Loss].
func (p *Problem) ColumnNorms() []float64 {
	norms := p.Params.Spread(p.X.Norms(), math.Sqrt(float64(p.X.Rows)))
	p.onFree(norms, func([]float64) {})
	return norms
}
