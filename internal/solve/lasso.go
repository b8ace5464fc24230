package solve

import (
	"context"
	"slices"

	"github.com/glmx/glmx/internal/linalg"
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
	NewtonBoundBehind(ctx context.Context, from []float64) (DualBound, error)
}

// A Hessian is an estimate on some coefficients.
type Hessian struct {
	linalg.Matrix
	// Extend, if not nil, takes in more coefficients, and returns their rows.
	Extend func(ctx context.Context, more []int) (linalg.Matrix, error)
	// Bound is that of the dual point that a step gives under this matrix, at any later point. Square is
	// the step's squared length under it. It may stop at the first bound that is enough.
	Bound func(ctx context.Context, coef, step []float64, square float64, enough func(DualBound) bool) (DualBound, error)
	// BoundBehind, if not nil, is that at the last evaluation, of the dual point that the step to it gave where it began.
	// It proves nothing unless the evaluation before was there.
	BoundBehind func(ctx context.Context, from []float64) (DualBound, error)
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
	spent int // The most iterations that a recent step took.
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
