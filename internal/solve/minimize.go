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

// Thresholds on the change that a step makes to eta.
const (
	SettledChange  = 3e-3
	polishedChange = 1e-6
	harmlessChange = 1e-5 // Such a step cannot change the objective by any tolerance.
	runawayChange  = 0.2
	StaleChange    = 2 // Since a Factor was made; past this it is of little use.
)

// polished is the relative excess at which polishing ends.
const polished = 1e-17

type search struct {
	Options
	problem Problem
	point
	first     float64 // The objective at the start.
	iteration int

	factor   Factor
	traits   Traits
	diagonal *Diagonal
	madeAt   []float64 // Where those were made,
	age      int       // and how many iterations ago.
	history  history

	earlier      [][]float64 // The last few points, for Diverging.
	least, since float64     // The least excess so far, and the iterations since.

	failures  int     // Of bounds to prove a point.
	looseness float64 // How many times the last was above what the BoundRatio foretold.
}

// Minimize searches from start, which it leaves alone. It returns without an error only at a point
// whose excess has been proved to be within the tolerance.
func Minimize(ctx context.Context, p Problem, start []float64, options Options) (Result, error) {
	s := &search{Options: options, problem: p, least: math.Inf(1), looseness: 1}
	s.Method = cmp.Or(s.Method, Auto)
	var err error
	if s.point, err = evaluate(ctx, p, slices.Clone(start)); err != nil {
		return Result{}, err
	} else if !s.finite() || s.Ceiling != 0 && s.value > s.Ceiling {
		return Result{}, ErrStart
	}
	s.first = s.value
	// Where rounding hides the tolerance in the objective, only the gradient can place the coefficients.
	s.Polish = s.Polish || !s.Rough && p.Rounding() > s.Tol*math.Abs(s.value)
	result, err := s.run(ctx)
	if Stuck(err) {
		result = Result{Coef: s.coef, Evaluated: s.coef, Objective: s.value, Iterations: s.iteration}
		if len(s.earlier) > 0 {
			err = cmp.Or(s.ask(linalg.Difference(s.coef, s.earlier[0]), true), s.ask(s.coef, true), err)
		}
	}
	if result.Coef != nil {
		result.Penalty, result.First = p.Quadratic().Value(result.Coef), s.first
	}
	return result, err
}

func evaluate(ctx context.Context, p Objective, coef []float64) (at point, err error) {
	at = point{coef: coef, grad: make([]float64, len(coef))}
	at.value, err = p.Eval(ctx, at.grad, coef)
	return at, err
}

func (s *search) run(ctx context.Context) (Result, error) {
	for renew, stalled := true, false; ; {
		if renew {
			if err := s.renew(ctx); err != nil {
				return Result{}, err
			}
		}
		step, v, err := s.assess(ctx)
		if err != nil {
			return Result{}, err
		}
		if renew = v.near && s.age > 0 && s.staleness() > StaleChange; renew {
			continue
		}
		var r testResult
		lastChance := stalled || s.iteration == s.maxIter()
		if v.settled && (v.near && (!s.Polish || v.polished || lastChance) || stalled || s.failures > 0 && v.idle) {
			if r, err = s.prove(ctx, v, lastChance || v.idle); err != nil {
				return Result{}, err
			} else if r.proven {
				return s.finish(r, step, v), nil
			}
		}
		if r.step != nil {
			step, v.runaway = r.step, s.Settle && s.problem.EtaChange(r.step) >= runawayChange
		} else if stalled {
			return Result{}, ErrStalled
		}
		if v.runaway {
			if err := cmp.Or(s.ask(step, false), s.ask(s.coef, false)); err != nil {
				return Result{}, err
			}
		}
		if s.iteration == s.maxIter() {
			return Result{}, ErrIterations
		}
		if r.step == nil {
			step = s.direction(step)
		}
		switch err := s.advance(ctx, step); {
		case err == nil:
			stalled, renew = false, s.shouldRenew() || s.age > 1 && s.looseness > 30 && s.traits.Quality != Simplified
		case !errors.Is(err, ErrStalled) || r.step != nil:
			return Result{}, err
		case !v.near && (s.age > 0 || len(s.history) > 0):
			s.history, renew = nil, true
		default:
			stalled = true
		}
	}
}

func (s *search) budget() float64 { return s.Tol*math.Abs(s.value) + s.problem.Rounding() }

// prove tests the present point by the Factor's bound. If that fails, and steering on is unlikely
// to mend it, it turns to the exact Hessian.
func (s *search) prove(ctx context.Context, v assessment, urgent bool) (testResult, error) {
	if s.Rough {
		return testResult{proven: v.near}, nil
	}
	if !s.isDiagonal() {
		bound, err := s.factor.Bound(ctx, s.coef, s.grad, s.budget())
		if err != nil {
			return testResult{}, err
		}
		gap := bound.Gap(0, s.budget())
		if gap <= s.budget() && !bound.Nonconvex {
			return testResult{proven: true, step: bound.Step}, nil
		}
		const mostFailures, hopeless = 3, 1e10
		s.failures++
		s.looseness = max(s.looseness, 1.5*gap/v.excess)
		if !urgent && !bound.Nonconvex && s.failures < mostFailures && s.looseness < hopeless {
			return testResult{}, nil
		}
	}
	s.looseness, s.least = 1, math.Inf(1)
	diagonal := s.diagonal // It only gives scales.
	if s.staleness() > StaleChange || !s.Method.IsFirstOrder() && !s.isDiagonal() {
		var err error
		if diagonal, err = s.problem.Diagonal(ctx, s.coef); err != nil {
			return testResult{}, err
		}
	}
	ridge, grad := s.problem.Quadratic().OrZeros(len(s.coef)), slices.Clone(s.grad)
	ridge.AddProduct(grad, -1, s.coef)
	exact := byProducts(s.problem, s.coef, diagonal, func(context.Context, penalty.Face) (func([]float64), error) { return s.factor.Solve, nil })
	r, err := testExactly(ctx, s.problem, s.coef, newSubproblem(exact, ridge, s.coef, grad, math.Abs(s.value)+s.budget()), goal{budget: s.budget(), hope: 0.9 * s.budget(), share: 1e-8})
	r.proven = r.proven || r.decrementOnly && v.noise
	return r, err
}

