package solve

import (
	"cmp"
	"context"
	"errors"
	"math"

	"github.com/glmx/glmx/internal/linalg"
)

// minimizeByOrthant serves a lasso with too many non-zeros for a Hessian. It is L-BFGS on the
// coefficients that may move, with each step kept from changing any sign.
func (l *Lasso) minimizeByOrthant(ctx context.Context, penalty Penalty, options Options) (iterations int, err error) {
	l.set, l.hessian = nil, linalg.Matrix{}
	var (
		diagonal *Diagonal
		pairs    memory
	)
	for ; ; iterations++ {
		if iterations%16 == 0 {
			if diagonal, err = l.Loss.Diagonal(ctx, l.coef); err != nil {
				return iterations, err
			}
			for j, ridge := range penalty.Ridge {
				if diagonal.Variance[j] > 0 {
					diagonal.Variance[j] += ridge
				}
			}
		}
		from, held := l.smallestSubgradient(penalty)
		step := pairs.without(held).direction(from.grad, func(x []float64) { diagonal.Solve(x, held) }, true)
		if -diagonalSlack*linalg.Dot(step, from.grad)/2 <= options.Tol*math.Abs(from.value)+l.Loss.Rounding() {
			return iterations, nil
		} else if iterations == cmp.Or(options.MaxIter, 10_000) {
			return iterations, ErrIterations
		}
		next, err := l.stepWithinOrthant(ctx, penalty, from, step)
		if errors.Is(err, ErrStalled) && len(pairs) > 0 {
			pairs = nil
			continue
		} else if err != nil {
			return iterations, err
		}
		moved := pair{difference(next.coef, l.coef), difference(next.grad, l.grad)}
		for j, ridge := range penalty.Ridge {
			moved.y[j] += ridge * moved.s[j]
		}
		pairs.add(moved)
		if l.point = next; options.Trace != nil {
			options.Trace(iterations+1, l.value+penalty.Value(l.coef))
		}
	}
}

// smallestSubgradient returns the present point of the penalised objective, and marks the zeros
// that the penalty holds.
func (l *Lasso) smallestSubgradient(penalty Penalty) (at point, held []bool) {
	at, held = point{l.coef, make([]float64, len(l.coef)), l.value + penalty.Value(l.coef)}, make([]bool, len(l.coef))
	for j, c := range l.coef {
		switch g := l.grad[j] + penalty.Ridge[j]*c; {
		case c != 0:
			at.grad[j] = g + math.Copysign(penalty.L1[j], c)
		case math.Abs(g) > penalty.L1[j]:
			at.grad[j] = g - math.Copysign(penalty.L1[j], g)
		default:
			held[j] = true
		}
	}
	return at, held
}

func (l *Lasso) stepWithinOrthant(ctx context.Context, penalty Penalty, from point, step []float64) (next point, err error) {
	for j, c := range l.coef {
		if c == 0 && penalty.L1[j] > 0 && step[j]*from.grad[j] > 0 {
			step[j] = 0
		}
	}
	_, err = backtrack(from, linalg.Dot(step, from.grad), l.Loss.Rounding(), func(share float64) (point, error) {
		coef := plus(l.coef, share, step)
		for j, c := range l.coef {
			if penalty.L1[j] > 0 && c*coef[j] < 0 {
				coef[j] = 0
			}
		}
		var err error
		next, err = evaluate(ctx, l.Loss, coef)
		// The line search compares gradients, so this one must be on the same orthant as from's.
		return point{coef, plus(from.grad, 1, difference(next.grad, l.grad)), next.value + penalty.Value(coef)}, err
	})
	return next, err
}
