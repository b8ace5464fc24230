package solve

import (
	"context"
	"math"
	"slices"

	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/internal/penalty"
)

// A newtonCG is the test of last resort: Newton's step under the exact Hessian, by conjugate
// gradients on its products. It ends in a proof, or else in a step that no estimate has misled.
type newtonCG struct {
	problem                Objective
	coef, grad             []float64 // The gradient is the loss's alone.
	penalty                penalty.Penalty
	size                   float64 // Of the objective.
	budget                 float64 // The excess that is allowed.
	products, mostProducts int
	// precondition returns an estimate of the inverse Hessian on the coefficients that are not held.
	precondition func(held []bool) (func(x []float64), error)

	diagonal   *Diagonal // It only gives scales, so a recent one may be passed in.
	curvatures []float64 // The Hessian's diagonal.
	strict     bool      // Nothing but rounding may be left of any equation.

	sign        []float64 // That each coefficient is taken to have.
	held        []bool    // The zeros that stay so.
	step, slope []float64 // Slope is the quadratic model's gradient at the end of the step.
}

// A testResult is the end of a test.
type testResult struct {
	proven bool
	// step lowers the objective. It is safe to take if there is a proof, and may be nil; otherwise it needs a line search.
	step []float64
	// decrementOnly says that nothing but change in curvature kept the point from a proof.
	decrementOnly bool
	// narrow says that only coefficients outside the working set did.
	narrow   bool
	norm     float64 // Of the DualBound.
	products int     // With the Hessian, that it took.
}

func (n *newtonCG) run(ctx context.Context) (r testResult, err error) {
	if n.diagonal == nil {
		if n.diagonal, err = n.problem.Diagonal(ctx, n.coef); err != nil {
			return r, err
		}
	}
	n.curvatures, n.size = n.diagonal.uncentred(), max(n.size, math.SmallestNonzeroFloat64)
	n.sign, n.held = make([]float64, len(n.coef)), make([]bool, len(n.coef))
	n.step, n.slope = make([]float64, len(n.coef)), slices.Clone(n.grad)
	for j, c := range n.coef {
		n.sign[j], n.held[j] = math.Copysign(1, c), c == 0 && n.penalty.L1[j] > 0
	}
	n.admit()
	const rounds = 16 // Each admits coefficients or turns some away. What is left is for the next test.
	for range rounds {
		if err := n.solve(ctx); err != nil {
			return r, err
		}
		if rest := n.penaltyGap(true); n.quadratic()/2+rest <= n.budget {
			bound, err := n.problem.NewtonBound(ctx, n.coef, n.step, n.quadratic())
			if err != nil {
				return r, err
			} else if bound.Nonconvex && !n.strict {
				n.strict = true
				continue
			} else if bound.Gap(rest, n.budget) <= n.budget {
				return testResult{proven: true, step: bound.Step, norm: bound.Norm}, nil
			}
			r.decrementOnly = true
		}
		if turned, err := n.turnAway(ctx); err != nil {
			return r, err
		} else if turned {
			continue
		}
		if r.decrementOnly || n.gain() > n.budget/4 || !n.admit() && n.strict {
			break
		}
		n.strict = n.strict || !math.IsInf(n.penaltyGap(false), 1) && math.IsInf(n.penaltyGap(true), 1)
	}
	etaChange, err := n.problem.ExactEtaChange(ctx, n.step)
	r.step, r.products = n.step, n.products
	// A fit that is exact has no objective to be relative to.
	r.proven = n.isSolved(true) && !n.admit() && etaChange <= etaRounding(n.problem, n.coef)
	return r, err
}

// admit frees the zeros that break their condition at the end of the step.
func (n *newtonCG) admit() (some bool) {
	gap := penalty.Gap{Penalty: n.penalty, Size: n.size}
	for j, held := range n.held {
		if held && gap.BeyondRounding(j, 0, n.penalty.Subgradient(j, 0, n.slope[j]), n.curvatures[j]) != 0 {
			n.held[j], n.sign[j], some = false, -math.Copysign(1, n.slope[j]), true
		}
	}
	return some
}

// turnAway holds again the zeros that the step takes the other way than they were admitted for.
func (n *newtonCG) turnAway(ctx context.Context) (some bool, err error) {
	for j, c := range n.coef {
		if c == 0 && n.penalty.L1[j] > 0 && n.step[j]*n.sign[j] < 0 {
			n.held[j], n.step[j], some = true, 0, true
		}
	}
	if !some {
		return false, nil
	}
	if n.slope, err = n.problem.HessianTimes(ctx, n.coef, n.step); err != nil {
		return false, err
	}
	if linalg.Axpy(n.slope, 1, n.grad); !(n.gain() > 0) {
		clear(n.step)
		copy(n.slope, n.grad)
	}
	return true, nil
}

