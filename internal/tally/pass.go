package tally

import (
	"context"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/internal/objective"
	"github.com/glmx/glmx/internal/reduce"
)

type pass struct{ Coef []float64 }

func (q pass) Answer(ctx context.Context, p *Resident) (reduce.Answer, error) {
	sums, err := p.Pass(ctx, q.Coef)
	return reduce.Sums{Sum: sums}, err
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

type slopeSquares struct {
	Coef    []float64
	Outputs int
}

func (q slopeSquares) Answer(ctx context.Context, p *Resident) (reduce.Answer, error) {
	sums, err := p.SlopeSquares(ctx, q.Coef)
	return reduce.Sums{Sum: sums}, err
}

// SlopeSquares returns the mean product of the slopes of each two outputs.
func (s *Set) SlopeSquares(ctx context.Context, coef []float64) (linalg.Matrix, error) {
	means, err := s.mean(ctx, slopeSquares{coef, s.Params.Outputs})
	return linalg.Matrix{Rows: s.Params.Outputs, Cols: s.Params.Outputs, Stride: s.Params.Outputs, Data: means}, err
}

type deviance struct{ Coef []float64 }

func (q deviance) Answer(ctx context.Context, p *Resident) (reduce.Answer, error) {
	losses, err := p.ByRow(ctx, q.Coef, objective.Loss, 0)
	if err != nil {
		return nil, err
	}
	return reduce.Sums{Sum: []float64{2 * floats.Sum(losses[0])}}, nil
}

// Deviance returns that at coef, where the objective is known. With counts in the billions the
// objective is the small difference of large sums, and the rows are asked again.
func (s *Set) Deviance(ctx context.Context, coef []float64, value float64) (float64, error) {
	if s.rounding <= 1e-11*math.Abs(value) {
		return 2 * s.Total * value, nil
	}
	return s.sum(ctx, deviance{coef})
}
