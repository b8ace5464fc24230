package optimum

import (
	"context"
	"errors"
	"math"

	"github.com/glmx/glmx/internal/solve"
)

// ErrNotOverdispersed says that the likelihood keeps rising as theta grows, towards Poisson's.
var ErrNotOverdispersed = errors.New("theta has no finite estimate")

// WithTheta estimates the negative binomial's shape along with the coefficients, by maximizing the
// likelihood in each in turn. The two are orthogonal, so few turns are needed. Refit minimizes the
// problem at its present theta, and is given nil at first.
func (p *Problem) WithTheta(ctx context.Context, refit func(start []float64) (solve.Result, error)) (solve.Result, error) {
	var start []float64
	for iterations, turn := 0, 0; turn < 200; turn++ {
		result, err := refit(start)
		if iterations += result.Iterations; err != nil {
			return result, err
		}
		theta, err := p.bestTheta(ctx, result.Evaluated)
		if err != nil {
			return result, err
		}
		// At a large theta the likelihood is so flat that rounding decides its last digits.
		if change := math.Abs(math.Log(theta / p.Theta())); change < 1e-8*max(1, theta/100) {
			if result.Iterations = iterations; theta >= largestTheta {
				err = ErrNotOverdispersed
			}
			return result, err
		}
		if err := p.SetTheta(ctx, theta); err != nil {
			return result, err
		}
		start = result.Coef
	}
	return solve.Result{}, solve.ErrIterations
}

const largestTheta = 1e8

// bestTheta finds the root of the score in log theta, by the secant method within a bracket.
func (p *Problem) bestTheta(ctx context.Context, coef []float64) (float64, error) {
	low, high := math.Log(1/largestTheta), math.Log(largestTheta)
	at, before, scoreBefore := math.Log(p.Theta()), 0.0, math.NaN()
	for range 200 {
		score, err := p.ThetaScore(ctx, coef, math.Exp(at))
		if err != nil {
			return 0, err
		}
		if score *= math.Exp(2 * at); score > 0 { // Times theta², it has a finite limit.
			low = at
		} else {
			high = at
		}
		next := at - score*(at-before)/(score-scoreBefore)
		if math.IsNaN(scoreBefore) {
			next = at + math.Copysign(0.01, score)
		}
		if !(next >= low && next <= high) {
			next = min(max((low+high)/2, at-2), at+2)
		}
		if math.Abs(next-at) < 1e-10 {
			break
		}
		at, before, scoreBefore = next, at, score
	}
	if at > math.Log(largestTheta)-1e-3 {
		return largestTheta, nil
	}
	return math.Exp(at), nil
}
