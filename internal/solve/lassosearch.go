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

// freshReach is a guess at that under a new Hessian.
const freshReach = 300

// A lassoSearch is that under one penalty.
type lassoSearch struct {
	*Lasso
	Options
	pen       penalty.Penalty
	iteration int

	size, budget float64   // The objective's magnitude, and the excess that is allowed.
	least        float64   // The least gain that a step has promised,
	since        int       // and the steps since.
	stalled      bool      // No share of the last step was of use.
	first        []float64 // Where the first step's model led.
	failures     int       // Of the Hessian to give a proof.
}

// Minimize finds the minimum under the given penalty, from a point within its bounds. Its zeros are exact.
func (l *Lasso) Minimize(ctx context.Context, pen penalty.Penalty, options Options) (Result, error) {
	s := &lassoSearch{Lasso: l, Options: options, pen: pen, least: math.Inf(1)}
	for s.MaxIter = cmp.Or(s.MaxIter, 1000); ; {
		s.measure()
		p, err := s.propose(ctx)
		switch {
		case err != nil:
			return Result{}, err
		case p.proven:
			return s.finish(p), nil
		case s.iteration == s.MaxIter:
			return s.finish(p), ErrIterations
		}
		if s.first == nil {
			s.first = p.target
			p = s.anticipate(p)
		}
		if s.since++; p.gain < s.least/2 {
			s.least, s.since = p.gain, 0
		}
		from := s.coef
		switch isWhole, err := s.advance(ctx, p.target); {
		case err == nil:
			if s.iteration, s.stalled = s.iteration+1, false; s.Trace != nil {
				s.Trace(s.iteration, l.value+pen.Value(l.coef))
			}
			if isWhole && p.behind != nil {
				if end, err := s.proveBehind(ctx, from, p); err != nil || end.proven {
					return s.finish(end), err
				}
			}
		case !errors.Is(err, ErrStalled) || s.stalled && p.exact:
			return s.finish(p), err
		default:
			s.stalled = true
		}
	}
}

// anticipate adds the last search's lag to a first step, where that keeps to the face.
func (s *lassoSearch) anticipate(p proposal) proposal {
	if !s.IsEven || s.lag == nil || p.behind != nil {
		return p
	}
	face := s.pen.Face(p.target)
	if size := s.Loss.EtaChange(face.Restrict(s.lag)); size < s.Loss.EtaChange(linalg.Difference(p.target, s.coef))/2 {
		p.target, _ = face.Advance(1, s.lag)
	}
	return p
}

func (s *lassoSearch) measure() {
	s.size = math.Abs(s.value + s.pen.Value(s.coef))
	s.budget = s.Tol*s.size + s.Loss.Rounding()
}

// proveBehind tests the point that a proposal has led to.
func (s *lassoSearch) proveBehind(ctx context.Context, from []float64, p proposal) (end proposal, err error) {
	bound, err := p.behind(ctx, from)
	s.measure()
	gap := bound.Gap(p.gap, s.budget)
	if linalg.IsFinite(gap) {
		s.reach = min(max(0.7*p.gain/(gap-p.gap), 1), freshReach)
	}
	end = proposal{testResult: testResult{norm: bound.Norm}, target: s.coef}
	end.proven = err == nil && !bound.Nonconvex && gap <= s.budget && (p.exact || s.holdsOutside(bound))
	return end, err
}

// holdsOutside reports whether a bound's dual point is sure to keep at zero all that is outside the working set.
func (s *lassoSearch) holdsOutside(bound DualBound) bool {
	return slices.Max(s.work.outside(s.pulls(bound.Norm))) <= 1
}

// hope is the gain below which a step is worth solving for a proof.
func (s *lassoSearch) hope(canLookBehind bool) float64 {
	if canLookBehind && !s.Polish {
		return s.reach * s.budget
	}
	return s.wanted()
}

// finish takes the last step after a proof if it is too short to do harm, since it gains the last digits.
func (s *lassoSearch) finish(p proposal) Result {
	if s.lag = nil; p.proven && s.first != nil {
		s.lag = linalg.Difference(p.target, s.first)
	}
	share := s.pen.Value(s.coef)
	r := Result{Coef: s.coef, Evaluated: s.coef, Objective: s.value + share, Penalty: share, Iterations: s.iteration, DualNorm: p.norm}
	if p.proven && s.Loss.EtaChange(linalg.Difference(p.target, s.coef)) <= harmlessChange {
		r.Coef, r.Objective, r.Penalty = p.target, r.Objective-p.gain, s.pen.Value(p.target)
	}
	return r
}

func (s *lassoSearch) pulls(doubt float64) []float64 {
	return s.pen.Pulls(nil, s.coef, s.grad, s.norms, doubt)
}

// isUrgent reports whether steering is unlikely to get any nearer.
func (s *lassoSearch) isUrgent() bool { return s.stalled || s.since > 4 || s.iteration == s.MaxIter }

// wanted is the gain below which the search may end.
func (s *lassoSearch) wanted() float64 {
	if s.Polish && !s.isUrgent() {
		return min(s.budget, 1e3*polished*s.size)
	}
	return s.budget
}

// advance reports whether it went all the way, at the first try.
func (s *lassoSearch) advance(ctx context.Context, target []float64) (isWhole bool, err error) {
	step, from := linalg.Difference(target, s.coef), s.point
	slope := linalg.Dot(s.grad, step) + s.pen.Change(s.coef, step) // The penalty is convex, so its chord will do.
	if !(slope < 0) {
		return false, ErrStalled
	}
	from.value += s.pen.Value(s.coef)
	var next point
	_, err = backtrack(s.Loss, from, slope, func(share float64) (to point, err error) {
		if isWhole = share == 1; !isWhole {
			target = plus(s.coef, share, step)
		}
		next, err = evaluate(ctx, s.Loss, target)
		to = next
		to.value += s.pen.Value(to.coef)
		return to, err
	})
	if err != nil {
		return false, err
	}
	if w := s.work; w != nil {
		taught := pair{linalg.Pick(linalg.Difference(next.coef, s.coef), w.set), linalg.Pick(linalg.Difference(next.grad, s.grad), w.set)}
		w.lessons = w.lessons.with(taught, w.hessian.Matrix, 1e-14*math.Abs(s.value))
		if s.iteration > 0 {
			w.waste += min(1, s.Loss.EtaChange(linalg.Difference(next.coef, w.madeAt)))
		}
	}
	s.point = next
	return isWhole, nil
}
