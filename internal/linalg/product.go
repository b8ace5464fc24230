package linalg

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/gonum"
	"gonum.org/v1/gonum/floats"
)

const (
	// Depth is the length of row that a product takes at a time: a band of them fits in L2 cache.
	Depth = 256
	band  = 96
)

// Dot returns the inner product of a and the start of b.
func Dot(a, b []float64) float64 { return floats.Dot(a, b[:len(a)]) }

// Difference returns a - b, in new memory.
func Difference(a, b []float64) []float64 { return floats.SubTo(make([]float64, len(a)), a, b) }

// Indices returns the whole numbers from zero up to n.
func Indices(n int) []int {
	indices := make([]int, n)
	for i := range indices {
		indices[i] = i
	}
	return indices
}

// IsFinite is false for NaN too.
func IsFinite(x float64) bool { return math.Abs(x) <= math.MaxFloat64 }

// Pick returns the entries of x at the given indices.
func Pick[T any](x []T, indices []int) []T {
	picked := make([]T, len(indices))
	for a, j := range indices {
		picked[a] = x[j]
	}
	return picked
}

// Place is the reverse of Pick.
func Place(x []float64, indices []int, values []float64) {
	for a, j := range indices {
		x[j] = values[a]
	}
}

// Axpy adds alpha·x to the start of dst.
func Axpy(dst []float64, alpha float64, x []float64) {
	if dst = dst[:len(x)]; !haveTile || len(x) < 2*Strip {
		floats.AddScaled(dst, alpha, x)
		return
	}
	whole := len(x) / Strip * Strip
	axpyStrips(&dst[0], alpha, &x[0], whole)
	for i := whole; i < len(x); i++ {
		dst[i] += alpha * x[i]
	}
}

// Strip is the number of values that the kernels for vectors take at a time.
const Strip = 16

// Combine adds to dst each coefficient times the values of x from its start. It goes
// across many columns at once, so that a short dst still has many reads from memory under way.
func Combine(dst, x []float64, starts []int, coef []float64) {
	done := 0
	if _, _ = x[slices.Max(starts):][:len(dst)], coef[len(starts)-1]; haveTile && len(dst) >= Strip {
		done = len(dst) / Strip * Strip
		across := len(starts)
		if done > 4*Strip { // The processor then prefetches, but follows only a few streams.
			across = 8
		}
		for k := 0; k < len(starts); k += across {
			combineStrips(&dst[0], done, &x[0], &starts[k], &coef[k], min(across, len(starts)-k))
		}
	}
	for k := 0; k < len(starts) && done < len(dst); k++ {
		floats.AddScaled(dst[done:], coef[k], x[starts[k]+done:][:len(dst)-done])
	}
}

// Dots adds to each entry of dst the inner product of v and the values of x from its start. It reads several columns at once.
func Dots(dst, x []float64, starts []int, v []float64) {
	done := 0
	for ; haveTile && done+4 <= len(starts) && len(v) > 0; done += 4 {
		var columns [4]*float64
		for k := range columns {
			columns[k] = &x[starts[done+k]:][:len(v)][0]
		}
		addFourDots((*[4]float64)(dst[done:]), &columns, &v[0], len(v))
	}
	for k := done; k < len(starts); k++ {
		dst[k] += Dot(v, x[starts[k]:])
	}
}

// AddAllDots is [Dots] for each row of vectors, with a row of dst for each start. It reads x once.
func AddAllDots(dst Matrix, x []float64, starts []int, vectors Matrix) {
	for i := 0; i < len(starts); i += 4 {
		if !haveTile {
			for k := i; k < min(i+4, len(starts)); k++ {
				for j := range vectors.Rows {
					*dst.At(k, j) += Dot(vectors.Row(j), x[starts[k]:])
				}
			}
			continue
		}
		var (
			rows [8]*float64
			sums [3][4]float64
		)
		for r := range 4 {
			rows[r] = &x[starts[min(i+r, len(starts)-1)]:][:vectors.Cols][0]
		}
		for j := 0; j < vectors.Rows; j += 3 {
			for s := range 3 {
				rows[4+s] = vectors.At(min(j+s, vectors.Rows-1), 0)
			}
			rows[7] = &x[starts[min(i+4+j/3%4, len(starts)-1)]]
			tile(&sums, &rows, vectors.Cols)
			for r := range min(4, len(starts)-i) {
				out := dst.Row(i + r)[j:]
				for s := range min(3, vectors.Rows-j) {
					out[s] += sums[s][r]
				}
			}
		}
	}
}

