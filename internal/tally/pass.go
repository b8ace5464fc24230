package tally

import (
	"context"

	"github.com/glmx/glmx/internal/linalg"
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

type slopeSquares struct{ Coef []float64 }

func (q slopeSquares) answer(ctx context.Context, p *Part) (Answer, error) {
	sums, err := p.SlopeSquares(ctx, q.Coef)
	return Answer{Sum: sums}, err
}

// SlopeSquares returns the mean product of the slopes of each two outputs.
func (s *Set) SlopeSquares(ctx context.Context, coef []float64) (linalg.Matrix, error) {
	means, err := s.mean(ctx, slopeSquares{coef})
	return linalg.Matrix{Rows: s.Outputs, Cols: s.Outputs, Stride: s.Outputs, Data: means}, err
}
