package penalty

import "math"

// A Gap adds up the penalty's share of the duality gap, a coefficient at a time.
type Gap struct {
	Penalty
	Size float64 // Of the objective.

	sum    float64
	shrink float64 // The share by which the dual point must shrink to be feasible. That costs as much of Size.
}

// Total is the share so far.
func (g *Gap) Total() float64 { return g.sum + g.shrink*g.Size }

// Add takes in coefficient j at c, whose gradient at the dual point is slope. Curvature is its
// entry on the Hessian's diagonal, which tells how much of the slope may be rounding.
func (g *Gap) Add(j int, c, slope, curvature float64) {
	if off := g.BeyondRounding(j, c, g.Subgradient(j, c, slope), curvature); off != 0 {
		g.Charge(j, c, off)
	}
}

// BeyondRounding is the part of a subgradient that rounding cannot explain.
func (g *Gap) BeyondRounding(j int, c, off, curvature float64) float64 {
	if off == 0 {
		return 0
	}
	rounding := 1e-14*math.Sqrt(curvature*g.Size) + 1e-15*(g.L1[j]+g.Ridge[j]*math.Abs(c))
	return math.Copysign(max(0, math.Abs(off)-rounding), off)
}

// Charge takes in a subgradient that should have been zero.
func (g *Gap) Charge(j int, c, off float64) {
	l1, ridge, amount := g.L1[j], g.Ridge[j], math.Abs(off)
	byRidge := amount * amount / (2 * ridge)
	if off*c > 0 && l1 > 0 { // It pulls towards zero, where the penalty has a kink.
		g.sum += min(byRidge, amount*math.Abs(c))
		amount = max(0, amount-2*l1-ridge*math.Abs(c))
		byRidge = amount * amount / (2 * ridge)
	}
	if shrink := amount / l1; byRidge <= shrink*g.Size {
		g.sum += byRidge
	} else {
		g.shrink = max(g.shrink, shrink)
	}
}
