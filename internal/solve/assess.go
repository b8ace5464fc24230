package solve

import (
	"context"
	"math"

	"github.com/glmx/glmx/internal/linalg"
)

// An assessment is what the estimate of the Newton step says about the present point.
type assessment struct {
	excess, etaChange       float64 // The excess includes the BoundRatio.
	near, settled, polished bool
	idle                    bool // The excess has stopped falling.
	noise                   bool // It has done so where all is rounding. A far outlier can still keep the change in eta large.
	runaway                 bool
}

// assess returns the best estimate of the Newton step, and its assessment.
func (s *search) assess(ctx context.Context) (step []float64, v assessment, err error) {
	history, quality := s.history, s.traits.Quality
	if s.Method.IsFirstOrder() && quality != Simplified {
		history = nil
	}
	step = history.direction(s.grad, s.factor.Solve, quality >= SmallSample)
	estimate, size := -linalg.Dot(step, s.grad)/2, math.Abs(s.value)
	if v.excess, v.etaChange = s.traits.BoundRatio*estimate, s.problem.EtaChange(step); s.traits.Doubtful && !s.Rough {
		if v.etaChange, err = s.problem.ExactEtaChange(ctx, step); err != nil {
			return nil, v, err
		}
	}
	if s.isDiagonal() && s.diagonal.Ridge != nil {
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
	if s.Method.IsFirstOrder() || quality == Simplified {
		patience = 50 + float64(s.iteration)/4
	}
	nothing := v.etaChange <= etaRounding(s.problem, s.coef)
	v.idle = s.since > patience
	v.noise = v.idle && estimate <= 1e-24*size
	v.near = s.looseness*v.excess <= s.budget() || nothing
	v.settled = !s.Settle || !s.traits.Singular && (v.etaChange <= SettledChange || v.noise)
	v.polished = estimate <= polished*size && v.etaChange <= polishedChange || nothing || v.idle
	v.runaway = s.Settle && v.etaChange >= runawayChange && estimate <= 1e-3*math.Abs(s.first) && (s.age == 0 || s.iteration%4 == 0) && s.iteration > 2
	return step, v, nil
}
