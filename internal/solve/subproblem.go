package solve

import (
	"cmp"
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/internal/penalty"
)

// A subproblem is a quadratic model of the loss, plus the penalty. Its minimum gives a Newton step, and the dual point of a proof.
//
// It is solved by turns. Coefficients that the penalty holds, and should not, are released. Then conjugate gradients
// go across the face on which the penalty is smooth, and whatever meets an edge is held.
type subproblem struct {
	curvature
	pen  penalty.Penalty
	size float64   // Of the objective.
	grad []float64 // The loss's, at the start.

	at, step, slopes []float64 // The point, the way there, and the model's gradient there.
	gain             float64   // The fall in the model.
	products         int       // That are left.

	batch, released, blocks int // The most groups to release at once, how many last were, and the steps that edges have stopped since.
}

// A curvature is the model's Hessian.
type curvature struct {
	times        func(ctx context.Context, v []float64) ([]float64, error)
	matrix       linalg.Matrix // If there is one,
	lessons      lessons       // and what is added to it.
	diagonal     []float64
	precondition preconditioner
}

// A preconditioner returns an estimate of the inverse Hessian, with the penalty's, on the coefficients that a face does not hold.
type preconditioner func(ctx context.Context, face penalty.Face) (func(x []float64), error)

func newSubproblem(c curvature, pen penalty.Penalty, coef, grad []float64, size float64) *subproblem {
	return &subproblem{
		curvature: c, pen: pen, size: max(size, math.SmallestNonzeroFloat64), grad: grad,
		at: slices.Clone(coef), step: make([]float64, len(coef)), slopes: slices.Clone(grad), products: math.MaxInt, batch: len(coef),
	}
}

// A goal says when a subproblem is solved. While its gain is below hope, that is when the residuals leave room for a proof.
// Beyond, it is when only a share of the gain seems to be left.
type goal struct {
	budget      float64 // The excess that a proof allows.
	hope, share float64
	strict      bool // Nothing but rounding may be left of any residual.
}

// allowance is what the residuals may add to the gap. A gain beyond the budget can only be proved at the end of the step.
func (g goal) allowance(gain float64) float64 {
	switch {
	case g.strict:
		return 0
	case g.hope > g.budget:
		return max(0.9*g.budget-gain, g.budget/2)
	}
	return max(0, 0.9*g.budget-gain)
}

// square is stepᵀ·H·step.
func (q *subproblem) square() float64 {
	return max(0, linalg.Dot(q.step, linalg.Difference(q.slopes, q.grad)))
}

func (q *subproblem) residuals() []float64 {
	residuals := make([]float64, len(q.at))
	q.pen.Residuals(residuals, q.at, q.slopes)
	return residuals
}

// gapAtEnd is the penalty's share of the duality gap between the end of the step and the dual point that it gives.
func (q *subproblem) gapAtEnd() float64 {
	gap, settled := q.pen.Gap(q.at, q.residuals(), q.diagonal, q.size)
	if !settled {
		return math.Inf(1)
	}
	return gap
}

// gapAtStart is the same for its start.
func (q *subproblem) gapAtStart() float64 { return q.gapAtEnd() + max(0, q.gain-q.square()/2) }

// meets reports whether the residuals add no more to the gap than a goal allows, but for those of exempt coefficients, and whether those are settled.
func (q *subproblem) meets(g goal) (allowed, settled bool) {
	gap, settled := q.pen.Gap(q.at, q.residuals(), q.diagonal, q.size)
	return gap <= g.allowance(q.gain), settled
}

// solve goes on until the goal is met, and reports whether it was.
func (q *subproblem) solve(ctx context.Context, g goal) (met bool, err error) {
	const mostIdle = 3
	// A step on the present face settles many that would be released, and each would change the factor twice.
	crossed, blocked, polishings := false, q.matrix.Rows > 0, 0
	for round, idle := 0, 0; round < 50+10*q.matrix.Rows && q.products > 0 && idle < mostIdle; round++ {
		before, face := q.gain, q.pen.Face(q.at)
		if q.gain < g.hope {
			switch allowed, settled := q.meets(g); {
			case allowed && settled:
				return true, nil
			case allowed && polishings < 2 && q.hasFewExempt(face):
				polishings++
				if err := q.settleExempt(ctx, face); err != nil {
					return false, err
				}
				continue
			}
		}
		if !blocked { // Those that have just been stopped would come back to block the way again.
			worthwhile := g.share * q.gain
			if q.gain < g.hope {
				worthwhile = 0
			}
			released, err := q.release(ctx, face, worthwhile)
			if err != nil || crossed && !released && q.gain >= g.hope {
				return true, err
			}
			face = q.pen.Face(q.at)
		}
		alone := polishings < 2 && q.hasFewExempt(face)
		if crossed, blocked, err = q.cross(ctx, face, g, alone); err != nil {
			return false, err
		}
		if idle++; q.gain > before || blocked {
			idle = 0
		}
		if q.gain > 4*q.size { // The model has a direction that is flat, or curves down.
			break
		}
	}
	allowed, settled := q.meets(g)
	return allowed && settled, ctx.Err()
}

func (q *subproblem) multiply(ctx context.Context, v []float64) ([]float64, error) {
	q.products--
	product, err := q.times(ctx, v)
	q.lessons.addTimes(product, v)
	return product, err
}

