package solve

import (
	"context"

	"github.com/glmx/glmx/internal/penalty"
)

// A testResult is the end of a test.
type testResult struct {
	proven bool
	// step lowers the objective. It is safe to take if there is a proof, and may be nil; otherwise it needs a line search.
	step []float64
	// decrementOnly says that nothing but change in curvature kept the point from a proof.
	decrementOnly bool
	norm          float64 // Of the DualBound.
}

// byProducts is the exact Hessian at coef, which is never formed.
func byProducts(p Objective, coef []float64, diagonal *Diagonal, precondition func(context.Context, penalty.Face) (func([]float64), error)) curvature {
	times := func(ctx context.Context, v []float64) ([]float64, error) { return p.HessianTimes(ctx, coef, v) }
	return curvature{times: times, diagonal: diagonal.uncentred(), precondition: precondition}
}

// testExactly solves a subproblem that has the exact Hessian at coef. That ends in a proof that the excess is within the budget,
// or else in a step that no estimate has misled, and that leaves about the given share of the gain.
func testExactly(ctx context.Context, p Objective, coef []float64, q *subproblem, budget, share float64) (r testResult, err error) {
	for g := (goal{hope: 0.9 * budget, share: share}); ; g.strict = true {
		met, err := q.solve(ctx, g)
		if r.step = q.step; err != nil || !met {
			return r, err
		} else if q.gain >= g.hope {
			break
		}
		bound, err := p.NewtonBound(ctx, coef, q.step, q.square())
		if err != nil {
			return r, err
		} else if bound.Nonconvex && !g.strict {
			continue
		} else if bound.Gap(q.penaltyGap(), budget) <= budget {
			return testResult{proven: true, step: bound.Step, norm: bound.Norm}, nil
		}
		r.decrementOnly = true
		break
	}
	// A fit that is exact has no objective to be relative to.
	if allowed, settled := q.allows(goal{hope: q.gain + budget/16}, q.gain, q.residuals()); allowed && settled {
		etaChange, err := p.ExactEtaChange(ctx, q.step)
		r.proven = err == nil && etaChange <= etaRounding(p, coef)
		return r, err
	}
	return r, nil
}
