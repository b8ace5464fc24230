package columnar

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/glmx/glmx/internal/cost"
	"github.com/glmx/glmx/internal/design"
	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/internal/memory"
	"github.com/glmx/glmx/internal/solve"
)

// HessianTimes implements [solve.Objective].
func (l *Loss) HessianTimes(ctx context.Context, coef, v []float64) ([]float64, error) {
	if err := l.moveTo(ctx, coef); err != nil {
		return nil, err
	}
	product, err := l.watched.Sweep(ctx, l.runs, v, l.moves, l.moves, func(run design.Stretch) error {
		floats.Mul(run.Of(l.moves), run.Of(l.curvatures))
		return nil
	})
	floats.Scale(1/l.rows.Total, product)
	l.rows.Meter.Passes.Add(1)
	return product, err
}

// weights overwrites dst with the size of each row's curvature at coef, over the total weight.
func (l *Loss) weights(ctx context.Context, dst, coef []float64) ([]float64, error) {
	err := l.moveTo(ctx, coef)
	share := 1 / l.rows.Total
	for i, h := range l.curvatures {
		dst[i] = math.Abs(h) * share
	}
	return dst, err
}

// Diagonal implements [solve.Objective].
func (l *Loss) Diagonal(ctx context.Context, coef []float64) (*solve.Diagonal, error) {
	weights, err := l.weights(ctx, l.moves, coef)
	if err != nil {
		return nil, err
	}
	means, squares, err := l.watched.Moments(ctx, weights)
	if err != nil {
		return nil, err
	}
	return solve.NewDiagonal([]solve.Run{{To: len(coef), Intercept: l.watched.Intercept}}, means, squares), nil
}

func (l *Loss) price(set []int) cost.Columns {
	dense, entries := l.watched.Count(set)
	x := l.rows.X
	return cost.Columns{Rows: cost.Rows{Count: float64(x.Rows), Indexed: x.Indexed}, Dense: float64(dense), Indexed: float64(len(set) - dense), Entries: float64(entries)}
}

// HessianCost implements [solve.Loss].
func (l *Loss) HessianCost(set []int) (making, using float64) {
	if len(set) > cost.LargestWorkingSetIn(l.Room()) {
		return math.Inf(1), 0
	}
	product := l.price(linalg.Indices(l.watched.Columns)).Product() * cost.Crowding(len(set), l.watched.Rows)
	return l.price(set).Hessian() / product, cost.MatrixIteration(len(set), product)
}

// Hessian implements [solve.Loss].
func (l *Loss) Hessian(ctx context.Context, coef []float64, set []int) (h solve.Hessian, err error) {
	weights, err := l.weights(ctx, memory.Vector(len(l.eta)), coef)
	if err != nil {
		return h, err
	}
	h.BoundRatio = 1.1
	columns := linalg.Pick(l.watched.Of, set)
	ascending := slices.Sorted(slices.Values(columns))
	if h.Matrix, err = l.rows.X.Gram(ctx, weights, ascending); err != nil {
		return h, err
	}
	if !slices.Equal(columns, ascending) {
		places := make([]int, len(columns))
		for a, j := range columns {
			places[a], _ = slices.BinarySearch(ascending, j)
		}
		h.Matrix = h.Principal(places)
	}
	h.Cost = l.price(set).Hessian() / l.price(linalg.Indices(l.watched.Columns)).Product()
	h.Bound = func(ctx context.Context, coef, step []float64, square float64, enough func(solve.DualBound) bool) (solve.DualBound, error) {
		return l.bound(ctx, weights, coef, step, square, enough)
	}
	h.BoundBehind = func(ctx context.Context, from []float64) (solve.DualBound, error) {
		return l.boundBehind(ctx, from, weights, l.rows.Total)
	}
	h.Extend = func(ctx context.Context, more []int) (linalg.Matrix, error) {
		columns = append(columns, linalg.Pick(l.watched.Of, more)...)
		selection, err := l.rows.X.Select(ctx, columns)
		if err != nil {
			return linalg.Matrix{}, err
		}
		return selection.LastOfGram(ctx, weights, len(more))
	}
	return h, nil
}
