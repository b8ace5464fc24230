package solve

import (
	"math"
)

// A DualBound is what a point of the dual problem says about the excess. The point is each row's slope
// plus a change, chosen so that the changes cancel the gradient. Any choice gives a true bound, so
// the Hessian that chose it may be sampled or stale: that only makes the bound looser.
type DualBound struct {
	// Quadratic is the mean of each change squared over its row's true curvature.
	Quadratic float64
	// CurvatureChange bounds the share by which a row's curvature can fall on the way to its dual point. Where
	// it is not small, a Newton decrement proves nothing: one far row may be hiding the rest.
	CurvatureChange float64
	// Nonconvex says that some row curves downwards, so that only the exact Hessian can vouch for a point.
	Nonconvex bool
	// Norm times that of a column bounds what the changes add to its gradient, by Cauchy and Schwarz.
	Norm float64
	// Waste is the work, in evaluations, that a fresh Hessian would have spared it.
	Waste float64
	// Step, if not nil, is known to lower the objective.
	Step []float64
}

const mostCurvatureChange = 0.5

// NoBound proves nothing.
var NoBound = DualBound{Quadratic: math.Inf(1)}

// Gap bounds the excess, given the penalty's share of the duality gap. Under too much change in curvature it is
// instead a number that exceeds the budget by as much as the excess should yet fall.
func (p DualBound) Gap(penalty, budget float64) float64 {
	gap := p.Quadratic/2/(1-min(p.CurvatureChange, mostCurvatureChange)) + penalty
	if over := p.CurvatureChange / mostCurvatureChange; !(over <= 1) {
		return max(gap, math.Nextafter(over*over*budget, math.Inf(1)))
	}
	return gap
}
