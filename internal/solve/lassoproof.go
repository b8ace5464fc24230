package solve

import (
	"context"
	"math"
	"slices"

	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/internal/penalty"
)

// A factored is the Cholesky factor of the Hessian and the ridge, on some places of the working set.
type factored struct {
	*linalg.Cholesky
	places       []int
	coefficients []int
}

func (l *Lasso) factorOn(ctx context.Context, pen penalty.Penalty, places []int) (*factored, error) {
	h, coefficients := l.hessian.Principal(places), linalg.Pick(l.set, places)
	pen.AddTo(h, 1, coefficients)
	factor, err := linalg.Factor(ctx, h, 1e-13)
	return &factored{factor, places, coefficients}, err
}

// solve overwrites the entries of x that the factor covers.
func (f *factored) solve(x []float64) {
	own := linalg.Pick(x, f.coefficients)
	f.Solve(own)
	linalg.Place(x, f.coefficients, own)
}

// A candidate is a dual point that the working set's Hessian gives.
type candidate struct {
	step      []float64
	slope     []float64 // The gradient at it, by place in the set.
	decrement float64   // Half the step's squared length under that Hessian.
	rest      float64   // The penalty's share of the gap, in the set.
}

// candidateBy solves for the dual point that meets the conditions of the factor's coefficients.
func (l *Lasso) candidateBy(f *factored, pen penalty.Penalty, size float64) candidate {
	c := candidate{step: make([]float64, len(l.coef)), slope: make([]float64, len(l.set))}
	for _, a := range f.places {
		j := l.set[a]
		c.step[j] = -pen.Subgradient(j, l.coef[j], l.grad[j])
	}
	f.solve(c.step)
	for _, a := range f.places {
		linalg.Axpy(c.slope, c.step[l.set[a]], l.hessian.Row(a))
	}
	gap := penalty.Gap{Penalty: pen, Size: size}
	for a, j := range l.set {
		c.decrement += c.step[j] * c.slope[a] / 2
		c.slope[a] += l.grad[j]
		gap.Add(j, l.coef[j], c.slope[a], *l.hessian.At(a, a))
	}
	c.rest = gap.Total()
	return c
}

// breaks reports whether the coefficient at a place is not zero, or would not stay so under the given gradient.
func (l *Lasso) breaks(pen penalty.Penalty, place int, slope float64) bool {
	j := l.set[place]
	return l.coef[j] != 0 || math.Abs(slope) >= pen.L1[j]
}

// bestCandidate tries the factor of the whole working set, which lasts as long as the Hessian, and
// then, if that holds too many zeros still, factors of the coefficients that move.
func (l *Lasso) bestCandidate(ctx context.Context, pen penalty.Penalty, size, budget, gain float64) (best candidate, err error) {
	guess := func(c candidate) float64 { return l.hessian.BoundRatio*c.decrement + c.rest }
	if l.factor == nil && !l.crowded {
		if l.factor, err = l.factorOn(ctx, pen, linalg.Indices(len(l.set))); err != nil {
			return best, err
		}
	}
	if best.rest = math.Inf(1); l.factor != nil {
		best = l.candidateBy(l.factor, pen, size)
	}
	var places []int
	slopes := linalg.Pick(l.grad, l.set)
	for round := 0; round < 3 && !(guess(best) <= max(budget, 4*l.hessian.BoundRatio*gain)); round++ {
		known := len(places)
		for a, slope := range slopes {
			if _, has := slices.BinarySearch(places[:known], a); !has && l.breaks(pen, a, slope) {
				places = append(places, a)
			}
		}
		if slices.Sort(places); len(places) == known && round > 0 {
			break
		}
		factor, err := l.factorOn(ctx, pen, slices.Clone(places))
		if err != nil {
			return best, err
		}
		c := l.candidateBy(factor, pen, size)
		if slopes = c.slope; !(guess(best) <= guess(c)) {
			best, l.crowded = c, l.crowded || guess(best) > budget && guess(c) <= budget
		}
	}
	return best, nil
}

