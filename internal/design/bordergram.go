package design

import (
	"context"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/internal/parallel"
)

// LastOfGram returns the last so many rows of XᵀWX. That of an indexed column costs only the rows in which it has entries.
func (s *Selection) LastOfGram(ctx context.Context, weights []float64, count int) (linalg.Matrix, error) {
	first, rows := s.Columns-count, linalg.New(count, s.Columns)
	known, _ := slices.BinarySearch(s.DenseColumns, first)
	dense, err := s.denseTimes(ctx, len(s.starts)-known, func(p span, scratch linalg.Matrix) linalg.Matrix {
		weighted := scratch.View(0, 0, scratch.Rows, p.to-p.from)
		for i, start := range s.starts[known:] {
			floats.MulTo(weighted.Row(i), p.Dense.Host[start+p.from:][:weighted.Cols], p.of(weights))
		}
		return weighted
	})
	if err != nil {
		return rows, err
	}
	for i, a := range s.DenseColumns[known:] {
		for k, b := range s.DenseColumns {
			*rows.At(a-first, b) = *dense.At(k, i)
		}
	}
	if len(s.indexed) > 0 {
		err = s.fillIndexedRows(ctx, rows, weights, known)
	}
	rows.View(0, first, count, count).Mirror()
	return rows, err
}

// fillIndexedRows is for the products in which an indexed column has a part. So many dense ones come before the rows.
func (s *Selection) fillIndexedRows(ctx context.Context, rows linalg.Matrix, weights []float64, known int) error {
	first, position := s.Columns-rows.Rows, slices.Repeat([]int32{int32(s.Columns)}, s.matrix.Columns+1)
	for _, a := range s.indexed {
		position[s.Of[a]] = int32(a)
	}
	return parallel.For(ctx, rows.Rows, func(_, i int) {
		if place, isDense := slices.BinarySearch(s.DenseColumns[known:], first+i); isDense {
			s.addDenseRow(rows.Row(i), s.starts[known+place], weights)
			return
		}
		sums := make([]float64, s.Columns+1) // The last takes the columns that are left out.
		for k := range s.lanes {
			l := &s.lanes[k]
			usual, value, others, values := l.column(s.Of[first+i])
			s.addRows(sums, position, l.first, usual, nil, value, weights)
			s.addRows(sums, position, l.first, others, values, 1, weights)
		}
		copy(rows.Row(i), sums)
	})
}

// addDenseRow adds a dense column's products with the indexed ones.
func (s *Selection) addDenseRow(sums []float64, start int, weights []float64) {
	weighted := make([]float64, s.Rows)
	s.matrix.within(0, s.Rows, func(p span) { floats.MulTo(p.of(weighted), p.Dense.Host[start+p.from:][:p.to-p.from], p.of(weights)) })
	for k := range s.lanes {
		for _, a := range s.indexed {
			sums[a] += s.lanes[k].dot(weighted[s.lanes[k].first:], s.Of[a])
		}
	}
}

// addRows adds some rows of X, which ascend from the first, each times its weight, its value and a scale.
func (s *Selection) addRows(sums []float64, position []int32, first int, rows []int32, values []float64, scale float64, weights []float64) {
	b := s.matrix.Blocks[0]
	for k, i := range rows {
		row := first + int(i)
		if row >= b.First+b.Rows {
			b = s.matrix.blockOf(row)
		}
		multiple := scale * valueAt(values, k) * weights[row]
		for d, start := range s.starts {
			sums[s.DenseColumns[d]] += multiple * b.Dense.Host[start+row-b.First]
		}
		index, value := s.matrix.entries(b, row-b.First)
		for e, j := range index {
			sums[position[j]] += multiple * valueAt(value, e)
		}
	}
}