// release moves the held coefficients that should move, and reports whether that gains more than is worthwhile.
func (q *subproblem) release(ctx context.Context, face penalty.Face, worthwhile float64) (some bool, err error) {
	move, gains := make([]float64, len(q.at)), make([]float64, len(q.at))
	entry := func(i, j int) float64 {
		if i != j {
			return 0
		}
		return q.diagonal[j]
	}
	for group := range q.pen.Each() {
		gains[group[0]] = face.Release(move, group, q.slopes, entry)
	}
	if gain := floats.Sum(gains); gain > 0 && q.matrix.Rows > 0 {
		q.releaseInTurn(face, gains)
		return gain > worthwhile, nil
	} else if !(gain > worthwhile) {
		return false, nil
	}
	change, err := q.multiply(ctx, move)
	if err != nil {
		return false, err
	}
	square := linalg.Dot(move, change)
	share := min(1, -linalg.Dot(q.residuals(), move)/max(0, square+q.pen.Square(move)))
	_, err = q.search(ctx, face, share, move, change)
	return true, err
}

// releaseInTurn takes the groups by what they would gain alone, so that of many like columns only a few come in. If most of
// the last batch was stopped again, as when the columns outnumber the rows, it takes fewer.
func (q *subproblem) releaseInTurn(face penalty.Face, gains []float64) {
	if q.released > 0 && 2*q.blocks > q.released {
		q.batch = max(1, q.released/2)
	} else {
		q.batch = min(2*q.batch, len(gains))
	}
	var firsts []int
	for j, gain := range gains {
		if gain > 0 {
			firsts = append(firsts, j)
		}
	}
	slices.SortStableFunc(firsts, func(a, b int) int { return cmp.Compare(gains[b], gains[a]) })
	move, entry := make([]float64, len(gains)), func(i, j int) float64 { return *q.matrix.At(i, j) }
	q.blocks, q.released = 0, 0
	for _, first := range firsts {
		if group := q.pen.GroupOf(first); q.released < q.batch && face.Release(move, group, q.slopes, entry) > 0 {
			for _, j := range group {
				linalg.Axpy(q.slopes, move[j], q.matrix.Row(j))
			}
			q.released++
		}
	}
	q.lessons.addTimes(q.slopes, move)
	to, _ := face.Advance(1+1e-15, move) // So that a bound is met exactly.
	q.commit(to, move, nil)
}

// commit moves to a point. The change in the slopes is nil if they already have it.
func (q *subproblem) commit(to, move, change []float64) {
	linalg.Axpy(q.step, 1, move)
	linalg.Axpy(q.slopes, 1, change)
	q.at = to
	q.regain()
}

// regain works out the gain afresh, since a sum of many would drift.
func (q *subproblem) regain() {
	back := make([]float64, len(q.step))
	linalg.Axpy(back, -1, q.step)
	q.gain = q.pen.Change(q.at, back) - (linalg.Dot(q.step, q.grad)+linalg.Dot(q.step, q.slopes))/2
}

// search takes as much of a share of a step as lowers the model, given the change that the whole would make in the slopes. It
// first tries to go on past the edge of the face, which can stop many coefficients at once. If that spoils the step, as it does when
// one of two nearly equal columns stops, it goes as far as the edge. It returns the share that it took.
func (q *subproblem) search(ctx context.Context, face penalty.Face, share float64, step, change []float64) (taken float64, err error) {
	const triesPast, mostTries = 3, 30
	reach, floor := face.Reach(step), 0.0
	if reach < share {
		floor = -reach * (linalg.Dot(q.residuals(), step) + reach*(linalg.Dot(step, change)+q.pen.Square(step))/2)
	}
	if reach < share && q.blocks > 1 && q.matrix.Rows > 0 { // Going past has just failed twice.
		share = reach
	}
	for try := range mostTries {
		to, move := face.Advance(share, step)
		own := plus(make([]float64, len(step)), share, change)
		if share > reach || share == reach && q.pen.Groups != nil {
			correction, err := q.multiply(ctx, plus(move, -share, step))
			if err != nil {
				return 0, err
			}
			linalg.Axpy(own, 1, correction)
		}
		// Short of the edge and with no groups the model is a parabola, whose fall rounding may hide.
		penaltyChange := q.pen.Change(q.at, move)
		gain := -penaltyChange - linalg.Dot(move, q.slopes) - linalg.Dot(move, own)/2
		blur := 1e-15 * math.Abs(penaltyChange)
		if share <= reach && (q.pen.Groups == nil || gain >= -blur) || gain > 0 && gain >= floor {
			if q.commit(to, move, own); share == reach {
				q.blocks++
			}
			return share, nil
		}
		if share > reach && (share/3 < reach || try+1 >= triesPast) {
			share = reach
		} else {
			share /= 3
		}
	}
	return 0, nil
}

// under returns the subproblem with another Hessian, at the same point unless the start is better.
func (q *subproblem) under(ctx context.Context, c curvature, start []float64) (*subproblem, error) {
	other := newSubproblem(c, q.pen, start, q.grad, q.size)
	change, err := other.multiply(ctx, q.step)
	if err != nil {
		return nil, err
	}
	if other.commit(slices.Clone(q.at), q.step, change); other.gain < 0 {
		return newSubproblem(c, q.pen, start, q.grad, q.size), nil
	}
	return other, nil
}
