package solve

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"github.com/glmx/glmx/internal/linalg"
)

// Thresholds on a step's reach.
const (
	reachSettled  = 3e-3
	reachPolished = 1e-6
	reachNothing  = 1e-13
	reachRunaway  = 0.2
	ReachStale    = 2 // Since a Curvature was made; past this it cannot vouch for the optimum.
)

// polished is the relative excess at which polishing ends.
const polished = 1e-17

// diagonalSlack allows for the correlations that a Diagonal cannot see.
const diagonalSlack = 1000

type search struct {
	Options
	problem Problem
	point
	first     float64 // The objective at the start.
	iteration int

	curvature Curvature
	diagonal  *Diagonal
	madeAt    []float64 // Where those were made,
	age       int       // and how many iterations ago.
	memory    memory

	earlier      [][]float64 // The last few points.
	least, since float64     // The least excess so far, and the iterations since.
}

// Minimize searches from start, which it leaves alone. It returns without an error only at a point
// that has passed the optimality test: the Newton decrement, and the reach of the Newton step.
func Minimize(ctx context.Context, p Problem, start []float64, options Options) (Result, error) {
	s := &search{Options: options, problem: p, least: math.Inf(1)}
	s.Method = cmp.Or(s.Method, Auto)
	var err error
	if s.point, err = evaluate(ctx, p, slices.Clone(start)); err != nil {
		return Result{}, err
	} else if !s.finite() {
		return Result{}, ErrStart
	}
	s.first = s.value
	result, err := s.run(ctx)
	if Stuck(err) {
		result = Result{Coef: s.coef, Evaluated: s.coef, Objective: s.value, Iterations: s.iteration}
		if len(s.earlier) > 0 {
			err = cmp.Or(s.ask(difference(s.coef, s.earlier[0]), true), s.ask(s.coef, true), err)
		}
	}
	return result, err
}

func evaluate(ctx context.Context, p Problem, coef []float64) (at point, err error) {
	at = point{coef: coef, grad: make([]float64, len(coef))}
	at.value, err = p.Eval(ctx, at.grad, coef)
	return at, err
}

func (s *search) run(ctx context.Context) (Result, error) {
	for renew := true; ; {
		if renew {
			if err := s.renew(ctx); err != nil {
				return Result{}, err
			}
		}
		step, v := s.judge()
		if v.near && s.age > 0 && s.staleness() > ReachStale {
			renew = true
			continue
		}
		if v.optimal && (!s.Polish || v.polished) {
			return s.finish(step), nil
		}
		if v.runaway {
			if err := cmp.Or(s.ask(step, false), s.ask(s.coef, false)); err != nil {
				return Result{}, err
			}
		}
		err := ErrIterations
		if s.iteration < s.maxIter() {
			err = s.advance(ctx, step)
		}
		switch {
		case Stuck(err) && v.optimal:
			return s.finish(step), nil
		case errors.Is(err, ErrStalled) && (s.age > 0 || len(s.memory) > 0):
			s.memory, renew = nil, true
		case err != nil:
			return Result{}, err
		default:
			renew = s.shouldRenew()
		}
	}
}

func (s *search) maxIter() int {
	switch {
	case s.MaxIter > 0:
		return s.MaxIter
	case s.Method == GradientDescent:
		return 100_000
	case s.Method == LBFGS || s.curvature.Slack > 10:
		return 5000
	}
	return 300
}

func (s *search) firstOrder() bool { return s.Method == LBFGS || s.Method == GradientDescent }

func (s *search) staleness() float64 { return s.problem.Reach(difference(s.coef, s.madeAt)) }

// shouldRenew weighs what a Curvature costs against how far it is out of date.
func (s *search) shouldRenew() bool {
	stale, cost, age := s.staleness(), s.curvature.Cost, float64(s.age)
	switch {
	case s.Method == Newton || cost == 0 && !s.firstOrder():
		return true
	case s.firstOrder():
		return stale > 1 && age >= 10+cost
	case cost <= 2 && s.curvature.Slack == 1:
		return stale > 0.05
	}
	return stale > ReachStale && age >= cost/2 || stale > 0.05 && age >= 3*cost+4
}

