package design

import (
	"context"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/internal/memory"
	"github.com/glmx/glmx/internal/parallel"
)

// Times returns X·v, on the host.
func (m *Matrix) Times(ctx context.Context, v []float64) ([]float64, error) {
	return m.TimesWhere(ctx, v, nil)
}

// TimesWhere is [Matrix.Times] in the rows whose weight is not zero. Other rows get any value.
func (m *Matrix) TimesWhere(ctx context.Context, v, weights []float64) ([]float64, error) {
	var (
		starts []int
		coef   []float64
	)
	for place, j := range m.DenseColumns {
		if v[j] != 0 {
			starts, coef = append(starts, place*m.Shape.Rows), append(coef, v[j])
		}
	}
	product := memory.Vector(m.Rows)
	return product, m.eachSpan(ctx, func(_ int, whole span) {
		for _, s := range whole.runs(weights) {
			if starts != nil {
				linalg.Combine(s.of(product), s.Dense.Host[s.from:], starts, coef)
			}
			m.addIndexedTimes(product, s, v)
		}
	})
}

func (m *Matrix) addIndexedTimes(product []float64, s span, v []float64) {
	for i := s.from; i < s.to && m.Shape.Width > 0; i++ {
		index, value := m.entries(s.Block, i)
		sum := 0.0
		for k, j := range index {
			if int(j) < m.Columns {
				sum += valueAt(value, k) * v[j]
			}
		}
		product[s.First+i] += sum
	}
}

// runs covers the span's rows that have weight, in whole strips as far as it can.
func (s span) runs(weights []float64) (runs []span) {
	if weights == nil {
		return []span{s}
	}
	for from := s.from; from < s.to; from += linalg.Strip {
		strip := span{s.Block, from, min(from+linalg.Strip, s.to)}
		switch last := len(runs) - 1; {
		case !slices.ContainsFunc(strip.of(weights), func(w float64) bool { return w != 0 }):
		case last >= 0 && runs[last].to == from:
			runs[last].to = strip.to
		default:
			runs = append(runs, strip)
		}
	}
	return runs
}

// sumSpans adds up, in a fixed order, what add puts in a vector of the given length.
func (m *Matrix) sumSpans(ctx context.Context, length int, add func(sum []float64, s span)) ([]float64, error) {
	sums := make([][]float64, parallel.Cores())
	sums[0] = make([]float64, length)
	err := m.eachSpan(ctx, func(worker int, s span) {
		if sums[worker] == nil {
			sums[worker] = make([]float64, length)
		}
		add(sums[worker], s)
	})
	for _, sum := range sums[1:] {
		linalg.Axpy(sums[0], 1, sum)
	}
	return sums[0], err
}

// TransposeTimes returns Xᵀr, on the host.
func (m *Matrix) TransposeTimes(ctx context.Context, r []float64) ([]float64, error) {
	return m.sumSpans(ctx, m.Columns, func(sum []float64, s span) {
		for place, j := range m.DenseColumns {
			sum[j] += linalg.Dot(s.of(r), m.dense(s, place))
		}
		m.eachEntry(s, func(row, j int, value float64) { sum[j] += value * r[row] })
	})
}

// GramTimes returns XᵀWX·v without forming the matrix, and so without its rounding.
func (m *Matrix) GramTimes(ctx context.Context, weights, v []float64) ([]float64, error) {
	product, err := m.Times(ctx, v)
	if err != nil {
		return nil, err
	}
	floats.Mul(product, weights)
	return m.TransposeTimes(ctx, product)
}

// Moments returns Σwx and Σwx² for each column: the first row and the diagonal of XᵀWX.
func (m *Matrix) Moments(ctx context.Context, weights []float64) (sums, squares []float64, err error) {
	// A column's two sums lie together, so that an entry takes one line of cache.
	both, err := m.sumSpans(ctx, 2*m.Columns, func(both []float64, s span) {
		w := s.of(weights)
		for place, j := range m.DenseColumns {
			sum, square := moments(m.dense(s, place), w)
			both[2*j], both[2*j+1] = both[2*j]+sum, both[2*j+1]+square
		}
		for i := 0; i < len(w) && m.Shape.Width > 0; i++ {
			index, value := m.entries(s.Block, s.from+i)
			for k, j := range index {
				if int(j) < m.Columns {
					x, pair := valueAt(value, k), (*[2]float64)(both[2*j:])
					pair[0], pair[1] = pair[0]+w[i]*x, pair[1]+w[i]*x*x
				}
			}
		}
	})
	sums, squares = make([]float64, m.Columns), make([]float64, m.Columns)
	for j := range sums {
		sums[j], squares[j] = both[2*j], both[2*j+1]
	}
	return sums, squares, err
}

