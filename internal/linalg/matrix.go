// Package linalg is the dense algebra of Hessians: one product, A·Bᵀ, and the Cholesky factor
// built on it. It stands in for gonum here because that product decides the speed of a wide fit;
// docs/performance.md has the measurement.
package linalg

import (
	"context"

	"github.com/glmx/glmx/internal/parallel"
)

// Matrix is a view of numbers stored by row.
type Matrix struct {
	Rows, Cols, Stride int
	Data               []float64
}

// New returns a matrix of zeros.
func New(rows, cols int) Matrix {
	return Matrix{rows, cols, Stride(cols), make([]float64, rows*Stride(cols))}
}

// Stride is the best distance between rows of the given length.
func Stride(cols int) int {
	if cols > 0 && cols%128 == 0 {
		return cols + 8 // Rows a power of two apart would compete for the same cache sets.
	}
	return cols
}

// Row returns row i, sharing its memory.
func (m Matrix) Row(i int) []float64 { return m.Data[i*m.Stride:][:m.Cols:m.Cols] }

// At returns a pointer to an element.
func (m Matrix) At(i, j int) *float64 { return &m.Data[i*m.Stride+j] }

// View returns the rows × cols part whose corner is at (i, j).
func (m Matrix) View(i, j, rows, cols int) Matrix {
	if rows == 0 || cols == 0 {
		return Matrix{Rows: rows, Cols: cols}
	}
	return Matrix{rows, cols, m.Stride, m.Data[i*m.Stride+j:]}
}

// Clone returns a copy.
func (m Matrix) Clone() Matrix {
	c := New(m.Rows, m.Cols)
	c.Copy(m)
	return c
}

// Add adds a matrix of the same shape.
func (m Matrix) Add(other Matrix) {
	for i := range other.Rows {
		Axpy(m.Row(i), 1, other.Row(i))
	}
}

// Principal returns a copy of the given rows and the same columns.
func (m Matrix) Principal(kept []int) Matrix {
	p := New(len(kept), len(kept))
	for a, i := range kept {
		from, to := m.Row(i), p.Row(a)
		for b, j := range kept {
			to[b] = from[j]
		}
	}
	return p
}

// Grown returns a square matrix of a higher order, whose further entries have no meaning. It uses the same memory if there is room, and else leaves some.
func (m Matrix) Grown(order int) Matrix {
	if order > m.Stride || order*m.Stride > len(m.Data) {
		larger := New(order+order/4+16, order+order/4+16)
		larger.Copy(m)
		m = larger
	}
	m.Rows, m.Cols = order, order
	return m
}

// Copy overwrites the matrix's corner with another.
func (m Matrix) Copy(other Matrix) {
	for i := range other.Rows {
		copy(m.Row(i), other.Row(i))
	}
}

// Bordered grows a symmetric matrix by some rows, which end in their own corner, and the same columns.
func (m Matrix) Bordered(rows Matrix) Matrix {
	b := m.Grown(rows.Cols)
	b.View(m.Rows, 0, rows.Rows, rows.Cols).Copy(rows)
	for i := range m.Rows {
		for k := range rows.Rows {
			*b.At(i, m.Rows+k) = *rows.At(k, i)
		}
	}
	return b
}

// TransposeTimes returns Mᵀv, at the cost of the entries of v that are not zero.
func (m Matrix) TransposeTimes(v []float64) []float64 {
	product, starts, coef := make([]float64, m.Cols), make([]int, 0, len(v)), make([]float64, 0, len(v))
	for i, c := range v {
		if c != 0 {
			starts, coef = append(starts, i*m.Stride), append(coef, c)
		}
	}
	if len(starts) > 0 {
		Combine(product, m.Data, starts, coef)
	}
	return product
}

// Transposed returns a transposed copy.
func (m Matrix) Transposed() Matrix {
	t := New(m.Cols, m.Rows)
	for i := range m.Rows {
		for j, v := range m.Row(i) {
			*t.At(j, i) = v
		}
	}
	return t
}

// Mirror copies the lower triangle onto the upper one.
func (m Matrix) Mirror() {
	const tile = 32
	for i0 := 0; i0 < m.Rows; i0 += tile {
		for j0 := 0; j0 <= i0; j0 += tile {
			for i := i0; i < min(i0+tile, m.Rows); i++ {
				for j := j0; j < min(j0+tile, i); j++ {
					*m.At(j, i) = *m.At(i, j)
				}
			}
		}
	}
}

// Product returns A·Bᵀ, computed on all cores.
func Product(ctx context.Context, a, b Matrix) (Matrix, error) {
	c := New(a.Rows, b.Rows)
	return c, byBand(ctx, a.Rows, func(i, rows int) {
		AddProduct(c.View(i, 0, rows, c.Cols), 1, a.View(i, 0, rows, a.Cols), b)
	})
}

// byBand hands out bands of rows to all cores.
func byBand(ctx context.Context, n int, f func(first, rows int)) error {
	return parallel.For(ctx, (n+band-1)/band, func(_, k int) { f(k*band, min(band, n-k*band)) })
}

// Flat returns the matrix's numbers with no gaps between its rows, in its own memory.
func (m Matrix) Flat() []float64 {
	for i := 1; i < m.Rows && m.Stride != m.Cols; i++ {
		copy(m.Data[i*m.Cols:], m.Row(i))
	}
	return m.Data[:m.Rows*m.Cols]
}

// FromFlat is the reverse of [Matrix.Flat]. It spreads the rows out again if there is room.
func FromFlat(values []float64, rows, cols int) Matrix {
	m := Matrix{Rows: rows, Cols: cols, Stride: Stride(cols), Data: values}
	if cap(values) < rows*m.Stride {
		m.Stride = cols
	}
	m.Data = values[:rows*m.Stride]
	for i := rows - 1; i > 0 && m.Stride != cols; i-- {
		copy(m.Row(i), values[i*cols:][:cols])
	}
	return m
}
