package tally

import (
	"context"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/glmx/glmx/internal/likelihood"
	"github.com/glmx/glmx/internal/objective"
	"github.com/glmx/glmx/internal/reduce"
)

// Pearson asks for the sums behind a dispersion.
type Pearson struct{ Coef []float64 }

// PearsonSums are over the rows: of the slope squared over the curvature, which is Pearson's
// statistic; of the slope squared over the weight; and of the curvature.
type PearsonSums struct{ Statistic, Squares, Curvature float64 }

// slopesAndCurvatures returns each row's first derivative and expected second, in the first predictor.
func (p *Resident) slopesAndCurvatures(ctx context.Context, coef []float64) (slopes, curvatures []float64, err error) {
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

// Answer implements [Question].
func (q Pearson) Answer(ctx context.Context, p *Resident) (reduce.Answer, error) {
	slopes, curvatures, err := p.slopesAndCurvatures(ctx, q.Coef)
	var pearson, squares, curvature float64
	for i, s := range slopes {
		if s != 0 {
			pearson, squares = pearson+s*s/curvatures[i], squares+s*s/p.Weight[i]
		}
		curvature += curvatures[i]
	}
	return reduce.Sums{Sum: []float64{pearson, squares, curvature}}, err
}

// Pearson returns the answer.
func (s *Set) Pearson(ctx context.Context, q Pearson) (PearsonSums, error) {
	a, err := s.ask(ctx, q)
	if err != nil {
		return PearsonSums{}, err
	}
	return PearsonSums{a.Sum[0], a.Sum[1], a.Sum[2]}, nil
}

// LogDensity asks for the log-likelihood of the saturated model at a dispersion. Given coefficients, it
// rounds the responses as the density says, and asks for the log-likelihood there.
type LogDensity struct {
	Dispersion float64
	Coef       []float64
}

// LogDensity returns the answer.
func (s *Set) LogDensity(ctx context.Context, q LogDensity) (float64, error) { return s.sum(ctx, q) }

func (s *Set) sum(ctx context.Context, q Question) (float64, error) {
	a, err := s.ask(ctx, q)
	if err != nil {
		return 0, err
	}
	return a.Sum[0], nil
}

// Answer implements [Question].
func (q LogDensity) Answer(ctx context.Context, p *Resident) (reduce.Answer, error) {
	density, y := p.Likelihood.Density, p.Y
	if q.Coef != nil {
		y = slices.Clone(y)
	}
	sum, err := p.SumRows(ctx, 1, func(sum []float64, first, end int) {
		own := 0.0
		for i := first; i < end; i++ {
			row := likelihood.Row{Y: y[i], Weight: p.Weight[i], Freq: p.frequency(i)}
			if row.Weight == 0 {
				continue
			} else if p.Labels.Trials != nil {
				row.Trials = p.Labels.Trials[i]
			}
			if q.Coef != nil {
				row.Y = density.Round(row)
				y[i] = row.Y
			}
			own += density.Saturated(row, q.Dispersion)
		}
		sum[0] += own
	})
	if err != nil || q.Coef == nil {
		return reduce.Sums{Sum: sum}, err
	}
	rounded, err := p.relabelled(ctx, y, p.Weight)
	if err != nil {
		return nil, err
	}
	defer rounded.Free()
	losses, err := p.LossesOn(ctx, rounded.Objective, q.Coef)
	return reduce.Sums{Sum: []float64{sum[0] - floats.Sum(losses)/q.Dispersion}}, err
}
