package tally

import (
	"context"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/internal/objective"
)

type pass struct{ Coef []float64 }

func (q pass) answer(ctx context.Context, p *Part) (Answer, error) {
	sums, err := p.Pass(ctx, q.Coef)
	return Answer{Sum: sums}, err
}

// Eval returns the objective at coef, and overwrites grad.
func (s *Set) Eval(ctx context.Context, grad, coef []float64) (float64, error) {
	answer, err := s.ask(ctx, pass{coef})
	if err != nil {
		return 0, err
	}
	for j, sum := range answer.Sum[1:] {
		grad[j] = sum / s.Total
	}
	return (answer.Sum[0] - s.saturated) / s.Total, nil
}

// Value returns the objective at coef.
func (s *Set) Value(ctx context.Context, coef []float64) (float64, error) {
	return s.Eval(ctx, make([]float64, len(coef)), coef)
}

// ValueOn returns the objective of another set in memory on the same design, from this one's eta.
func (s *Set) ValueOn(ctx context.Context, other *Set, coef []float64) (float64, error) {
	loss, err := s.Resident.LossOn(ctx, other.Resident.Objective, coef)
	return (loss - other.saturated) / other.Total, err
}

type slopeSquares struct {
	Coef    []float64
	Outputs int
}

func (q slopeSquares) answer(ctx context.Context, p *Part) (Answer, error) {
	sums, err := p.SlopeSquares(ctx, q.Coef)
	return Answer{Sum: sums}, err
}

// SlopeSquares returns the mean product of the slopes of each two outputs.
func (s *Set) SlopeSquares(ctx context.Context, coef []float64) (linalg.Matrix, error) {
	means, err := s.mean(ctx, slopeSquares{coef, s.Outputs})
	return linalg.Matrix{Rows: s.Outputs, Cols: s.Outputs, Stride: s.Outputs, Data: means}, err
}

type deviance struct{ Coef []float64 }

func (q deviance) answer(ctx context.Context, p *Part) (Answer, error) {
	losses, err := p.ByRow(ctx, q.Coef, objective.Loss, 0)
	if err != nil {
		return Answer{}, err
	}
	return Answer{Sum: []float64{2 * floats.Sum(losses[0])}}, nil
}

// Deviance returns that at coef, where the objective is known. With counts in the billions the
// objective is the small difference of large sums, and the rows are asked again.
func (s *Set) Deviance(ctx context.Context, coef []float64, value float64) (float64, error) {
	if s.rounding <= 1e-11*math.Abs(value) {
		return 2 * s.Total * value, nil
	}
	return s.sum(ctx, deviance{coef})
}
