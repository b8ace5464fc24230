package solve

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"github.com/glmx/glmx/internal/linalg"
)

// A Loss is a Problem whose Hessian can be had on a few coefficients.
type Loss interface {
	Problem
	// Hessian estimates it on the coefficients in set, which ascend, and gives the price in evaluations.
	Hessian(ctx context.Context, coef []float64, set []int) (h linalg.Matrix, cost float64, err error)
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

// A Lasso minimizes a loss under one penalty after another, each time starting from the last
// minimum with what it has learnt of the Hessian.
//
// It is a proximal Newton method. The Hessian covers only a working set: the coefficients that are
// not zero, and those nearest to entering. Gradients cover all, and so does the optimality test.
type Lasso struct {
	Loss Loss
	// MaxSet is the largest working set. Beyond it the search goes on without a Hessian.
	MaxSet int
	// Margin is how many zeros the working set has for each non-zero. More make it last longer.
	Margin float64

	point   // Of the loss alone.
	set     []int
	hessian linalg.Matrix
	cost    float64
	waste   float64 // Evaluations that a better Hessian would have saved.
	madeAt  []float64
}

// Start sets the point that the next search starts from, and returns the loss's gradient there.
func (l *Lasso) Start(ctx context.Context, coef []float64) (grad []float64, err error) {
	if l.point, err = evaluate(ctx, l.Loss, slices.Clone(coef)); err == nil && !l.finite() {
		err = ErrStart
	}
	return l.grad, err
}

// Point returns where the last search ended, and the loss's gradient there.
func (l *Lasso) Point() (coef, grad []float64) { return l.coef, l.grad }

// Minimize finds the minimum under the given penalty. Its zeros are exact.
func (l *Lasso) Minimize(ctx context.Context, penalty Penalty, options Options) (Result, error) {
	result := func(iterations int) Result {
		return Result{Coef: l.coef, Evaluated: l.coef, Objective: l.value + penalty.Value(l.coef), Iterations: iterations}
	}
	least, since := math.Inf(1), 0
	for iteration, fresh := 0, false; ; iteration++ {
		outside := l.violatorsOutside(penalty)
		if outside > 0 || l.set == nil || l.waste > l.cost {
			set := l.chooseSet(penalty)
			if len(set) > l.MaxSet {
				iterations, err := l.minimizeByOrthant(ctx, penalty, options)
				return result(iteration + iterations), err
			}
			var err error
			if l.hessian, l.cost, err = l.Loss.Hessian(ctx, l.coef, set); err != nil {
				return Result{}, err
			}
			l.set, l.madeAt, l.waste, fresh = set, l.coef, 0, true
			outside = l.violatorsOutside(penalty)
		}
		size, negligible := math.Abs(result(0).Objective), 0.0
		if !options.Polish {
			negligible = 3e-4 * options.Tol * size
		}
		target, gain, slope, err := l.minimizeModel(ctx, penalty, negligible)
		if err != nil {
			return Result{}, err
		}
		const slack = 2
		optimal := outside == 0 && slack*gain <= options.Tol*size+l.Loss.Rounding()
		if since++; gain < least/2 {
			least, since = gain, 0
		}
		// The last step comes from a Hessian that has learnt this direction, so it gains the last digits.
		if optimal && (!options.Polish || gain <= 1e3*polished*size || since > 4) {
			// The step that was computed for the test is too short to need checking.
			return Result{Coef: target, Evaluated: l.coef, Objective: result(0).Objective - gain, Iterations: iteration}, nil
		}
		err = ErrIterations
		if iteration < cmp.Or(options.MaxIter, 1000) {
			err = l.advance(ctx, penalty, target, slope)
		}
		switch {
		case Stuck(err) && optimal:
			return result(iteration), nil
		case errors.Is(err, ErrStalled) && !fresh:
			l.set = nil
		case err != nil:
			return result(iteration), err
		case iteration > 0:
			l.waste += min(1, l.Loss.Reach(difference(l.coef, l.madeAt)))
		}
		if fresh = false; options.Trace != nil {
			options.Trace(iteration+1, result(0).Objective)
		}
	}
}

// violatorsOutside counts the coefficients that should move, and that the Hessian does not cover.
func (l *Lasso) violatorsOutside(penalty Penalty) (count int) {
	rest := l.set
	for j, g := range l.grad {
		if len(rest) > 0 && rest[0] == j {
			rest = rest[1:]
		} else if l.coef[j] != 0 || math.Abs(g) > penalty.L1[j] {
			count++
		}
	}
	return count
}

// chooseSet takes the coefficients that are not zero, and a margin of those that pull hardest.
func (l *Lasso) chooseSet(penalty Penalty) []int {
	set, rest := []int{}, []int(nil)
	for j, g := range l.grad {
		if l.coef[j] != 0 || g != 0 && penalty.L1[j] == 0 {
			set = append(set, j)
		} else if g != 0 {
			rest = append(rest, j)
		}
	}
	pull := func(j int) float64 { return math.Abs(l.grad[j]) / penalty.L1[j] }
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

func (l *Lasso) advance(ctx context.Context, penalty Penalty, target []float64, slope float64) error {
	if !(slope < 0) {
		return ErrStalled
	}
	step, from := difference(target, l.coef), l.point
	from.value += penalty.Value(l.coef)
	var next point
	_, err := backtrack(from, slope, l.Loss.Rounding(), func(share float64) (to point, err error) {
		next, err = evaluate(ctx, l.Loss, plus(l.coef, share, step))
		to = next
		to.value += penalty.Value(to.coef)
		return to, err
	})
	if err == nil {
		l.learn(difference(next.coef, l.coef), difference(next.grad, l.grad))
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
			linalg.Axpy(hs, s[a], l.hessian.Row(a))
		}
	}
	seen, expected := linalg.Dot(s, y), linalg.Dot(s, hs)
	if !(seen > 0.1*expected && seen < 10*expected && expected > 1e-14*math.Abs(l.value)) {
		return
	}
	for a := range n {
		linalg.Axpy(l.hessian.Row(a), y[a]/seen, y)
		linalg.Axpy(l.hessian.Row(a), -hs[a]/expected, hs)
	}
}
