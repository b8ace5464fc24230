package solve

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/glmx/glmx/internal/cost"
	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/internal/penalty"
)

// A Loss is an objective whose Hessian can be had on a few coefficients.
type Loss interface {
	Objective
	// Hessian estimates it on the coefficients in set, which ascend.
	Hessian(ctx context.Context, coef []float64, set []int) (Hessian, error)
	// HessianCost is that of making one, and then of an iteration on it, in products. Making is infinite if there is no room.
	HessianCost(set []int) (making, using float64)
	// ColumnNorms go with [DualBound.Norm]. That of a coefficient that may not move is zero.
	ColumnNorms() []float64
}

// A Recaller is a [Loss] that keeps its rows as they were at its last two evaluations. The dual point of a Newton step is
// much nearer to the optimum than the step's start is, so it can prove the step's end, with no further step.
type Recaller interface {
	// NewtonBoundBehind is as [Hessian.BoundBehind], under the exact Hessian where the step began.
	NewtonBoundBehind(ctx context.Context) (DualBound, error)
}

// A Hessian is an estimate on some coefficients.
type Hessian struct {
	linalg.Matrix
	// Extend, if not nil, takes in more coefficients, and returns their rows.
	Extend func(ctx context.Context, more []int) (linalg.Matrix, error)
	// Bound is that of the dual point that a step gives under this matrix, at any later point. Square is
	// the step's squared length under it. It may stop at the first bound that is enough.
	Bound func(ctx context.Context, coef, step []float64, square float64, enough func(DualBound) bool) (DualBound, error)
	// BoundBehind, if not nil, is that at the last evaluation, of the dual point that the step to it gave at the one before.
	BoundBehind func(ctx context.Context) (DualBound, error)
	// BoundRatio and Cost are as for [Traits].
	BoundRatio, Cost float64
}

// A Lasso minimizes a loss under one penalty after another, each time starting from the last
// minimum with what it has learnt of the Hessian.
//
// It is a proximal Newton method. Its model has a Hessian on a working set where that pays, and otherwise exact products,
// which are also the last resort of a proof. Gradients cover all coefficients, and so does the optimality test.
type Lasso struct {
	Loss   Loss
	IsEven bool    // The next strength is to the last as that was to the one before.
	Life   float64 // About how many strengths a Hessian may serve.

	point // Of the loss alone.
	norms []float64
	work  *workingSet // Nil if there is no Hessian.
	reach float64     // How many budgets a step could gain, of late, and still have its end proved.
	// lag is how far the last search ended from its first step's model. Along a path, that changes slowly.
	lag   []float64
	spent int // The most products that a recent step took.
}

// Start sets the point that the next search starts from, and returns the loss's gradient there.
func (l *Lasso) Start(ctx context.Context, coef []float64) (grad []float64, err error) {
	l.work, l.lag, l.norms, l.reach = nil, nil, l.Loss.ColumnNorms(), freshReach
	if l.point, err = evaluate(ctx, l.Loss, slices.Clone(coef)); err == nil && !l.finite() {
		err = ErrStart
	}
	return l.grad, err
}

// Point returns where the last search ended, and the loss and its gradient there.
func (l *Lasso) Point() (coef, grad []float64, value float64) { return l.coef, l.grad, l.value }

// WorkingSet lists the coefficients that the Hessian covers.
func (l *Lasso) WorkingSet() []int {
	if l.work == nil {
		return nil
	}
	return l.work.set
}

// Renumber is for a loss whose coefficients have become others. Was gives each one's old number, or -1, and begins with the
// working set. The search goes on from a known point.
func (l *Lasso) Renumber(was []int, coef, grad []float64, value float64) {
	renumbered := func(old []float64) []float64 {
		values := make([]float64, len(was))
		for j, from := range was {
			if from >= 0 && old != nil {
				values[j] = old[from]
			}
		}
		return values
	}
	if l.point, l.norms, l.lag = (point{coef, grad, value}), l.Loss.ColumnNorms(), renumbered(l.lag); l.work != nil {
		l.work.madeAt, l.work.set = renumbered(l.work.madeAt), linalg.Indices(len(l.work.set))
	}
}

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

