package columnar

import (
	"context"
	"math"
	"slices"

	"github.com/glmx/glmx/internal/design"
	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/internal/solve"
)

// NewtonBound implements [solve.Objective].
func (l *Loss) NewtonBound(ctx context.Context, coef, step []float64, _ float64) (solve.DualBound, error) {
	if err := l.moveTo(ctx, coef); err != nil {
		return solve.NoBound, err
	}
	return l.boundAhead(ctx, l.curvatures, 1, step)
}

// NewtonBoundBehind implements [solve.Recaller].
func (l *Loss) NewtonBoundBehind(ctx context.Context, from []float64) (solve.DualBound, error) {
	return l.boundBehind(ctx, from, l.before.curvatures, 1)
}

// bound is that of the dual point that a step gives under a Hessian of the given weights. It first tries the
// most that a step of its squared length could cost, which needs no trip through X.
func (l *Loss) bound(ctx context.Context, weights, coef, step []float64, square float64, enough func(solve.DualBound) bool) (solve.DualBound, error) {
	if err := l.moveTo(ctx, coef); err != nil {
		return solve.NoBound, err
	}
	excess, heaviest := 0.0, 0.0 // The largest ratio of a weight to its row's curvature, and the largest weight.
	for i, w := range weights {
		if h := l.curvatures[i]; h < 0 {
			excess = math.Inf(1)
		} else if w > excess*h {
			excess = w / h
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
	return l.boundAhead(ctx, weights, l.rows.Total, step)
}

// boundAhead changes each row's slope by its move under a step, times its weight and a scale.
func (l *Loss) boundAhead(ctx context.Context, weights []float64, scale float64, step []float64) (solve.DualBound, error) {
	costs := make([]dualCost, l.watched.Workers())
	_, err := l.watched.Sweep(ctx, l.runs, step, l.moves, nil, func(run design.Stretch) error {
		changes, own := run.Of(l.moves), run.Of(weights)
		for i := range changes {
			changes[i] *= scale * own[i]
		}
		costs[run.Worker].add(changes, run.Of(l.curvatures))
		return nil
	})
	return l.boundOf(costs), err
}

// boundBehind takes the slopes to those of the dual point that the last step gave where it began.
func (l *Loss) boundBehind(ctx context.Context, from, weights []float64, scale float64) (solve.DualBound, error) {
	if !slices.Equal(l.before.at, from) {
		return solve.NoBound, nil
	}
	costs := make([]dualCost, l.watched.Workers())
	err := l.eachRun(ctx, func(run design.Stretch) {
		for i := run.First; i < run.End; i++ {
			l.moves[i] = l.before.slopes[i] - l.slopes[i] + scale*weights[i]*(l.eta[i]-l.before.eta[i])
		}
		costs[run.Worker].add(run.Of(l.moves), run.Of(l.curvatures))
	})
	return l.boundOf(costs), err
}

// A dualCost compares changes δ in the rows' slopes with their curvatures h.
type dualCost struct {
	quadratic, squares, largest float64 // Σδ²/h, Σδ² and the largest |δ/h|.
	top, lowest                 float64 // Of h.
}

func (c *dualCost) add(changes, curvatures []float64) {
	s := *c
	for i, change := range changes {
		h := curvatures[i]
		if h > s.top {
			s.top = h
		} else if h < s.lowest {
			s.lowest = h
		}
		if change != 0 {
			ratio := change / h
			if s.quadratic, s.squares = s.quadratic+change*ratio, s.squares+change*change; !(math.Abs(ratio) <= s.largest) {
				s.largest = math.Abs(ratio)
			}
		}
	}
	*c = s
}

func (l *Loss) boundOf(costs []dualCost) solve.DualBound {
	var all dualCost
	for _, c := range costs {
		all = dualCost{all.quadratic + c.quadratic, all.squares + c.squares, max(all.largest, c.largest), max(all.top, c.top), min(all.lowest, c.lowest)}
	}
	bound := solve.DualBound{Quadratic: all.quadratic / l.rows.Total, Norm: math.Sqrt(all.squares) / l.rows.Total}
	if bound.Nonconvex = all.lowest < -1e-12*all.top; all.largest > 0 { // Less is rounding, in a tail.
		bound.CurvatureChange = all.largest * l.rows.Likelihood.Steepness / l.rows.Unit
	}
	return bound
}
