package solve

import (
	"context"
	"math"
	"slices"

	"github.com/glmx/glmx/internal/linalg"
)

// A factored is the Cholesky factor of the Hessian and the ridge, on some places of the working set.
type factored struct {
	*linalg.Cholesky
	places []int
}

func (l *Lasso) factorOn(ctx context.Context, penalty Penalty, places []int) (*factored, error) {
	h := l.hessian.Principal(places)
	for i, a := range places {
		*h.At(i, i) += penalty.Ridge[l.set[a]]
	}
	factor, err := linalg.Factor(ctx, h, 1e-13)
	return &factored{factor, places}, err
}

// solveOn overwrites the entries of x that the factor covers.
func (l *Lasso) solveOn(f *factored, x []float64) {
	own := make([]float64, len(f.places))
	for i, a := range f.places {
		own[i] = x[l.set[a]]
	}
	f.Solve(own)
	for i, a := range f.places {
		x[l.set[a]] = own[i]
	}
}

// A candidate is a dual point that the working set's Hessian gives.
type candidate struct {
	step      []float64
	slope     []float64 // The gradient at it, by place in the set.
	decrement float64   // Half the step's squared length under that Hessian.
	rest      float64   // The penalty's share of the gap, in the set.
}

// candidateBy solves for the dual point that meets the conditions of the factor's coefficients.
func (l *Lasso) candidateBy(f *factored, penalty Penalty, size float64) candidate {
	c := candidate{step: make([]float64, len(l.coef)), slope: make([]float64, len(l.set))}
	for _, a := range f.places {
		j := l.set[a]
		c.step[j] = -penalty.subgradient(j, l.coef[j], l.grad[j])
	}
	l.solveOn(f, c.step)
	for _, a := range f.places {
		linalg.Axpy(c.slope, c.step[l.set[a]], l.hessian.Row(a))
	}
	gap := penaltyGap{Penalty: penalty, size: size}
	for a, j := range l.set {
		c.decrement += c.step[j] * c.slope[a] / 2
		c.slope[a] += l.grad[j]
		gap.add(j, l.coef[j], c.slope[a], *l.hessian.At(a, a))
	}
	c.rest = gap.total()
	return c
}

// breaks reports whether the coefficient at a place is not zero, or would not stay so under the given gradient.
func (l *Lasso) breaks(penalty Penalty, place int, slope float64) bool {
	j := l.set[place]
	return l.coef[j] != 0 || math.Abs(slope) >= penalty.L1[j]
}

// bestCandidate tries the factor of the whole working set, which lasts as long as the Hessian, and
// then, if that holds too many zeros still, factors of the coefficients that move.
func (l *Lasso) bestCandidate(ctx context.Context, penalty Penalty, size, budget, gain float64) (best candidate, err error) {
	guess := func(c candidate) float64 { return l.hessian.Slack*c.decrement + c.rest }
	if l.factor == nil && !l.crowded {
		all := make([]int, len(l.set))
		for a := range all {
			all[a] = a
		}
		if l.factor, err = l.factorOn(ctx, penalty, all); err != nil {
			return best, err
		}
	}
	if best.rest = math.Inf(1); l.factor != nil {
		best = l.candidateBy(l.factor, penalty, size)
	}
	var places []int
	slopes := make([]float64, len(l.set))
	for a, j := range l.set {
		slopes[a] = l.grad[j]
	}
	for round := 0; round < 3 && !(guess(best) <= max(budget, 4*l.hessian.Slack*gain)); round++ {
		known := len(places)
		for a, slope := range slopes {
			if _, has := slices.BinarySearch(places[:known], a); !has && l.breaks(penalty, a, slope) {
				places = append(places, a)
			}
		}
		if slices.Sort(places); len(places) == known && round > 0 {
			break
		}
		factor, err := l.factorOn(ctx, penalty, slices.Clone(places))
		if err != nil {
			return best, err
		}
		c := l.candidateBy(factor, penalty, size)
		if slopes = c.slope; !(guess(best) <= guess(c)) {
			best, l.crowded = c, l.crowded || guess(best) > budget && guess(c) <= budget
		}
	}
	return best, nil
}

