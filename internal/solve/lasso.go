package solve

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/internal/penalty"
)

// A Loss is an objective whose Hessian can be had on a few coefficients.
type Loss interface {
	Objective
	// Hessian estimates it on the coefficients in set, which ascend.
	Hessian(ctx context.Context, coef []float64, set []int) (Hessian, error)
	// ColumnNorm goes with [DualBound.Norm]. It is zero for a coefficient that may not move.
	ColumnNorm(j int) float64
}

// A Hessian is an estimate on some coefficients.
type Hessian struct {
	linalg.Matrix
	// Bound is that of the dual point that a step gives under this matrix, at any later point. Square is
	// the step's squared length under it. It may stop at the first bound that is enough.
	Bound func(ctx context.Context, coef, step []float64, square float64, enough func(DualBound) bool) (DualBound, error)
	// BoundRatio and Cost are as for [Traits].
	BoundRatio, Cost float64
}

// A Lasso minimizes a loss under one penalty after another, each time starting from the last
// minimum with what it has learnt of the Hessian.
//
// It is a proximal Newton method. The Hessian covers only a working set: the coefficients that are
// not zero, and those nearest to entering. Gradients cover all, and so does the optimality test.
type Lasso struct {
	Loss Loss
	// MaxSet is the largest working set. Beyond it the search goes on without a Hessian.
	MaxSet int
	// Trial is for Hessians that are dear: a search first goes without one, for up to so many evaluations.
	// Once that has not been enough, all later ones use a Hessian.
	Trial int
	// Margin is how many zeros the working set has for each non-zero. More make it last longer.
	Margin float64

	point   // Of the loss alone.
	set     []int
	hessian Hessian       // As it was made, for proofs,
	learnt  linalg.Matrix // and as steps have corrected it since, for steering.
	factor  *factored     // Of the first; nil until a proof needs it.
	crowded bool          // The zeros in the working set once made that factor useless.
	waste   float64       // Evaluations that a better Hessian would have saved.
	madeAt  []float64
}

// Start sets the point that the next search starts from, and returns the loss's gradient there.
func (l *Lasso) Start(ctx context.Context, coef []float64) (grad []float64, err error) {
	l.set = nil
	if l.point, err = evaluate(ctx, l.Loss, slices.Clone(coef)); err == nil && !l.finite() {
		err = ErrStart
	}
	return l.grad, err
}

// Point returns where the last search ended, and the loss's gradient there.
func (l *Lasso) Point() (coef, grad []float64) { return l.coef, l.grad }

// Minimize finds the minimum under the given penalty. Its zeros are exact.
func (l *Lasso) Minimize(ctx context.Context, pen penalty.Penalty, options Options) (Result, error) {
	least, since := math.Inf(1), 0
	for iteration, fresh, stalled := 0, false, false; ; {
		outside := l.violatorsOutside(pen)
		if outside > l.tolerated(iteration) && !stalled || l.set == nil || l.waste > l.hessian.Cost {
			set := l.chooseSet(pen)
			if needed := len(set) > l.MaxSet; needed || l.Trial > 0 {
				iterations, r, err := l.minimizeByOWLQN(ctx, pen, options, needed)
				if iteration += iterations; r.proven || needed || !Stuck(err) || iteration == options.MaxIter {
					return l.result(pen, iteration, r), err
				}
				l.Trial = 0
				continue
			}
			if err := l.renew(ctx, set); err != nil {
				return Result{}, err
			}
			fresh, outside = true, l.violatorsOutside(pen)
		}
		size, budget := l.sizeAndBudget(pen, options)
		negligible := 0.0
		if !options.Polish {
			negligible = 1e-4 * options.Tol * size
		}
		target, gain, slope, err := l.minimizeModel(ctx, pen, negligible)
		if err != nil {
			return Result{}, err
		}
		if since++; gain < least/2 {
			least, since = gain, 0
		}
		var r testResult
		limit, idle := cmp.Or(options.MaxIter, 10_000), stalled || since > 4
		near := outside == 0 && gain <= budget && (!options.Polish || gain <= 1e3*polished*size || idle || iteration >= limit)
		if near || stalled || since > 12 && outside == 0 { // Steering may be crawling.
			if r, err = l.prove(ctx, pen, options, gain, idle || iteration >= limit); err != nil {
				return Result{}, err
			}
		}
		if r.proven {
			result := l.result(pen, iteration, r)
			// The last step comes from a Hessian that has learnt this direction, so it gains the last digits.
			if l.Loss.EtaChange(linalg.Difference(target, l.coef)) <= harmlessChange {
				result.Coef, result.Objective, result.Penalty = target, result.Objective-gain, pen.Value(target)
			}
			return result, nil
		}
		if r.narrow && !fresh {
			l.set = nil
			continue
		}
		switch {
		case iteration >= limit:
			err = ErrIterations
		case r.step != nil:
			least, err = math.Inf(1), l.advanceExactly(ctx, pen, r.step)
		default:
			err = l.advance(ctx, pen, target, slope)
		}
		switch {
		case errors.Is(err, ErrStalled) && r.step == nil && !stalled:
			if stalled = fresh || near; !stalled {
				l.set = nil
			}
			continue
		case err != nil:
			return l.result(pen, iteration, r), err
		case iteration > 0:
			l.waste += min(1, l.Loss.EtaChange(linalg.Difference(l.coef, l.madeAt)))
		}
		if iteration, fresh, stalled = iteration+1, false, false; options.Trace != nil {
			options.Trace(iteration, l.value+pen.Value(l.coef))
		}
	}
}

