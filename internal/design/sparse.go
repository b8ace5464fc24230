package design

import (
	"context"

	"github.com/glmx/glmx/internal/backend"
	"github.com/glmx/glmx/internal/parallel"
)

// A SparseRow is the entries of a row that are not zero.
type SparseRow struct {
	Index []int32
	Value []float64
}

// NewSparse builds a matrix from sparse rows. ColumnOf maps an index to its column; nil means that they are columns.
//
// Each row is cut into segments of one width, so that all blocks have one shape while memory
// follows the number of non-zeros, however unequal the rows.
func NewSparse(ctx context.Context, be *backend.Backend, all []SparseRow, columnOf []int32, columns, outputs int, intercept bool) (*Matrix, error) {
	rows, entries, segments := len(all), 0, 0
	for _, row := range all {
		entries += len(row.Index)
	}
	shape := Shape{Dense: 1, Columns: columns, Width: min(8, 1+entries/rows/2), Valued: true, Ragged: true, Sorted: be.Remote()}
	segmentsOf := func(i int) int { return (len(all[i].Index) + shape.Width - 1) / shape.Width }
	for i := range all {
		segments, shape.Longest = segments+segmentsOf(i), max(shape.Longest, segmentsOf(i))
	}
	// Every block returns a whole gradient, so it should hold many more entries than that.
	blocks := 1 + entries/max(1<<18, 8*columns)
	if be.Remote() { // Blocks of short rows may have twice the mean number of them.
		numbers := deviceNumbers(1, 0, outputs)*2*rows + deviceNumbers(0, segments*shape.Width, outputs)
		blocks = 1 + 8*numbers/int(be.BlockBytes())
	} else if blocks > 1 {
		blocks = (blocks + be.Workers - 1) / be.Workers * be.Workers
	}
	m := &Matrix{Backend: be, Layout: Layout{Rows: rows, Columns: columns, Intercept: intercept, Shift: make([]float64, columns)}}
	mostRows, mostSegments := 2*rows/blocks+1, segments/blocks+1
	for first := 0; first < rows; {
		b := &Block{First: first, start: []int32{0}}
		for used := 0; first < rows && b.Rows < mostRows && used < mostSegments; first++ {
			used += segmentsOf(first)
			b.Rows, b.start = b.Rows+1, append(b.start, int32(used))
		}
		shape.Rows, shape.Segments = max(shape.Rows, b.Rows), max(shape.Segments, int(b.start[b.Rows]), 1)
		m.Blocks = append(m.Blocks, b)
	}
	m.Shape, m.Indexed = shape, float64(len(m.Blocks)*shape.Segments*shape.Width)/float64(rows)
	stats := make([]Stats, columns)
	if intercept {
		m.DenseColumns, stats[0] = []int{0}, Stats{float64(rows), 1}
	}
	err := parallel.Each(ctx, parallel.Cores(), len(m.Blocks), func(_, i int) error { return m.fillSparse(i, all, columnOf) })
	if err == nil {
		err = m.measureIndexed(ctx, stats)
	}
	if m.SetStats(rows, stats); err != nil {
		m.Free()
		return nil, err
	}
	return m, nil
}

func (m *Matrix) fillSparse(i int, all []SparseRow, columnOf []int32) error {
	b := m.Blocks[i]
	if err := m.allocate(i); err != nil {
		return err
	}
	for k := range b.Index.Host {
		b.Index.Host[k] = int32(m.Columns)
	}
	for segment := range b.Owner.Host {
		b.Owner.Host[segment] = int32(m.Shape.Rows - 1) // The graph is told that owners ascend.
	}
	for r := range b.Rows {
		for segment := b.start[r]; segment < b.start[r+1]; segment++ {
			b.Owner.Host[segment] = int32(r)
		}
		index, value := m.entries(b, r)
		copy(value, all[b.First+r].Value)
		for k, j := range all[b.First+r].Index {
			if index[k] = j; columnOf != nil {
				index[k] = columnOf[j]
			}
		}
	}
	return nil
}

// sparseRow returns a row of a ragged matrix as a view of it, without its padding.
func (m *Matrix) sparseRow(row int) SparseRow {
	b := m.blockOf(row)
	index, value := m.entries(b, row-b.First)
	for len(index) > 0 && int(index[len(index)-1]) == m.Columns {
		index = index[:len(index)-1]
	}
	return SparseRow{index, value[:len(index)]}
}