// A proposal is the end of a subproblem.
type proposal struct {
	testResult
	target []float64
	gain   float64
	exact  bool // No estimate had a part in it.

	// behind, if not nil, gives a bound at the target, to which the penalty adds the gap.
	behind func(context.Context) (DualBound, error)
	gap    float64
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
		switch isWhole, err := s.advance(ctx, p.target); {
		case err == nil:
			if s.iteration, s.stalled = s.iteration+1, false; s.Trace != nil {
				s.Trace(s.iteration, l.value+pen.Value(l.coef))
			}
			if isWhole && p.behind != nil {
				if end, err := s.proveBehind(ctx, p); err != nil || end.proven {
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
func (s *lassoSearch) proveBehind(ctx context.Context, p proposal) (end proposal, err error) {
	bound, err := p.behind(ctx)
	s.measure()
	gap := bound.Gap(p.gap, s.budget)
	s.reach = min(max(0.7*p.gain/(gap-p.gap), 1), freshReach)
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

func (s *lassoSearch) propose(ctx context.Context) (p proposal, err error) {
	const mostFailures, crawling = 4, 12
	if err := s.cover(ctx); err != nil {
		return p, err
	}
	if s.work != nil && s.failures < mostFailures && s.since <= crawling {
		if p, err = s.proposeByHessian(ctx); err != nil || p.proven || !s.stalled && s.failures < mostFailures {
			return p, err
		}
	}
	return s.proposeByProducts(ctx)
}

// cover decides whether to have a Hessian, and sees that it is good enough and has the coefficients that should move.
func (s *lassoSearch) cover(ctx context.Context) error {
	pulls, w := s.pulls(0), s.work
	if w != nil && w.waste <= w.hessian.Cost {
		// Most of those that break a weaker penalty's conditions at the old point will not after a step.
		tolerated, count := 0, 0
		if s.iteration == 0 && w.hessian.Extend == nil && w.hessian.Cost >= 2 {
			tolerated = len(w.set) / 4
		}
		for _, pull := range w.outside(slices.Clone(pulls)) {
			if pull > 1 {
				count++
			}
			if math.IsInf(pull, 1) {
				tolerated = 0
			}
		}
		if count <= tolerated {
			return nil
		}
		return s.widen(ctx, pulls, true)
	}
	return s.widen(ctx, pulls, false)
}

// widen takes the cheapest way to cover the coefficients whose pull is above 1: products, a new Hessian, or, if it may, an extension
// of the present one. A Hessian also takes in a margin of others.
func (s *lassoSearch) widen(ctx context.Context, pulls []float64, mayExtend bool) (err error) {
	const leastMargin, leastFlood = 16, 64
	inModel, w := floats.Count(func(c float64) bool { return c != 0 }, s.coef), s.work
	// A flood of them would mostly ebb again, so they come in by stages.
	margin, most := max(leastFlood, inModel/2), max(leastFlood, inModel)
	extends := w != nil && w.hessian.Extend != nil
	if extends {
		margin = max(leastMargin, int(float64(inModel)*min(0.5, 3/s.Life)))
	}
	fresh := Strongest(pulls, 1, margin, most)
	making, using := s.Loss.HessianCost(fresh)
	byProducts, anew := cost.WithProducts(s.Life, s.spent), cost.WithHessian(making, using, s.Life)
	if extends && mayExtend && (len(w.set) < 2*len(fresh) || !(anew < byProducts)) { // Otherwise most of it is idle.
		more := Strongest(w.outside(pulls), 1, margin, most)
		made, _ := s.Loss.HessianCost(w.set)
		if making, using = s.Loss.HessianCost(slices.Concat(w.set, more)); cost.WithHessian(making-made, using, s.Life) < byProducts {
			return w.extend(ctx, more)
		}
	}
	if s.work = nil; w != nil { // The old one goes before a new one takes its memory.
		s.reach = freshReach
	}
	if len(fresh) == 0 || !(anew < byProducts) {
		return nil
	}
	w = &workingSet{set: fresh, madeAt: s.coef}
	if w.hessian, err = s.Loss.Hessian(ctx, s.coef, fresh); err == nil {
		s.work, s.reach = w, freshReach
	}
	return err
}

func (s *lassoSearch) proposeByHessian(ctx context.Context) (p proposal, err error) {
	w := s.work
	start := linalg.Pick(s.coef, w.set)
	q := newSubproblem(w.learnt(), s.pen.On(w.set), start, linalg.Pick(s.grad, w.set), s.size+s.budget)
	if _, err := q.solve(ctx, goal{share: 1e-4}); err != nil {
		return p, err
	}
	p, s.spent = proposal{target: slices.Clone(s.coef), gain: q.gain}, max(s.spent*15/16, math.MaxInt-q.products)
	linalg.Place(p.target, w.set, q.at)
	if s.Rough {
		p.proven = q.gain <= s.budget && s.holdsOutside(DualBound{})
		return p, nil
	}
	isNear := q.gain <= s.wanted() && (s.isUrgent() || w.hessian.BoundRatio*q.gain <= 1.5*s.budget)
	if !isNear && (w.hessian.BoundBehind == nil || q.gain > s.hope(true)) {
		return p, nil
	}
	if q, err = q.under(ctx, w.asMade(), start); err != nil {
		return p, err
	}
	if _, err := q.solve(ctx, goal{hope: 10 * max(s.budget, q.gain), share: 1e-5, strict: true}); err != nil {
		return p, err
	}
	if w.hessian.BoundBehind != nil && !s.Polish && s.failures == 0 {
		p.behind, p.gap = w.hessian.BoundBehind, q.gapAtEnd()
		linalg.Place(p.target, w.set, q.at)
	}
	if !isNear {
		return p, nil
	}
	rest, step := q.gapAtStart(), make([]float64, len(s.coef))
	if s.failures++; !(w.hessian.BoundRatio*q.square()/2+rest <= 1.2*s.budget) {
		return p, nil
	}
	linalg.Place(step, w.set, q.step)
	bound, err := w.hessian.Bound(ctx, s.coef, step, q.square(), func(bound DualBound) bool { return bound.Gap(rest, s.budget) <= s.budget && s.holdsOutside(bound) })
	switch w.waste += bound.Waste; {
	case err != nil:
		return p, err
	case bound.Nonconvex:
		s.failures = math.MaxInt
	case !(bound.Gap(rest, s.budget) <= s.budget):
		w.waste++
	case s.holdsOutside(bound):
		p.proven, p.norm = true, bound.Norm
	default:
		if err := s.widen(ctx, s.pulls(bound.Norm), true); err != nil {
			return p, err
		}
		return s.propose(ctx)
	}
	return p, nil
}

func (s *lassoSearch) proposeByProducts(ctx context.Context) (p proposal, err error) {
	diagonal, err := s.Loss.Diagonal(ctx, s.coef)
	if err != nil {
		return p, err
	}
	share, w := 1e-3, s.work
	precondition := func(_ context.Context, face penalty.Face) (func([]float64), error) { return diagonal.on(face), nil }
	if w != nil {
		share, precondition = 1e-8, w.preconditionAll(s.pen, diagonal)
	}
	q := newSubproblem(byProducts(s.Loss, s.coef, diagonal, precondition), s.pen, s.coef, s.grad, s.size+s.budget)
	if making, _ := s.Loss.HessianCost(Strongest(s.pulls(0), 1, 0, len(s.coef))); w == nil && !s.stalled {
		q.products = int(min(50+4*making+2*float64(s.spent), math.MaxInt32)) // More would have paid for a Hessian.
	}
	allowed := q.products
	if s.Rough || s.wanted() < s.budget {
		_, err = q.solve(ctx, goal{share: share})
		p.proven = s.Rough && q.gain <= s.budget
	}
	if err == nil && !s.Rough && q.gain <= s.wanted() {
		recaller, recalls := s.Loss.(Recaller)
		g := goal{budget: s.budget, hope: max(0.9*s.budget, 0.9*s.hope(recalls && w == nil)), share: share}
		if p.testResult, err = testExactly(ctx, s.Loss, s.coef, q, g); g.hope > s.budget && q.gain < g.hope {
			p.behind, p.gap = recaller.NewtonBoundBehind, q.gapAtEnd()
		}
		p.proven = p.proven || p.decrementOnly && s.stalled && q.gain <= 1e-24*s.size
	}
	if w == nil {
		s.spent = max(s.spent*15/16, allowed-q.products)
	}
	p.target, p.gain, p.exact = q.at, q.gain, true
	return p, err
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
