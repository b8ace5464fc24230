package optimum

import (
	"context"
	"errors"
	"math"

	"gonum.org/v1/gonum/mathext"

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
		eta, err := p.Eta(ctx, result.Evaluated)
		if err != nil {
			return result, err
		}
		mu := eta[0]
		for i := range mu {
			mu[i] = p.Family.Link.Mean(mu[i])
		}
		theta, err := p.bestTheta(ctx, mu)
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
func (p *Problem) bestTheta(ctx context.Context, mu []float64) (float64, error) {
	low, high := math.Log(1/largestTheta), math.Log(largestTheta)
	at, before, scoreBefore := math.Log(p.Theta()), 0.0, math.NaN()
	for range 200 {
		score, err := p.thetaScore(ctx, mu, math.Exp(at))
		if err != nil {
			return 0, err
		}
		if score > 0 {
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

// thetaScore is theta² times the log-likelihood's derivative in theta, which has a finite limit.
// It is written by hand because the log-gamma function is outside the graph.
func (p *Problem) thetaScore(ctx context.Context, mu []float64, theta float64) (score float64, err error) {
	// For a small count, ψ(y+θ) - ψ(θ) is a short sum, with none of the difference's cancellation.
	var harmonic [256]float64
	for y := 1; y < len(harmonic); y++ {
		harmonic[y] = harmonic[y-1] + 1/(theta+float64(y-1))
	}
	score, err = p.X.SumRows(ctx, func(first, end int) (sum float64) {
		for i := first; i < end; i++ {
			if y := p.Y[i]; p.Weight[i] > 0 {
				rise := harmonic[uint8(int(y))]
				if float64(uint8(int(y))) != y {
					rise = mathext.Digamma(y+theta) - mathext.Digamma(theta)
				}
				sum += p.Weight[i] * (rise - math.Log1p(mu[i]/theta) + (mu[i]-y)/(mu[i]+theta))
			}
		}
		return sum
	})
	return score * theta * theta, err
}