// Prefetch says that x will soon be read at the given indices. Scattered reads otherwise wait for one another.
func Prefetch(x []float64, indices []int32) {
	if len(x) > 0 && len(indices) > 0 {
		prefetch(&x[0], &indices[0], len(indices))
	}
}

// AddProduct adds alpha·A·Bᵀ to C, on one core.
func AddProduct(c Matrix, alpha float64, a, b Matrix) {
	if a.Rows == 0 || b.Rows == 0 || a.Cols == 0 {
		return
	}
	if !haveTile {
		addProductPortable(c, alpha, a, b)
		return
	}
	for k := 0; k < a.Cols; k += Depth {
		depth := min(Depth, a.Cols-k)
		for i := 0; i < a.Rows; i += band {
			rows := min(band, a.Rows-i)
			addTiles(c.View(i, 0, rows, c.Cols), alpha, a.View(i, k, rows, depth), b.View(0, k, b.Rows, depth), false)
		}
	}
}

// AddSquare adds alpha·A·Aᵀ to the lower triangle of C, on one core. What it leaves above the
// diagonal has no meaning.
func AddSquare(c Matrix, alpha float64, a Matrix) {
	for i := 0; i < a.Rows; i += band {
		addSquareBand(c, alpha, a, i, min(band, a.Rows-i))
	}
}

func addSquareBand(c Matrix, alpha float64, a Matrix, first, rows int) {
	own, corner := a.View(first, 0, rows, a.Cols), c.View(first, first, rows, rows)
	AddProduct(c.View(first, 0, rows, first), alpha, own, a.View(0, 0, first, a.Cols))
	if !haveTile {
		AddProduct(corner, alpha, own, own)
		return
	}
	for k := 0; k < a.Cols; k += Depth {
		part := own.View(0, k, rows, min(Depth, a.Cols-k))
		addTiles(corner, alpha, part, part, true)
	}
}

func addProductPortable(c Matrix, alpha float64, a, b Matrix) {
	gonum.Implementation{}.Dgemm(blas.NoTrans, blas.Trans, a.Rows, b.Rows, a.Cols,
		alpha, a.Data, a.Stride, b.Data, b.Stride, 1, c.Data, c.Stride)
}

// addTiles covers C with tiles of 4 × 3. A tile at the edge repeats its last row.
func addTiles(c Matrix, alpha float64, a, b Matrix, lower bool) {
	var (
		rows [8]*float64
		sums [3][4]float64
	)
	for j := 0; j < b.Rows; j += 3 {
		for s := range 3 {
			rows[4+s] = b.At(min(j+s, b.Rows-1), 0)
		}
		first := 0
		if lower {
			first = j &^ 3
		}
		for i := first; i < a.Rows; i += 4 {
			for r := range 4 {
				rows[r] = a.At(min(i+r, a.Rows-1), 0)
			}
			rows[7] = b.At(min(j+3+i/4%3, b.Rows-1), 0)
			tile(&sums, &rows, a.Cols)
			if i+4 <= a.Rows && j+3 <= b.Rows {
				for r := range 4 {
					out := (*[3]float64)(c.Data[(i+r)*c.Stride+j:])
					out[0], out[1], out[2] = out[0]+alpha*sums[0][r], out[1]+alpha*sums[1][r], out[2]+alpha*sums[2][r]
				}
				continue
			}
			for r := range min(4, a.Rows-i) {
				out := c.Row(i + r)[j:]
				for s := range min(3, b.Rows-j) {
					out[s] += alpha * sums[s][r]
				}
			}
		}
	}
}