// AddMoments adds a block's [Matrix.Moments] under each row of weights to the same row of sums and squares.
func (m *Matrix) AddMoments(sums, squares linalg.Matrix, b *Block, weights linalg.Matrix) {
	const band = 24
	powers, products := linalg.New(2*min(band, len(m.DenseColumns)), b.Rows), linalg.New(weights.Rows, 2*band)
	for first := 0; first < len(m.DenseColumns); first += band {
		columns := m.DenseColumns[first:min(first+band, len(m.DenseColumns))]
		for a := range columns {
			copy(powers.Row(2*a), m.column(b, first+a))
			floats.MulTo(powers.Row(2*a+1), powers.Row(2*a), powers.Row(2*a))
		}
		clear(products.Data)
		linalg.AddProduct(products, 1, weights, powers.View(0, 0, 2*len(columns), b.Rows))
		for k := range weights.Rows {
			for a, j := range columns {
				*sums.At(k, j) += *products.At(k, 2*a)
				*squares.At(k, j) += *products.At(k, 2*a+1)
			}
		}
	}
	for k := range weights.Rows {
		w, sum, square := weights.Row(k), sums.Row(k), squares.Row(k)
		m.eachEntry(span{b, 0, b.Rows}, func(row, j int, x float64) {
			sum[j], square[j] = sum[j]+w[row-b.First]*x, square[j]+w[row-b.First]*x*x
		})
	}
}

// moments keeps two of each sum, so that an addition need not wait for the last.
func moments(x, w []float64) (sum, square float64) {
	var otherSum, otherSquare float64
	w = w[:len(x)]
	for i := 1; i < len(x); i += 2 {
		a, b := w[i-1]*x[i-1], w[i]*x[i]
		sum, square, otherSum, otherSquare = sum+a, square+a*x[i-1], otherSum+b, otherSquare+b*x[i]
	}
	if last := len(x) - 1; last%2 == 0 {
		sum, square = sum+w[last]*x[last], square+w[last]*x[last]*x[last]
	}
	return sum + otherSum, square + otherSquare
}

// SquaredNorms returns ‖xᵢᵀU‖² for each row, which is xᵢᵀAxᵢ for A = U·Uᵀ. U has a row for each column.
func (m *Matrix) SquaredNorms(ctx context.Context, u linalg.Matrix) ([]float64, error) {
	const height = 96
	denseU := linalg.New(u.Cols, len(m.DenseColumns))
	for place, j := range m.DenseColumns {
		for k, v := range u.Row(j) {
			*denseU.At(k, place) = v
		}
	}
	norms := make([]float64, m.Rows)
	return norms, m.eachSpan(ctx, func(_ int, whole span) {
		x, product := linalg.New(height, len(m.DenseColumns)), linalg.New(height, u.Cols)
		for from := whole.from; from < whole.to; from += height {
			s := span{whole.Block, from, min(from+height, whole.to)}
			for place := range m.DenseColumns {
				for i, v := range m.dense(s, place) {
					*x.At(i, place) = v
				}
			}
			clear(product.Data)
			linalg.AddProduct(product, 1, x, denseU)
			m.eachEntry(s, func(row, j int, value float64) { linalg.Axpy(product.Row(row-s.First-from), value, u.Row(j)) })
			for i := range s.of(norms) {
				s.of(norms)[i] = linalg.Dot(product.Row(i), product.Row(i))
			}
		}
	})
}

// AddByGroup adds rᵢxᵢ to the column of dst that is row i's group. Dst has a row for each column of X.
func (m *Matrix) AddByGroup(ctx context.Context, dst linalg.Matrix, r []float64, group []int32) error {
	spans := m.spans()
	return parallel.For(ctx, len(m.DenseColumns)+1, func(_, place int) {
		for _, s := range spans {
			if place == len(m.DenseColumns) {
				m.eachEntry(s, func(row, j int, value float64) { *dst.At(j, int(group[row])) += r[row] * value })
				continue
			}
			sums, first := dst.Row(m.DenseColumns[place]), s.First+s.from
			for i, x := range m.dense(s, place) {
				sums[group[first+i]] += r[first+i] * x
			}
		}
	})
}

// SumRows adds up, on all cores and in a fixed order, what add puts in a vector for each run of rows.
func (m *Matrix) SumRows(ctx context.Context, length int, add func(sum []float64, first, end int)) ([]float64, error) {
	return m.sumSpans(ctx, length, func(sum []float64, s span) { add(sum, s.First+s.from, s.First+s.to) })
}
