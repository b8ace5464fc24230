package solve

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/glmx/glmx/internal/cost"
	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/internal/penalty"
)

// A proposal is the end of a subproblem.
type proposal struct {
	testResult
	target []float64
	gain   float64
	exact  bool // No estimate had a part in it.

	// behind, if not nil, gives a bound at the target, to which the penalty adds the gap.
	behind func(ctx context.Context, from []float64) (DualBound, error)
	gap    float64
}

// propose steers by the Hessian, if there is one, for as long as that leads somewhere.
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
	if w == nil && !s.stalled {
		making, _ := s.Loss.HessianCost(Strongest(s.pulls(0), 1, 0, len(s.coef)))
		q.products = int(min(50+4*making+2*float64(s.spent), math.MaxInt32)) // More would have paid for a Hessian.
	}
	allowed := q.products
	if s.Rough || s.wanted() < s.budget {
		_, err = q.solve(ctx, goal{share: share})
		p.proven = s.Rough && q.gain <= s.budget
	}
	if err == nil && !s.Rough && (q.gain <= s.wanted() || s.isUrgent()) {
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
