package solve

import (
	"cmp"
	"context"
	"errors"
	"math"

	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/internal/penalty"
)

// minimizeByOWLQN serves a lasso with too many non-zeros for a Hessian. It is OWL-QN (Andrew and Gao, 2007): L-BFGS on the
// coefficients that may move, with each step kept from changing any sign. Unless it is needed, it gives up
// after the Trial.
func (l *Lasso) minimizeByOWLQN(ctx context.Context, pen penalty.Penalty, options Options, needed bool) (iterations int, r testResult, err error) {
	l.forgetHessian()
	var (
		diagonal *Diagonal
		pairs    history
		stalled  bool
	)
	left := math.MaxInt // Evaluations and products.
	if !needed {
		left = l.Trial
	}
	for ; ; iterations, left = iterations+1, left-1 {
		if iterations%16 == 0 {
			if diagonal, err = l.Loss.Diagonal(ctx, l.coef); err != nil {
				return iterations, r, err
			}
			diagonal = diagonal.under(pen)
		}
		from, held := l.smallestSubgradient(pen)
		step := pairs.direction(from.grad, held, func(x []float64) { diagonal.solveHolding(x, held) }, true)
		r = testResult{}
		if _, budget := l.sizeAndBudget(pen, options); stalled || -owlqnBoundRatio(options)*linalg.Dot(step, from.grad)/2 <= budget {
			if r, err = l.proveExactly(ctx, pen, options, left); err != nil || r.proven {
				return iterations, r, err
			}
			left -= r.products
		}
		before := l.point
		switch {
		case iterations == cmp.Or(options.MaxIter, 10_000) || left <= 0:
			return iterations, r, ErrIterations
		case r.step != nil:
			err = l.advanceExactly(ctx, pen, r.step)
		default:
			err = l.stepWithinOrthant(ctx, pen, from, step)
		}
		if errors.Is(err, ErrStalled) && r.step == nil {
			pairs, stalled = nil, len(pairs) == 0
			continue
		} else if err != nil {
			return iterations, r, err
		}
		moved := pair{linalg.Difference(l.coef, before.coef), linalg.Difference(l.grad, before.grad)}
		pen.AddProduct(moved.y, 1, moved.s)
		pairs.add(l.Loss.Room(), moved)
		if stalled = false; options.Trace != nil {
			options.Trace(iterations+1, l.value+pen.Value(l.coef))
		}
	}
}

// owlqnBoundRatio guesses how far the excess is above OWL-QN's estimate. It only says when to ask for a proof.
func owlqnBoundRatio(options Options) float64 {
	if options.Polish {
		return 1e4
	}
	return 30
}

// smallestSubgradient returns the present point of the penalised objective, and marks the zeros
// that the penalty holds.
func (l *Lasso) smallestSubgradient(pen penalty.Penalty) (at point, held []bool) {
	at, held = point{l.coef, make([]float64, len(l.coef)), l.value + pen.Value(l.coef)}, make([]bool, len(l.coef))
	for j, c := range l.coef {
		at.grad[j] = pen.Subgradient(j, c, l.grad[j])
		held[j] = c == 0 && at.grad[j] == 0
	}
	return at, held
}

func (l *Lasso) stepWithinOrthant(ctx context.Context, pen penalty.Penalty, from point, step []float64) error {
	for j, c := range l.coef {
		if c == 0 && pen.L1[j] > 0 && step[j]*from.grad[j] > 0 {
			step[j] = 0
		}
	}
	var next point
	_, err := backtrack(l.Loss, from, linalg.Dot(step, from.grad), func(share float64) (_ point, err error) {
		next, err = evaluate(ctx, l.Loss, l.projected(pen, share, step))
		// The line search compares gradients, so this one must be on the same orthant as from's.
		return point{next.coef, plus(from.grad, 1, linalg.Difference(next.grad, l.grad)), next.value + pen.Value(next.coef)}, err
	})
	if err == nil {
		l.point = next
	}
	return err
}

// projected takes a share of a step, and stops at zero each coefficient that would change sign.
func (l *Lasso) projected(pen penalty.Penalty, share float64, step []float64) []float64 {
	coef := plus(l.coef, share, step)
	for j, c := range l.coef {
		if pen.L1[j] > 0 && c*coef[j] < 0 {
			coef[j] = 0
		}
	}
	return coef
}