func (l *Lasso) result(pen penalty.Penalty, iterations int, r testResult) Result {
	share := pen.Value(l.coef)
	return Result{Coef: l.coef, Evaluated: l.coef, Objective: l.value + share, Penalty: share, Iterations: iterations, DualNorm: r.norm}
}

// sizeAndBudget returns the objective's magnitude, and the excess that is allowed.
func (l *Lasso) sizeAndBudget(pen penalty.Penalty, options Options) (size, budget float64) {
	size = math.Abs(l.value + pen.Value(l.coef))
	return size, options.Tol*size + l.Loss.Rounding()
}

// tolerated is how many coefficients outside the working set may break their conditions before it is
// chosen again. Most of those that break a weaker penalty's at the old point will not after a step.
func (l *Lasso) tolerated(iteration int) int {
	if iteration > 0 || l.hessian.Cost < 2 {
		return 0
	}
	return len(l.set) / 4
}

// renew makes the Hessian on a new working set.
func (l *Lasso) renew(ctx context.Context, set []int) (err error) {
	l.forgetHessian()
	if l.hessian, err = l.Loss.Hessian(ctx, l.coef, set); err == nil {
		l.set, l.learnt, l.madeAt, l.waste = set, l.hessian.Clone(), l.coef, 0
	}
	return err
}

func (l *Lasso) forgetHessian() {
	l.set, l.hessian, l.learnt, l.factor = nil, Hessian{}, linalg.Matrix{}, nil
}

// violatorsOutside counts the coefficients that should move, and that the Hessian does not cover.
func (l *Lasso) violatorsOutside(pen penalty.Penalty) (count int) {
	rest := l.set
	for j, g := range l.grad {
		if len(rest) > 0 && rest[0] == j {
			rest = rest[1:]
		} else if l.coef[j] != 0 || math.Abs(g) > pen.L1[j] {
			count++
		}
	}
	return count
}

// chooseSet takes the coefficients that are not zero, and a margin of those that pull hardest.
func (l *Lasso) chooseSet(pen penalty.Penalty) []int {
	set, rest := []int{}, []int(nil)
	for j, g := range l.grad {
		if l.coef[j] != 0 || g != 0 && pen.L1[j] == 0 {
			set = append(set, j)
		} else if g != 0 {
			rest = append(rest, j)
		}
	}
	pull := func(j int) float64 { return math.Abs(l.grad[j]) / pen.L1[j] }
	margin := max(64, int(l.Margin*float64(len(set))))
	if len(rest) > 4*margin { // Sorting all of a wide model would cost more than its passes.
		top := make([]float64, 0, 1+len(rest)/8)
		for i := 0; i < len(rest); i += 8 {
			top = append(top, pull(rest[i]))
		}
		slices.Sort(top)
		threshold := top[len(top)-margin/2]
		rest = slices.DeleteFunc(rest, func(j int) bool { return pull(j) < threshold })
	}
	slices.SortFunc(rest, func(a, b int) int { return cmp.Or(cmp.Compare(pull(b), pull(a)), a-b) })
	set = append(set, rest[:min(len(rest), margin, max(64, l.MaxSet-len(set)))]...)
	slices.Sort(set)
	return set
}

func (l *Lasso) advance(ctx context.Context, pen penalty.Penalty, target []float64, slope float64) error {
	if !(slope < 0) {
		return ErrStalled
	}
	step, from := linalg.Difference(target, l.coef), l.point
	from.value += pen.Value(l.coef)
	var next point
	_, err := backtrack(l.Loss, from, slope, func(share float64) (to point, err error) {
		next, err = evaluate(ctx, l.Loss, plus(l.coef, share, step))
		to = next
		to.value += pen.Value(to.coef)
		return to, err
	})
	if err == nil {
		l.learn(linalg.Difference(next.coef, l.coef), linalg.Difference(next.grad, l.grad))
		l.point = next
	}
	return err
}

// learn is the BFGS update. Along a path, the next step is much like the last, so it pays twice.
func (l *Lasso) learn(step, change []float64) {
	n := len(l.set)
	s, y, hs := make([]float64, n), make([]float64, n), make([]float64, n)
	for a, j := range l.set {
		if s[a], y[a] = step[j], change[j]; s[a] != 0 {
			linalg.Axpy(hs, s[a], l.learnt.Row(a))
		}
	}
	seen, expected := linalg.Dot(s, y), linalg.Dot(s, hs)
	if !(seen > 0.1*expected && seen < 10*expected && expected > 1e-14*math.Abs(l.value)) {
		return
	}
	for a := range n {
		linalg.Axpy(l.learnt.Row(a), y[a]/seen, y)
		linalg.Axpy(l.learnt.Row(a), -hs[a]/expected, hs)
	}
}
