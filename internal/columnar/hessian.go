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
	product := l.price(linalg.Indices(l.watched.Columns)).Product()
	return l.price(set).Hessian() / product, cost.MatrixIteration(len(set), product)
}

// Hessian implements [solve.Loss]. It takes all rows.
func (l *Loss) Hessian(ctx context.Context, coef []float64, set []int) (h solve.Hessian, err error) {
	weights, err := l.weights(ctx, memory.Vector(len(l.eta)), coef)
	if err != nil {
		return h, err
	}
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
	h.BoundRatio = 1.1
	h.Cost, _ = l.HessianCost(set)
	h.Bound = func(ctx context.Context, coef, step []float64, square float64, enough func(solve.DualBound) bool) (solve.DualBound, error) {
		return l.bound(ctx, weights, coef, step, square, enough)
	}
	if l.rows.X.Shape.Width > 0 { // Entries meet only in their rows, so a few more columns would cost as much as all.
		return h, nil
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

// NewtonBound implements [solve.Objective].
func (l *Loss) NewtonBound(ctx context.Context, coef, step []float64, _ float64) (solve.DualBound, error) {
	if err := l.moveTo(ctx, coef); err != nil {
		return solve.NoBound, err
	}
	return l.exactBound(ctx, l.curvatures, 1/l.rows.Total, step)
}

// bound is that of the dual point that a step gives under a Hessian of the given weights. It first tries the
// most that a step of its squared length could cost, which needs no trip through X.
func (l *Loss) bound(ctx context.Context, weights, coef, step []float64, square float64, enough func(solve.DualBound) bool) (solve.DualBound, error) {
	if err := l.moveTo(ctx, coef); err != nil {
		return solve.NoBound, err
	}
	excess, heaviest := 0.0, 0.0 // The largest ratio of a weight to its row's curvature, and the largest weight.
	for i, w := range weights {
		if h := l.curvatures[i]; w > excess*h || h < 0 {
			excess = w / max(0, h)
		}
		if w > heaviest {
			heaviest = w
		}
	}
	excess *= l.rows.Total
	atMost := solve.DualBound{
		Quadratic: excess * square, Norm: math.Sqrt(heaviest * square),
		CurvatureChange: excess * l.rows.Likelihood.Steepness * l.watched.EtaChangeBound(step) / l.rows.Unit,
	}
	if linalg.IsFinite(excess) && enough(atMost) {
		return atMost, nil
	}
	return l.exactBound(ctx, weights, 1, step)
}

// exactBound is from each row's change in slope, which is its move times its weight and a scale.
func (l *Loss) exactBound(ctx context.Context, weights []float64, scale float64, step []float64) (bound solve.DualBound, err error) {
	type sums struct{ quadratic, squares, largest, top, lowest float64 }
	lanes := make([]sums, len(l.runs))
	_, err = l.watched.Sweep(ctx, l.runs, step, l.moves, nil, func(run design.Stretch) error {
		s, own, curvatures := lanes[run.Lane], run.Of(weights), run.Of(l.curvatures)
		for i, move := range run.Of(l.moves) {
			h := curvatures[i]
			if h > s.top {
				s.top = h
			} else if h < s.lowest {
				s.lowest = h
			}
			if change := own[i] * move; change != 0 {
				ratio := change / h
				if s.quadratic, s.squares = s.quadratic+change*ratio, s.squares+change*change; !(math.Abs(ratio) <= s.largest) {
					s.largest = math.Abs(ratio)
				}
			}
		}
		lanes[run.Lane] = s
		return nil
	})
	var all sums
	for _, s := range lanes {
		all = sums{all.quadratic + s.quadratic, all.squares + s.squares, max(all.largest, s.largest), max(all.top, s.top), min(all.lowest, s.lowest)}
	}
	total := scale * l.rows.Total
	bound = solve.DualBound{Quadratic: all.quadratic * scale * total, Norm: scale * math.Sqrt(all.squares)}
	if bound.Nonconvex = all.lowest < -1e-12*all.top; all.largest > 0 { // Less is rounding, in a tail.
		bound.CurvatureChange = all.largest * total * l.rows.Likelihood.Steepness / l.rows.Unit
	}
	return bound, err
}
