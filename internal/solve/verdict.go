package solve

import (
	"context"
	"math"

	"github.com/glmx/glmx/internal/linalg"
)

// A verdict is what the estimate of the Newton step says about the present point.
type verdict struct {
	excess, reach           float64 // The excess includes the Slack.
	near, settled, polished bool
	idle                    bool // The excess has stopped falling.
	noise                   bool // It has done so where all is rounding. A far outlier can still keep the reach large.
	runaway                 bool
}

// judge returns the best estimate of the Newton step, and its verdict.
func (s *search) judge(ctx context.Context) (step []float64, v verdict, err error) {
	memory, quality := s.memory, s.curvature.Quality
	if s.firstOrder() && quality != Simplified {
		memory = nil
	}
	step = memory.direction(s.grad, nil, s.curvature.Solve, quality >= SmallSample)
	estimate, size := -linalg.Dot(step, s.grad)/2, math.Abs(s.value)
	if v.excess, v.reach = s.curvature.Slack*estimate, s.problem.Reach(step); s.curvature.Doubtful && !s.Rough {
		if v.reach, err = s.problem.ExactReach(ctx, step); err != nil {
			return nil, v, err
		}
	}
	if s.curvature.Price == nil && s.diagonal != nil && s.diagonal.Ridge != nil {
		if bound := 1.2 * s.diagonal.excessBound(s.grad); bound < v.excess {
			v.excess = bound
		}
	}
	if s.Rough {
		v.excess = estimate
	}
	if s.since++; estimate < s.least/2 {
		s.least, s.since = estimate, 0
	}
	patience := 4.0
	if s.firstOrder() || quality == Simplified {
		patience = 50 + float64(s.iteration)/4
	}
	nothing := v.reach <= etaRounding(s.problem, s.coef)
	v.idle = s.since > patience
	v.noise = v.idle && estimate <= 1e-24*size
	v.near = s.looseness*v.excess <= s.budget() || nothing
	v.settled = !s.Settle || !s.curvature.Singular && (v.reach <= reachSettled || v.noise)
	v.polished = estimate <= polished*size && v.reach <= reachPolished || nothing || v.idle
	v.runaway = s.Settle && v.reach >= reachRunaway && estimate <= 1e-3*math.Abs(s.first) && (s.age == 0 || s.iteration%4 == 0) && s.iteration > 2
	return step, v, nil
}