// prove tests the present point by a dual point from the working set's Hessian. Gain is the excess
// that steering sees. If the test fails by much more than that explains, it turns to the exact Hessian.
func (l *Lasso) prove(ctx context.Context, penalty Penalty, options Options, gain float64, urgent bool) (ruling, error) {
	size, budget := l.sizeAndBudget(penalty, options)
	if options.Rough {
		return ruling{proven: true}, nil
	} else if !urgent && l.hessian.Slack*gain > 1.5*budget {
		return ruling{}, nil
	}
	c, err := l.bestCandidate(ctx, penalty, size, budget, gain)
	if err != nil {
		return ruling{}, err
	}
	gap := l.hessian.Slack*c.decrement + c.rest
	if gap <= budget {
		gapAt := func(price Price) float64 { return price.Gap(c.rest+l.gapOutside(penalty, size, price), budget) }
		price, err := l.hessian.Price(ctx, l.coef, c.step, 2*max(0, c.decrement), func(price Price) bool { return gapAt(price) <= budget })
		if err != nil {
			return ruling{}, err
		}
		l.waste += price.Waste
		switch gap = gapAt(price); {
		case price.Concave:
			gap = math.Inf(1)
		case gap <= budget:
			return ruling{proven: true, norm: price.Norm}, nil
		case !urgent && price.Gap(c.rest, budget) <= budget:
			return ruling{narrow: true}, nil
		}
		l.waste++
	}
	if !urgent && gap < 1e3*l.hessian.Slack*gain {
		return ruling{}, nil
	}
	return l.proveExactly(ctx, penalty, options, math.MaxInt)
}

// gapOutside is the penalty's share of the gap beyond the working set, if the dual point moves each gradient all that it can.
func (l *Lasso) gapOutside(penalty Penalty, size float64, price Price) float64 {
	gap, rest := penaltyGap{Penalty: penalty, size: size}, l.set
	for j, g := range l.grad {
		if len(rest) > 0 && rest[0] == j {
			rest = rest[1:]
			continue
		}
		shift := price.Norm * l.Loss.ColumnNorm(j)
		if gap.add(j, l.coef[j], g+math.Copysign(shift, g), 0); l.coef[j] != 0 {
			return math.Inf(1)
		}
	}
	return gap.total()
}

func (l *Lasso) proveExactly(ctx context.Context, penalty Penalty, options Options, mostProducts int) (ruling, error) {
	if options.Rough {
		return ruling{proven: true}, nil
	}
	n := newtonCG{problem: l.Loss, coef: l.coef, grad: l.grad, penalty: penalty, mostProducts: mostProducts}
	n.size, n.budget = l.sizeAndBudget(penalty, options)
	n.precondition = func(held []bool) (func([]float64), error) {
		var places []int
		covered, diagonal := slices.Clone(held), n.diagonal.under(penalty)
		for a, j := range l.set {
			if !held[j] {
				places, covered[j] = append(places, a), true
			}
		}
		if l.set == nil {
			return func(x []float64) { diagonal.Solve(x, held) }, nil
		}
		factor, err := l.factorOn(ctx, penalty, places)
		return func(x []float64) {
			l.solveOn(factor, x)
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
func (l *Lasso) advanceExactly(ctx context.Context, penalty Penalty, step []float64) error {
	first, blocking := 1.0, -1
	for j, c := range l.coef {
		if share := -c / step[j]; penalty.L1[j] > 0 && share > 0 && share < first {
			first, blocking = share, j
		}
	}
	from := point{coef: l.coef, value: l.value + penalty.Value(l.coef)}
	for share := 1.0; share > max(first, 1e-4); share /= 3 {
		next, err := evaluate(ctx, l.Loss, l.projected(penalty, share, step))
		if err != nil {
			return err
		} else if next.finite() && next.value+penalty.Value(next.coef) < from.value-blurAt(l.Loss, from) {
			l.point = next
			return nil
		}
	}
	target := l.projected(penalty, first, step)
	if blocking >= 0 {
		target[blocking] = 0
	}
	return l.advance(ctx, penalty, target, penalty.slope(l.coef, l.grad, linalg.Difference(target, l.coef)))
}