func (s *search) renew(ctx context.Context) (err error) {
	s.curvature = Curvature{} // Lets the old one go before the new one takes its memory.
	if s.curvature, err = s.problem.Curvature(ctx, s.coef); err != nil {
		return err
	}
	if s.curvature.Solve == nil || s.firstOrder() {
		if s.diagonal, err = s.problem.Diagonal(ctx, s.coef); err != nil {
			return err
		}
	}
	if s.curvature.Solve == nil {
		s.curvature = Curvature{Solve: s.solveDiagonal, Slack: diagonalSlack, Cost: 4}
	}
	if s.curvature.Slack < 10 && !s.firstOrder() {
		s.memory = nil // It knows less than the new estimate does.
	}
	s.madeAt, s.age = s.coef, 0
	return nil
}

func (s *search) solveDiagonal(x []float64) { s.diagonal.Solve(x, nil) }

type verdict struct{ near, optimal, polished, runaway bool }

// judge returns the best estimate of the Newton step, and what it says about the present point.
func (s *search) judge() ([]float64, verdict) {
	memory := s.memory
	if s.firstOrder() && s.curvature.Slack < 10 {
		memory = nil
	}
	step := memory.direction(s.grad, s.curvature.Solve, s.curvature.Slack > 2)
	excess, reach, size := -s.curvature.Slack*linalg.Dot(step, s.grad)/2, s.problem.Reach(step), math.Abs(s.value)
	if s.curvature.Slack == diagonalSlack && s.diagonal.Ridge != nil {
		if bound := s.diagonal.excessBound(s.grad); bound < excess {
			excess = bound
		}
	}
	if s.since++; excess < s.least/2 {
		s.least, s.since = excess, 0
	}
	patience := 4.0
	if s.firstOrder() || s.curvature.Slack > 10 {
		patience = 50 + float64(s.iteration)/4
	}
	v := verdict{near: excess <= s.Tol*size+s.problem.Rounding() || reach <= reachNothing}
	// A far outlier with no curvature left can keep the reach large when all else is rounding.
	noise := s.since > patience && excess <= 1e-24*size
	v.optimal = v.near && (!s.Settle || !s.curvature.Singular && (reach <= reachSettled || noise))
	v.polished = excess <= polished*size && reach <= reachPolished || reach <= reachNothing || s.since > patience
	v.runaway = s.Settle && reach >= reachRunaway && excess <= 1e-3*math.Abs(s.first) && (s.age == 0 || s.iteration%4 == 0) && s.iteration > 2
	return step, v
}

func (s *search) ask(direction []float64, last bool) error {
	if s.Diverging == nil {
		return nil
	}
	return s.Diverging(direction, last)
}

func (s *search) advance(ctx context.Context, step []float64) error {
	switch s.Method {
	case LBFGS:
		step = s.memory.direction(s.grad, s.solveDiagonal, true)
	case GradientDescent:
		step = s.descent()
	}
	slope := linalg.Dot(step, s.grad)
	if !(slope < 0) {
		return ErrStalled
	}
	next, err := backtrack(s.point, slope, s.problem.Rounding(), func(share float64) (point, error) {
		return evaluate(ctx, s.problem, plus(s.coef, share, step))
	})
	if err != nil {
		return err
	}
	s.memory.add(pair{difference(next.coef, s.coef), difference(next.grad, s.grad)})
	s.earlier = append(s.earlier[max(0, len(s.earlier)-7):], s.coef)
	s.point = next
	s.iteration, s.age = s.iteration+1, s.age+1
	if s.Trace != nil {
		s.Trace(s.iteration, s.value)
	}
	return nil
}

// descent is the scaled gradient, with the length that the last step suggests (Barzilai and Borwein, 1988).
func (s *search) descent() []float64 {
	step := memory(nil).direction(s.grad, s.solveDiagonal, false)
	if len(s.memory) == 0 {
		return step
	}
	last := s.memory[len(s.memory)-1]
	scaled := slices.Clone(last.y)
	s.solveDiagonal(scaled)
	if length := linalg.Dot(last.s, last.y) / linalg.Dot(scaled, last.y); length > 0 {
		return plus(make([]float64, len(step)), length, step)
	}
	return step
}

// finish takes the step that was computed for the test, where it is too short to need checking.
func (s *search) finish(step []float64) Result {
	r := Result{Coef: s.coef, Evaluated: s.coef, Objective: s.value, Iterations: s.iteration}
	if s.curvature.Slack < 10 && s.problem.Reach(step) <= 0.1 {
		r.Coef, r.Objective = plus(s.coef, 1, step), s.value+linalg.Dot(step, s.grad)/2
	}
	return r
}
