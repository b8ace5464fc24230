package tally

import (
	"context"
	"math"
	"slices"

	"github.com/glmx/glmx/internal/design"
	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/internal/memory"
	"github.com/glmx/glmx/internal/reduce"
)

// Indicators asks which of some dense columns hold only 0 and 1.
type Indicators struct{ Columns []int }

// Answer implements [Question].
func (q Indicators) Answer(_ context.Context, p *Resident) (reduce.Answer, error) {
	varied := make([]float64, len(q.Columns))
	for k, column := range q.Columns {
		place, _ := slices.BinarySearch(p.X.DenseColumns, column)
		for first, values := range p.X.DenseColumn(place) {
			if !design.IsIndicator(values, p.Weight[first:], p.X.Shift[column]) {
				varied[k] = 1
				break
			}
		}
	}
	return reduce.Sums{Max: varied}, nil
}

// Indicators returns the answer.
func (s *Set) Indicators(ctx context.Context, q Indicators) (found []bool, err error) {
	a, err := s.ask(ctx, q)
	for _, varied := range a.Max {
		found = append(found, varied == 0)
	}
	return found, err
}

// Sketch asks for the sum of each column, under weights that hold a hash of the response.
type Sketch struct{ Unused bool } // Gob needs a field.

// Answer implements [Question].
func (Sketch) Answer(ctx context.Context, p *Resident) (reduce.Answer, error) {
	marked := memory.Vector(len(p.Y))
	if _, err := p.SumRows(ctx, 0, func(_ []float64, first, end int) {
		for i := first; i < end; i++ {
			marked[i] = p.Weight[i] * math.Float64frombits(math.Float64bits(1)|mix(math.Float64bits(p.Y[i]))>>12) // From 1 to 2.
		}
	}); err != nil {
		return nil, err
	}
	sums, err := p.X.TransposeTimes(ctx, marked)
	return reduce.Sums{Sum: sums}, err
}

// Sketch returns the answer as means, and the size of each column, both in the data's own units.
func (s *Set) Sketch(ctx context.Context) (means, sizes []float64, err error) {
	if means, err = s.mean(ctx, Sketch{}); err != nil {
		return nil, nil, err
	}
	for j, shift := range s.X.Shift {
		sizes = append(sizes, math.Sqrt(s.X.MeanSquare[j])+math.Abs(shift))
	}
	linalg.Axpy(means, means[0], s.X.Shift)
	return means, sizes, nil
}

func mix(z uint64) uint64 {
	z *= 0x9e3779b97f4a7c15
	return (z ^ z>>32) * 0xbf58476d1ce4e5b9
}
