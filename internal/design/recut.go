package design

import (
	"context"

	"github.com/glmx/glmx/internal/backend"
	"github.com/glmx/glmx/internal/linalg"
)

// On returns the shape of blocks of some height on some backend. It is not for a ragged one.
func (s Shape) On(b *backend.Backend, height int) Shape {
	if s.Rows = height; s.Width > 0 {
		s.Segments, s.Sorted = height, b.Remote()
	}
	return s
}

// MoveTo moves the rows to another backend, in the blocks that suit it, of at most so many rows.
func (m *Matrix) MoveTo(ctx context.Context, to *backend.Backend, outputs, tallest int) error {
	if !m.Shape.Ragged {
		return m.Recut(to, BlockRows(to, min(m.Rows, tallest), m.Shape.Dense, m.Shape.Width, outputs))
	}
	moved, err := m.TakeOn(ctx, linalg.Indices(m.Rows), to, outputs)
	if err == nil {
		m.Free()
		*m = *moved
	}
	return err
}

// Recut moves the rows of a matrix that is not ragged into blocks of another height or backend. Each old
// block is freed once it has been copied, so that X is never in memory twice.
func (m *Matrix) Recut(on *backend.Backend, height int) error {
	if on == m.Backend && height == m.Shape.Rows {
		return nil
	}
	old := *m
	defer old.Free()
	m.Backend, m.Shape = on, m.Shape.On(on, height)
	m.cover(m.Rows, nil)
	for i, to := range m.Blocks {
		if err := m.allocate(i); err != nil {
			return err
		}
		for done := 0; done < to.Rows; {
			at, row := (to.First+done)/old.Shape.Rows, (to.First+done)%old.Shape.Rows
			from := old.Blocks[at]
			count := min(to.Rows-done, from.Rows-row)
			for place := range m.Shape.Dense {
				copy(m.column(to, place)[done:], old.column(from, place)[row:])
			}
			if to.Index != nil {
				copy(to.Index.Host[done*m.Shape.Width:], from.Index.Host[row*m.Shape.Width:][:count*m.Shape.Width])
			}
			if to.Value != nil {
				copy(to.Value.Host[done*m.Shape.Width:], from.Value.Host[row*m.Shape.Width:][:count*m.Shape.Width])
			}
			if done += count; row+count == from.Rows {
				from.free()
				old.Blocks[at] = nil
			}
		}
	}
	return nil
}
