package tally

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mathext"

	"github.com/glmx/glmx/internal/objective"
)

// Pearson asks for the sums behind a dispersion.
type Pearson struct{ Coef []float64 }

// PearsonSums are over the rows: of the slope squared over the curvature, which is Pearson's
// statistic; of the slope squared over the weight; and of the curvature.
type PearsonSums struct{ Statistic, Squares, Curvature float64 }

// SlopesAndCurvatures returns each row's first derivative and expected second, for one output.
func (p *Part) SlopesAndCurvatures(ctx context.Context, coef []float64) (slopes, curvatures []float64, err error) {
	first, err := p.ByRow(ctx, coef, objective.Slope, 0)
	if err != nil {
		return nil, nil, err
	}
	second, err := p.ByRow(ctx, coef, objective.Expected, 0)
	if err != nil {
		return nil, nil, err
	}
	return first[0], second[0], nil
}

func (q Pearson) answer(ctx context.Context, p *Part) (Answer, error) {
	slopes, curvatures, err := p.SlopesAndCurvatures(ctx, q.Coef)
	var pearson, squares, curvature float64
	for i, s := range slopes {
		if s != 0 {
			pearson, squares = pearson+s*s/curvatures[i], squares+s*s/p.Weight[i]
		}
		curvature += curvatures[i]
	}
	return Answer{Sum: []float64{pearson, squares, curvature}}, err
}

// Pearson returns the answer.
func (s *Set) Pearson(ctx context.Context, q Pearson) (PearsonSums, error) {
	a, err := s.ask(ctx, q)
	if err != nil {
		return PearsonSums{}, err
	}
	return PearsonSums{a.Sum[0], a.Sum[1], a.Sum[2]}, nil
}

// Likelihood asks for the log-likelihood of the saturated model at a dispersion or, given
// coefficients, for that of a binomial model.
type Likelihood struct {
	Dispersion float64
	Coef       []float64
}

// Likelihood returns the answer.
func (s *Set) Likelihood(ctx context.Context, q Likelihood) (float64, error) { return s.sum(ctx, q) }

func (s *Set) sum(ctx context.Context, q Question) (float64, error) {
	a, err := s.ask(ctx, q)
	if err != nil {
		return 0, err
	}
	return a.Sum[0], nil
}

func (q Likelihood) answer(ctx context.Context, p *Part) (Answer, error) {
	if q.Coef != nil {
		return q.binomial(ctx, p)
	}
	return p.sumRows(ctx, func(i int) float64 {
		times := p.Frequency(i)
		return times * p.Family.LogDensity(p.Y[i], p.Weight[i]/times, q.Dispersion, p.Theta)
	})
}

// binomial takes a row's weight as its trials when there are none. Like R, it rounds the successes
// of whole trials, since a proportion is saved with few digits. Other weights just multiply.
func (q Likelihood) binomial(ctx context.Context, p *Part) (Answer, error) {
	y := make([]float64, len(p.Y))
	a, err := p.sumRows(ctx, func(i int) float64 {
		given := p.Weight[i] / p.Frequency(i)
		if p.Trials != nil {
			given = p.Trials[i]
		}
		y[i] = p.Y[i]
		if trials := math.Round(given); math.Abs(given-trials) <= 1e-12*given {
			y[i] = math.RoundToEven(trials*y[i]) / trials
		}
		return p.Weight[i] / given * p.Family.LogDensity(y[i], given, 1, 0)
	})
	if err != nil {
		return a, err
	}
	whole, err := p.With(ctx, y, p.Weight)
	if err != nil {
		return a, err
	}
	defer whole.Free()
	losses, err := p.LossesOn(ctx, whole, q.Coef)
	a.Sum[0] -= floats.Sum(losses)
	return a, err
}

type thetaScore struct {
	Coef  []float64
	Theta float64
}

// ThetaScore is the derivative of the negative binomial's log-likelihood in theta. It is written by
// hand because the log-gamma function is outside the graph.
func (s *Set) ThetaScore(ctx context.Context, coef []float64, theta float64) (float64, error) {
	return s.sum(ctx, thetaScore{coef, theta})
}

func (q thetaScore) answer(ctx context.Context, p *Part) (Answer, error) {
	if !slices.Equal(p.means.at, q.Coef) {
		eta, err := p.Eta(ctx, q.Coef)
		if err != nil {
			return Answer{}, err
		}
		for i := range eta[0] {
			eta[0][i] = p.Family.Link.Mean(eta[0][i])
		}
		p.means.at, p.means.values = slices.Clone(q.Coef), eta[0]
	}
	// For a small count, ψ(y+θ) - ψ(θ) is a short sum, with none of the difference's cancellation.
	var harmonic [256]float64
	for y := 1; y < len(harmonic); y++ {
		harmonic[y] = harmonic[y-1] + 1/(q.Theta+float64(y-1))
	}
	return p.sumRows(ctx, func(i int) float64 {
		y, mu := p.Y[i], p.means.values[i]
		rise := harmonic[uint8(int(y))]
		if float64(uint8(int(y))) != y {
			rise = mathext.Digamma(y+q.Theta) - mathext.Digamma(q.Theta)
		}
		return p.Weight[i] * (rise - math.Log1p(mu/q.Theta) + (mu-y)/(mu+q.Theta))
	})
}
