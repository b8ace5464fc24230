package solve

import (
	"context"
	"math"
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
func byProducts(p Objective, coef []float64, diagonal *Diagonal, precondition preconditioner) curvature {
	times := func(ctx context.Context, v []float64) ([]float64, error) { return p.HessianTimes(ctx, coef, v) }
	return curvature{times: times, diagonal: diagonal.uncentred(), precondition: precondition}
}

// testExactly solves a subproblem that has the exact Hessian at coef. That ends in a proof that the excess is within the budget,
// or else in a step that no estimate has misled, and that meets the goal.
func testExactly(ctx context.Context, p Objective, coef []float64, q *subproblem, g goal) (r testResult, err error) {
	budget := g.budget
	for ; ; g.strict = true {
		met, err := q.solve(ctx, g)
		if r.step = q.step; err != nil || !met {
			return r, err
		} else if q.gain >= g.hope || q.gain+q.gapAtEnd() > budget {
			break
		}
		bound, err := p.NewtonBound(ctx, coef, q.step, q.square())
		if err != nil {
			return r, err
		} else if bound.Nonconvex && !g.strict {
			continue
		} else if bound.Gap(q.gapAtStart(), budget) <= budget {
			return testResult{proven: true, step: bound.Step, norm: bound.Norm}, nil
		}
		r.decrementOnly = true
		break
	}
	if p.EtaChange(q.step) > polishedChange {
		return r, nil
	}
	// A fit that is exact has no objective to be relative to. It is enough that the whole step is lost in rounding.
	if met, err := q.solve(ctx, goal{hope: math.Inf(1), strict: true}); err != nil || !met {
		return r, err
	}
	etaChange, err := p.ExactEtaChange(ctx, q.step)
	r.proven = err == nil && etaChange <= etaRounding(p, coef)
	return r, err
}
