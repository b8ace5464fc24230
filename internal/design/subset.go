package design

import (
	"context"
	"sort"

	"github.com/glmx/glmx/internal/backend"
	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/internal/parallel"
)

// Rarity returns, for each row, a rough leverage with a mean of about 1, or nil if all are alike.
// A sample drawn in proportion to it holds every row of a rare flag or level, and the far tails.
func (m *Matrix) Rarity(ctx context.Context) ([]float64, error) {
	if !m.HasRareRows() {
		return nil, nil
	}
	scale, base := make([]float64, m.Columns), 1.0
	for j := range scale {
		if m.isHeavy(j) {
			share := 0.5 / float64(m.Columns)
			scale[j], base = share/m.MeanSquare[j], base-share
		}
	}
	rarity := make([]float64, m.Rows)
	return rarity, m.eachSpan(ctx, func(_ int, s span) {
		own := s.of(rarity)
		for i := range own {
			own[i] = base
		}
		for place, j := range m.DenseColumns {
			if by := scale[j]; by != 0 {
				for i, x := range m.dense(s, place) {
					own[i] += by * x * x
				}
			}
		}
		m.eachEntry(s, func(row, j int, x float64) { rarity[row] += scale[j] * x * x })
	})
}

// Take copies the given rows, which ascend, into a matrix whose blocks have the same shape, so that
// the same compiled graphs serve it. It is not for ragged matrices.
func (m *Matrix) Take(ctx context.Context, rows []int) (*Matrix, error) {
	return m.take(ctx, rows, m.Backend, m.Shape.Rows)
}

// TakeOn copies the given rows, which ascend, to any backend, in the blocks that suit it.
func (m *Matrix) TakeOn(ctx context.Context, rows []int, to *backend.Backend, outputs int) (*Matrix, error) {
	if !m.Shape.Ragged {
		return m.take(ctx, rows, to, BlockRows(to, len(rows), m.Shape.Dense, m.Shape.Width, outputs))
	}
	sparse := make([]SparseRow, len(rows))
	for k, row := range rows {
		sparse[k] = m.sparseRow(row)
	}
	return NewSparse(ctx, to, sparse, nil, m.Columns, outputs, m.Intercept)
}

// BlockOf returns a view that ends with the block of the given row, and has no other block. Rows keep their numbers. It is not to be freed.
func (m *Matrix) BlockOf(row int) *Matrix {
	one, b := *m, m.blockOf(row)
	one.Rows, one.Blocks = b.First+b.Rows, []*Block{b}
	return &one
}

func (m *Matrix) take(ctx context.Context, rows []int, to *backend.Backend, height int) (*Matrix, error) {
	t := *m
	t.Backend, t.Shape = to, m.Shape.On(to, height)
	t.cover(len(rows), nil)
	err := parallel.Each(ctx, parallel.Cores(), len(t.Blocks), func(_, i int) (err error) {
		b := t.Blocks[i]
		own := rows[b.First:][:b.Rows]
		err = t.allocate(i)
		for done := 0; err == nil && done < len(own); {
			from := m.Blocks[own[done]/m.Blocks[0].Rows]
			count := sort.SearchInts(own[done:], from.First+from.Rows)
			m.copyRows(&t, b, done, from, own[done:done+count])
			done += count
		}
		return err
	})
	if err != nil {
		t.Free()
		return nil, err
	}
	return &t, nil
}

func (m *Matrix) copyRows(into *Matrix, to *Block, at int, from *Block, rows []int) {
	own := make([]int32, len(rows))
	for k, row := range rows {
		own[k] = int32(row - from.First)
	}
	lines := linesOf(nil, own)
	for place := range m.DenseColumns {
		linalg.Prefetch(m.column(from, min(place+ahead, len(m.DenseColumns)-1)), lines)
		dst, src := into.column(to, place)[at:], m.column(from, place)
		for k, row := range own {
			dst[k] = src[row]
		}
	}
	for k := 0; m.Shape.Width > 0 && k < len(rows); k++ {
		index, value := m.entries(to, at+k)
		fromIndex, fromValue := m.entries(from, rows[k]-from.First)
		copy(index, fromIndex)
		copy(value, fromValue)
	}
}

// Constant returns the design of a null model: the intercept's column alone, in blocks of the given height.
func Constant(b *backend.Backend, rows, height int) (*Matrix, error) {
	builder := NewBuilder(b, height, 0, true)
	builder.Arrange(1, nil, 0, false)
	return builder.Finish(rows, nil)
}

// ConstantLayout describes what [Constant] returns.
func ConstantLayout(rows int) *Layout {
	x := &Layout{Shape: Shape{Dense: 1}, Columns: 1, Intercept: true, DenseColumns: []int{0}, Shift: []float64{0}}
	x.SetStats(rows, []Stats{{float64(rows), 1}})
	return x
}
