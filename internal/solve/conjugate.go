package solve

import (
	"context"
	"math"
	"slices"

	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/internal/penalty"
)

// A descent is preconditioned conjugate gradients on the coefficients of a face.
type descent struct {
	step, change []float64 // The change is that in the loss's slopes.
	residuals    []float64
	iterations   int
	gain, last   float64 // In all, and in the last iteration.
	left         float64 // What the preconditioner guesses is still to gain.
}

// descend runs until done says so. It solves for the residuals plus an aim, which may be nil.
func (q *subproblem) descend(ctx context.Context, face penalty.Face, aim []float64, inverse func([]float64), done func(*descent) bool) (d *descent, err error) {
	n := len(q.at)
	d = &descent{step: make([]float64, n), change: make([]float64, n), residuals: q.residuals()}
	linalg.Axpy(d.residuals, 1, aim)
	direction, scaled, before := make([]float64, n), make([]float64, n), math.Inf(1)
	for ; d.iterations < min(100+10*n, 10_000) && q.products > 0; d.iterations++ {
		copy(scaled, face.Restrict(d.residuals))
		inverse(scaled)
		pull := linalg.Dot(d.residuals, scaled)
		if d.left = pull / 2; !(pull > 0) || done(d) {
			return d, nil
		}
		for j := range direction {
			direction[j] = pull/before*direction[j] - scaled[j]
		}
		change, err := q.multiply(ctx, direction)
		if err != nil {
			return nil, err
		}
		product := slices.Clone(change)
		face.AddCurvatureTimes(product, direction)
		// A model that falls by more than the objective has found a direction that is flat, or curves down.
		curvature, most := linalg.Dot(direction, product), 8*q.size
		length, flat := pull/curvature, !(pull*pull < 2*most*curvature)
		if flat {
			length = most / pull
		}
		linalg.Axpy(d.step, length, direction)
		linalg.Axpy(d.change, length, change)
		linalg.Axpy(d.residuals, length, product)
		if d.last, before = length*pull/2, pull; flat {
			break
		}
		d.gain += d.last
	}
	return d, nil
}

// cross takes a Newton step on a face. It reports whether that met the goal there, and whether an edge soon blocked it.
// With exemptLater, the coefficients that have no penalty need not be settled yet.
func (q *subproblem) cross(ctx context.Context, face penalty.Face, g goal, exemptLater bool) (crossed, blocked bool, err error) {
	const soon, patience = 0.05, 25
	inverse, err := q.precondition(ctx, face)
	if err != nil {
		return false, false, err
	}
	first, outside, aim := 0.0, 0, face.Inwards(q.diagonal, g.allowance(q.gain)/2)
	gapPerRoot := 0.0 // The gap is dear to work out, and falls at least as the root of what is left.
	d, err := q.descend(ctx, face, aim, inverse, func(d *descent) bool {
		if gain := q.gain + d.gain; gain >= g.hope {
			crossed = d.left <= g.share*gain && d.last <= math.Sqrt(g.share)*gain || d.left <= g.share*g.share*gain
		} else if allowance := 0.9 * g.allowance(gain); gapPerRoot*math.Sqrt(d.left) <= 3*allowance || allowance == 0 || d.iterations%8 == 0 {
			gap, settled := q.pen.Gap(q.at, linalg.Difference(d.residuals, aim), q.diagonal, q.size)
			crossed, gapPerRoot = gap <= allowance && (settled || exemptLater), gap/math.Sqrt(d.left)
		}
		if first = max(first, d.left); crossed || d.iterations == 0 {
			return crossed
		}
		if q.pen.Groups != nil && d.left <= max(1e-8, min(1e-2, d.gain/q.size))*first { // A group's norm is no parabola.
			return true
		}
		if outside > 0 || face.Reach(d.step) < 1 { // More digits would be those of a face that it has left.
			outside++
			return outside > patience || float64(d.iterations)*d.last <= d.gain/4 || d.left <= 1e-4*first
		}
		return false
	})
	if err != nil || d.last == 0 {
		return crossed, false, err
	}
	reach := face.Reach(d.step)
	share, err := q.search(ctx, face, 1, d.step, d.change)
	isParabola := q.pen.Groups == nil || d.gain <= math.Sqrt(g.share)*q.gain
	return crossed && reach > 1 && share == 1 && isParabola, share == reach && share < soon || q.matrix.Rows > 0 && share > 0 && reach <= 1, err
}

// hasFewExempt reports whether the coefficients that have no penalty are few beside the others on a face. Their
// equations must be solved to rounding, which is then far quicker on them alone. With a matrix all are solved so anyway.
func (q *subproblem) hasFewExempt(face penalty.Face) bool {
	if q.matrix.Rows > 0 {
		return false
	}
	balance := 0
	for j, held := range face.Held {
		if held || q.diagonal[j] == 0 {
			continue
		}
		if balance++; q.pen.Exempts(j) {
			balance -= 2
		}
	}
	return balance > 0
}

func (q *subproblem) settleExempt(ctx context.Context, face penalty.Face) error {
	face.Held = slices.Clone(face.Held)
	for j := range face.Held {
		face.Held[j] = face.Held[j] || !q.pen.Exempts(j)
	}
	byDiagonal := func(x []float64) {
		for j, entry := range q.diagonal {
			if x[j] /= entry; !(entry > 0) {
				x[j] = 0
			}
		}
	}
	d, err := q.descend(ctx, face, nil, byDiagonal, func(d *descent) bool {
		_, settled := q.pen.Gap(q.at, d.residuals, q.diagonal, q.size)
		return settled
	})
	if err == nil {
		_, err = q.search(ctx, face, 1, d.step, d.change)
	}
	return err
}