// quadratic is stepᵀ·H·step.
func (n *newtonCG) quadratic() float64 { return linalg.Dot(n.step, linalg.Difference(n.slope, n.grad)) }

// gain is the fall in the quadratic model.
func (n *newtonCG) gain() (gain float64) {
	for j, d := range n.step {
		gain -= d * ((n.grad[j]+n.slope[j])/2 + n.penalty.Ridge[j]*(n.coef[j]+d/2) + n.penalty.L1[j]*n.sign[j])
	}
	return gain
}

// residual is what is left of coefficient j's equation.
func (n *newtonCG) residual(j int) float64 {
	return n.slope[j] + n.penalty.Ridge[j]*(n.coef[j]+n.step[j]) + n.penalty.L1[j]*n.sign[j]
}

// penaltyGap is at the dual point of the step so far.
func (n *newtonCG) penaltyGap(withExempt bool) float64 {
	gap := penalty.Gap{Penalty: n.penalty, Size: n.size}
	for j, c := range n.coef {
		if withExempt || !n.penalty.Exempts(j) {
			gap.Add(j, c, n.slope[j], n.curvatures[j])
		}
	}
	return gap.Total()
}

// isSolved reports whether the residuals could add little to the gap.
func (n *newtonCG) isSolved(withExempt bool) bool {
	gap := penalty.Gap{Penalty: n.penalty, Size: n.size}
	for j, c := range n.coef {
		if n.held[j] || !withExempt && n.penalty.Exempts(j) {
			continue
		}
		if off := gap.BeyondRounding(j, c, n.residual(j), n.curvatures[j]); off != 0 && n.strict {
			return false
		} else if off != 0 {
			gap.Charge(j, 0, off)
		}
	}
	return gap.Total() <= n.budget/16
}

// solve goes on with the step until it settles the matter. A coefficient with no penalty must have its
// equation solved to rounding, which is far quicker on those alone, once the others are near enough.
func (n *newtonCG) solve(ctx context.Context) error {
	penalised := make([]bool, len(n.coef))
	for j := range penalised {
		penalised[j] = !n.penalty.Exempts(j)
	}
	n.strict = n.strict || !slices.Contains(penalised, true)
	estimate, err := n.precondition(n.held)
	if err != nil {
		return err
	}
	solved, err := n.descend(ctx, n.held, estimate, func() bool {
		return n.isSolved(n.strict) || !n.strict && n.quadratic()/2+n.penaltyGap(false) <= 0.9*n.budget
	})
	if err != nil || !solved || n.strict {
		return err
	}
	_, err = n.descend(ctx, penalised, func(x []float64) { n.diagonal.solveHolding(x, penalised) }, func() bool {
		return !math.IsInf(n.penaltyGap(true), 1)
	})
	if err == nil && !n.isSolved(false) && n.quadratic()/2+n.penaltyGap(false) > n.budget { // That has upset the others.
		n.strict = true
		return n.solve(ctx)
	}
	return err
}

// descend runs preconditioned conjugate gradients until done holds. It gives up sooner once the
// step shows that there can be no proof here, and is good enough to take.
func (n *newtonCG) descend(ctx context.Context, held []bool, estimate func([]float64), done func() bool) (solved bool, err error) {
	direction, last, most := make([]float64, len(n.coef)), math.Inf(1), 4*(n.size+n.budget)
	for range min(100+10*len(n.coef), 10_000) {
		if done() {
			return true, nil
		} else if n.products++; n.products > n.mostProducts {
			break
		}
		residual := make([]float64, len(n.coef))
		for j := range residual {
			if !held[j] {
				residual[j] = n.residual(j)
			}
		}
		scaled := slices.Clone(residual)
		estimate(scaled)
		pull, gain := linalg.Dot(residual, scaled), n.gain()
		if !(pull > 0) || gain > n.budget && pull <= 1e-8*gain && gain < 1e-3*n.size {
			return false, nil
		}
		for j := range direction {
			direction[j] = pull/last*direction[j] - scaled[j]
		}
		product, err := n.problem.HessianTimes(ctx, n.coef, direction)
		if err != nil {
			return false, err
		}
		curvature := linalg.Dot(direction, product) + n.penalty.Square(direction)
		// A model that falls by more than the objective has found a direction that is flat, or curves down.
		length, flat := pull/curvature, !(pull*pull < 2*most*curvature)
		if flat {
			length = most / pull
		}
		linalg.Axpy(n.step, length, direction)
		if linalg.Axpy(n.slope, length, product); flat {
			return false, nil
		}
		last = pull
	}
	return false, nil
}