// prove tests the present point by a dual point from the working set's Hessian. Gain is the excess
// that steering sees. If the test fails by much more than that explains, it turns to the exact Hessian.
func (l *Lasso) prove(ctx context.Context, pen penalty.Penalty, options Options, gain float64, urgent bool) (testResult, error) {
	size, budget := l.sizeAndBudget(pen, options)
	if options.Rough {
		return testResult{proven: true}, nil
	} else if !urgent && l.hessian.BoundRatio*gain > 1.5*budget {
		return testResult{}, nil
	}
	c, err := l.bestCandidate(ctx, pen, size, budget, gain)
	if err != nil {
		return testResult{}, err
	}
	gap := l.hessian.BoundRatio*c.decrement + c.rest
	if gap <= budget {
		gapAt := func(bound DualBound) float64 { return bound.Gap(c.rest+l.gapOutside(pen, size, bound), budget) }
		bound, err := l.hessian.Bound(ctx, l.coef, c.step, 2*max(0, c.decrement), func(bound DualBound) bool { return gapAt(bound) <= budget })
		if err != nil {
			return testResult{}, err
		}
		l.waste += bound.Waste
		switch gap = gapAt(bound); {
		case bound.Nonconvex:
			gap = math.Inf(1)
		case gap <= budget:
			return testResult{proven: true, norm: bound.Norm}, nil
		case !urgent && bound.Gap(c.rest, budget) <= budget:
			return testResult{narrow: true}, nil
		}
		l.waste++
	}
	if !urgent && gap < 1e3*l.hessian.BoundRatio*gain {
		return testResult{}, nil
	}
	return l.proveExactly(ctx, pen, options, math.MaxInt)
}

// gapOutside is the penalty's share of the gap beyond the working set, if the dual point moves each gradient all that it can.
func (l *Lasso) gapOutside(pen penalty.Penalty, size float64, bound DualBound) float64 {
	gap, rest := penalty.Gap{Penalty: pen, Size: size}, l.set
	for j, g := range l.grad {
		if len(rest) > 0 && rest[0] == j {
			rest = rest[1:]
			continue
		}
		shift := bound.Norm * l.Loss.ColumnNorm(j)
		if gap.Add(j, l.coef[j], g+math.Copysign(shift, g), 0); l.coef[j] != 0 {
			return math.Inf(1)
		}
	}
	return gap.Total()
}

func (l *Lasso) proveExactly(ctx context.Context, pen penalty.Penalty, options Options, mostProducts int) (testResult, error) {
	if options.Rough {
		return testResult{proven: true}, nil
	}
	n := newtonCG{problem: l.Loss, coef: l.coef, grad: l.grad, penalty: pen, mostProducts: mostProducts}
	n.size, n.budget = l.sizeAndBudget(pen, options)
	n.precondition = func(held []bool) (func([]float64), error) {
		var places []int
		covered, diagonal := slices.Clone(held), n.diagonal.under(pen)
		for a, j := range l.set {
			if !held[j] {
				places, covered[j] = append(places, a), true
			}
		}
		if l.set == nil {
			return func(x []float64) { diagonal.solveHolding(x, held) }, nil
		}
		factor, err := l.factorOn(ctx, pen, places)
		return func(x []float64) {
			factor.solve(x)
			for j, variance := range diagonal.Variance {
				if !covered[j] && variance > 0 {
					x[j] /= variance
				}
			}
		}, err
	}
	return n.run(ctx)
}

// advanceExactly follows a Newton step on the present signs. If stopping every coefficient at zero
// spoils it, as it does when one of two nearly equal columns stops, it goes only as far as the first.
func (l *Lasso) advanceExactly(ctx context.Context, pen penalty.Penalty, step []float64) error {
	first, blocking := 1.0, -1
	for j, c := range l.coef {
		if share := -c / step[j]; pen.L1[j] > 0 && share > 0 && share < first {
			first, blocking = share, j
		}
	}
	from := point{coef: l.coef, value: l.value + pen.Value(l.coef)}
	for share := 1.0; share > max(first, 1e-4); share /= 3 {
		next, err := evaluate(ctx, l.Loss, l.projected(pen, share, step))
		if err != nil {
			return err
		} else if next.finite() && next.value+pen.Value(next.coef) < from.value-blurAt(l.Loss, from) {
			l.point = next
			return nil
		}
	}
	target := l.projected(pen, first, step)
	if blocking >= 0 {
		target[blocking] = 0
	}
	return l.advance(ctx, pen, target, pen.Slope(l.coef, l.grad, linalg.Difference(target, l.coef)))
}
