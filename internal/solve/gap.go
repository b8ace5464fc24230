package solve

import (
	"cmp"
	"math"
)

// A Price is what a point of the dual problem says about the excess. The point is each row's slope
// plus a change, chosen so that the changes cancel the gradient. Any choice gives a true bound, so
// the Hessian that chose it may be sampled or stale: that only makes the bound looser.
type Price struct {
	// Quadratic is the mean of each change squared over its row's true curvature.
	Quadratic float64
	// Strain bounds the share by which a row's curvature can fall on the way to its dual point. Where
	// it is not small, a Newton decrement proves nothing: one far row may be hiding the rest.
	Strain float64
	// Concave says that some row curves downwards, so that only the exact Hessian can vouch for a point.
	Concave bool
	// Norm times that of a column bounds what the changes add to its gradient, by Cauchy and Schwarz.
	Norm float64
	// Waste is the work, in evaluations, that a fresh Hessian would have spared it.
	Waste float64
	// Step, if not nil, is known to lower the objective.
	Step []float64
}

const mostStrain = 0.5

// NoPrice proves nothing.
var NoPrice = Price{Quadratic: math.Inf(1)}

// Gap bounds the excess, given the penalty's share of the duality gap. Under too much strain it is
// instead a number that exceeds the budget by as much as the excess should yet fall.
func (p Price) Gap(penalty, budget float64) float64 {
	gap := p.Quadratic/2/(1-min(p.Strain, mostStrain)) + penalty
	if over := p.Strain / mostStrain; !(over <= 1) {
		return max(gap, math.Nextafter(over*over*budget, math.Inf(1)))
	}
	return gap
}

// A Penalty is Σ L1[j]·|coef[j]| + Ridge[j]·coef[j]²/2.
type Penalty struct{ L1, Ridge []float64 }

// Value returns the penalty on coef.
func (p Penalty) Value(coef []float64) (sum float64) {
	for j, c := range coef {
		if c != 0 {
			sum += p.L1[j]*math.Abs(c) + p.Ridge[j]*c*c/2
		}
	}
	return sum
}

func (p Penalty) exempts(j int) bool { return p.L1[j] == 0 && p.Ridge[j] == 0 }

// subgradient returns the least one of the objective in coefficient j at c, where the loss has the given slope.
func (p Penalty) subgradient(j int, c, slope float64) float64 {
	switch {
	case c != 0:
		return slope + p.Ridge[j]*c + math.Copysign(p.L1[j], c)
	case math.Abs(slope) > p.L1[j]:
		return slope - math.Copysign(p.L1[j], slope)
	}
	return 0
}

// A penaltyGap adds up the penalty's share of the duality gap, a coefficient at a time.
type penaltyGap struct {
	Penalty
	size float64 // Of the objective.

	sum    float64
	shrink float64 // The share by which the dual point must shrink to be feasible. That costs as much of size.
}

func (g *penaltyGap) total() float64 { return g.sum + g.shrink*g.size }

// add takes in coefficient j at c, whose gradient at the dual point is slope. Curvature is its
// entry on the Hessian's diagonal, which tells how much of the slope may be rounding.
func (g *penaltyGap) add(j int, c, slope, curvature float64) {
	if off := g.beyondRounding(j, c, g.subgradient(j, c, slope), curvature); off != 0 {
		g.charge(j, c, off)
	}
}

func (g *penaltyGap) beyondRounding(j int, c, off, curvature float64) float64 {
	if off == 0 {
		return 0
	}
	rounding := 1e-14*math.Sqrt(curvature*g.size) + 1e-15*(g.L1[j]+g.Ridge[j]*math.Abs(c))
	return math.Copysign(max(0, math.Abs(off)-rounding), off)
}

// charge takes in a subgradient that should have been zero.
func (g *penaltyGap) charge(j int, c, off float64) {
	l1, ridge, amount := g.L1[j], g.Ridge[j], math.Abs(off)
	byRidge := amount * amount / (2 * ridge)
	if off*c > 0 && l1 > 0 { // It pulls towards zero, where the penalty has a kink.
		g.sum += min(byRidge, amount*math.Abs(c))
		amount = max(0, amount-2*l1-ridge*math.Abs(c))
		byRidge = amount * amount / (2 * ridge)
	}
	if shrink := amount / l1; byRidge <= shrink*g.size {
		g.sum += byRidge
	} else {
		g.shrink = max(g.shrink, shrink)
	}
}

// slope is the objective's rate of change along a step from coef, where the loss has the given gradient.
func (p Penalty) slope(coef, grad, step []float64) (slope float64) {
	for j, d := range step {
		slope += (grad[j] + p.Ridge[j]*coef[j] + math.Copysign(p.L1[j], cmp.Or(coef[j], d))) * d
	}
	return slope
}
