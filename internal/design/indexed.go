package design

import (
	"context"

	"github.com/glmx/glmx/internal/backend"
	"github.com/glmx/glmx/internal/parallel"
)

// NoColumn marks an entry that a row does not use.
const NoColumn = -1

// A Fill writes the indexed entries of one row. Value is nil unless the entries are valued.
type Fill func(worker, row int, index []int32, value []float64) error

// fillIndexed gives every block its indexed part, and adds those columns to stats.
func (m *Matrix) fillIndexed(ctx context.Context, stats []Stats, fill Fill) error {
	if err := parallel.Each(ctx, parallel.Cores(), len(m.Blocks), func(_, i int) error { return m.allocateIndexed(i) }); err != nil {
		return err
	}
	spans := m.spans()
	err := parallel.Each(ctx, parallel.Cores(), len(spans), func(worker, i int) error {
		s := spans[i]
		for row := s.from; row < s.to; row++ {
			index, value := m.entries(s.Block, row)
			if err := fill(worker, s.First+row, index, value); err != nil {
				return err
			}
			for k, j := range index {
				if j == NoColumn {
					index[k] = int32(m.Columns)
				}
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return m.measureIndexed(ctx, stats)
}

// allocateIndexed leaves zeros, which name column 0: the padding has no weight, or no value.
func (m *Matrix) allocateIndexed(i int) (err error) {
	b, s := m.Blocks[i], m.Shape
	if b.Index, err = backend.NewArray[int32](m.Backend, i, s.Segments, s.Width, 1); err == nil && s.Valued {
		b.Value, err = backend.NewArray[float64](m.Backend, i, s.Segments, s.Width, 1)
	}
	if err == nil && s.Ragged {
		b.Owner, err = backend.NewArray[int32](m.Backend, i, s.Segments, 1)
	}
	return err
}

func (m *Matrix) measureIndexed(ctx context.Context, stats []Stats) error {
	byWorker := make([][]Stats, parallel.Cores())
	err := m.eachSpan(ctx, func(worker int, s span) {
		if byWorker[worker] == nil {
			byWorker[worker] = make([]Stats, m.Columns)
		}
		own := byWorker[worker]
		m.eachEntry(s, func(_, j int, value float64) {
			if own[j].Squares += value * value; value*value > own[j].LargestSquare {
				own[j].LargestSquare = value * value
			}
		})
	})
	for _, own := range byWorker {
		for j, s := range own {
			stats[j].Add(s)
		}
	}
	return err
}