func (s *search) maxIter() int {
	switch {
	case s.MaxIter > 0:
		return s.MaxIter
	case s.Method == GradientDescent:
		return 100_000
	case s.Method == LBFGS || s.traits.Quality == Simplified:
		return 5000
	}
	return 300
}

func (s *search) staleness() float64 { return s.problem.EtaChange(linalg.Difference(s.coef, s.madeAt)) }

// shouldRenew weighs what a Factor costs against how far it is out of date.
func (s *search) shouldRenew() bool {
	stale, cost, age := s.staleness(), s.traits.Cost, float64(s.age)
	switch {
	case s.Method == Newton || cost == 0 && !s.Method.IsFirstOrder():
		return true
	case s.Method.IsFirstOrder():
		return stale > 1 && age >= 10+cost
	case cost <= 2 && s.traits.Quality == AllRows:
		return stale > 0.05
	}
	return stale > StaleChange && age >= cost/2 || stale > 0.05 && age >= 3*cost+4
}

func (s *search) renew(ctx context.Context) (err error) {
	s.factor = nil // Lets the old one go before the new one takes its memory.
	if s.factor, err = s.problem.Factor(ctx, s.coef); err != nil {
		return err
	}
	s.traits = s.factor.Describe()
	if s.diagonal, _ = s.factor.(*Diagonal); s.diagonal == nil && s.Method.IsFirstOrder() {
		if s.diagonal, err = s.problem.Diagonal(ctx, s.coef); err != nil {
			return err
		}
	}
	if s.traits.Quality != Simplified && !s.Method.IsFirstOrder() {
		s.history = nil // It knows less than the new estimate does.
	}
	if s.traits.Quality != Simplified {
		s.looseness = 1
	}
	s.madeAt, s.age = s.coef, 0
	return nil
}

func (s *search) isDiagonal() bool { return s.factor == Factor(s.diagonal) }

func (s *search) ask(direction []float64, last bool) error {
	if s.Diverging == nil {
		return nil
	}
	return s.Diverging(direction, last)
}

// direction is where the method goes, given the estimate of the Newton step.
func (s *search) direction(newton []float64) []float64 {
	switch s.Method {
	case LBFGS:
		return s.history.direction(s.grad, s.diagonal.Solve, true)
	case GradientDescent:
		return s.descent()
	}
	return newton
}

func (s *search) advance(ctx context.Context, step []float64) error {
	slope := linalg.Dot(step, s.grad)
	if !(slope < 0) {
		return ErrStalled
	}
	next, err := backtrack(s.problem, s.point, slope, func(share float64) (point, error) {
		return evaluate(ctx, s.problem, plus(s.coef, share, step))
	})
	if err == nil && !s.Method.IsFirstOrder() {
		next, err = extend(ctx, s.problem, s.point, next)
	}
	if err != nil {
		return err
	}
	s.history.add(s.problem.Room(), pair{linalg.Difference(next.coef, s.coef), linalg.Difference(next.grad, s.grad)})
	if s.Diverging != nil {
		s.earlier = append(s.earlier[max(0, len(s.earlier)-7):], s.coef)
	}
	s.point = next
	s.iteration, s.age = s.iteration+1, s.age+1
	if s.Trace != nil {
		s.Trace(s.iteration, s.value)
	}
	return nil
}

// descent is the scaled gradient, with the length that the last step suggests (Barzilai and Borwein, 1988).
func (s *search) descent() []float64 {
	step := history(nil).direction(s.grad, s.diagonal.Solve, false)
	if len(s.history) == 0 {
		return step
	}
	last := s.history[len(s.history)-1]
	scaled := slices.Clone(last.y)
	s.diagonal.Solve(scaled)
	if length := linalg.Dot(last.s, last.y) / linalg.Dot(scaled, last.y); length > 0 {
		return plus(make([]float64, len(step)), length, step)
	}
	return step
}

// finish takes a last step if the proof covers it, or if the estimated one is too short to do harm.
func (s *search) finish(r testResult, estimated []float64, v assessment) Result {
	result, step := Result{Coef: s.coef, Evaluated: s.coef, Objective: s.value, Iterations: s.iteration}, r.step
	if v.etaChange <= harmlessChange || s.Rough && s.traits.Quality != Simplified && v.etaChange <= 0.1 {
		step = estimated
	}
	if step != nil {
		result.Coef, result.Objective = plus(s.coef, 1, step), s.value+linalg.Dot(step, s.grad)/2
	}
	return result
}
