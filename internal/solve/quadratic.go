package solve

import (
	"context"
	"math"
	"slices"

	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/internal/penalty"
)

// A quadratic is the model of the loss on the working set, with the penalty.
type quadratic struct {
	h       linalg.Matrix
	z, grad []float64 // The point, and the model loss's gradient there.
	penalty.Penalty
}

// minimizeModel returns the minimum of the quadratic model, the fall in the objective that it
// predicts, and the objective's slope towards it. A sweep that gains only negligible is the last, so
// where columns are nearly equal it stops far short. That is for the proof to find.
func (l *Lasso) minimizeModel(ctx context.Context, pen penalty.Penalty, negligible float64) (target []float64, gain, slope float64, err error) {
	q := quadratic{l.learnt, linalg.Pick(l.coef, l.set), linalg.Pick(l.grad, l.set), pen.On(l.set)}
	const rounds = 50
	sweeps := 10 + len(l.set)/16 // About the price of a factorization.
	for since, last, round := 1, 0.0, 0; round < rounds; since++ {
		swept, settled := q.sweep()
		gain += swept
		enough := max(1e-6*gain, negligible)
		if swept <= enough {
			break
		}
		crawls := since > 2 && settled && swept*math.Pow(swept/last, float64(sweeps)) > enough
		if last = swept; crawls || since == sweeps {
			since, round = 0, round+1
			jumped, err := q.jump(ctx)
			if err != nil {
				return nil, 0, 0, err
			}
			gain += jumped
		}
	}
	target = slices.Clone(l.coef)
	for a, j := range l.set {
		from, to := l.coef[j], q.z[a]
		target[j] = to
		slope += (l.grad[j]+q.Ridge[a]*(from+to)/2)*(to-from) + q.L1[a]*(math.Abs(to)-math.Abs(from))
	}
	return target, gain, slope, ctx.Err()
}

// sweep is one round of coordinate descent. It returns the fall in the model, and whether all signs stayed.
func (q *quadratic) sweep() (gain float64, settled bool) {
	settled = true
	for a, from := range q.z {
		own := *q.h.At(a, a)
		curvature, pull := own+q.Ridge[a], own*from-q.grad[a]
		if !(curvature > 0) {
			continue
		}
		if to := q.Prox(a, pull, own); to != from {
			q.z[a] = to
			linalg.Axpy(q.grad, to-from, q.h.Row(a))
			gain += curvature * (to - from) * (to - from) / 2
			if to*from <= 0 {
				settled = false
				gain += q.L1[a]*math.Abs(from) - from*(pull-curvature*to)
			}
		}
	}
	return gain, settled
}

// jump takes Newton steps on the coefficients that are not zero, since coordinate descent alone crawls
// where columns are nearly dependent. A step ends at the first that would change sign. If that is soon,
// the next goes on without it, before a sweep can let it back in to block the way again.
func (q *quadratic) jump(ctx context.Context) (gain float64, err error) {
	const mostSteps, soon = 30, 0.05
	for range mostSteps {
		fall, share, err := q.stepOnSupport(ctx)
		if gain += fall; err != nil || share > soon {
			return gain, err
		}
	}
	return gain, nil
}

// stepOnSupport returns the fall in the model, and the share of the step that it took before a zero.
func (q *quadratic) stepOnSupport(ctx context.Context) (gain, share float64, err error) {
	var support []int
	for a, z := range q.z {
		if z != 0 {
			support = append(support, a)
		}
	}
	h, pull := q.h.Principal(support), make([]float64, len(support))
	for i, a := range support {
		*h.At(i, i) += q.Ridge[a] + 1e-13**h.At(i, i) // So that a flat direction is followed to a zero.
		pull[i] = -q.grad[a] - q.Ridge[a]*q.z[a] - math.Copysign(q.L1[a], q.z[a])
	}
	factor, err := linalg.Factor(ctx, h, 0)
	if err != nil {
		return 0, 0, err
	}
	step := slices.Clone(pull)
	factor.Solve(step)
	change, curvature := make([]float64, len(q.z)), 0.0
	for i, a := range support {
		linalg.Axpy(change, step[i], q.h.Row(a))
	}
	for i, a := range support {
		curvature += step[i] * (change[a] + q.Ridge[a]*step[i])
	}
	fall, share, blocking := linalg.Dot(pull, step), 1.0, -1
	if curvature > fall {
		share = fall / curvature
	}
	for i, a := range support {
		if limit := -q.z[a] / step[i]; q.L1[a] > 0 && limit > 0 && limit < share {
			share, blocking = limit, a
		}
	}
	if !(fall > 0) {
		return 0, 1, nil
	}
	for i, a := range support {
		if q.z[a] += share * step[i]; a == blocking {
			q.z[a] = 0
		}
	}
	linalg.Axpy(q.grad, share, change)
	if gain = share * (fall - share*curvature/2); blocking < 0 {
		share = 1
	}
	return gain, share, nil
}
