package design

import (
	"context"

	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/internal/parallel"
)

// A Selection is some columns of a matrix, in any order. Its products, on the host, cost only their entries.
type Selection struct {
	Layout       // As if they were all.
	Of     []int // Each one's column in the matrix.

	matrix  *Matrix
	lanes   []lane
	starts  []int // Of the dense ones in a block.
	indexed []int // The others.
}

// Select returns the given columns. The first call copies the indexed part.
func (m *Matrix) Select(ctx context.Context, columns []int) (*Selection, error) {
	c, err := m.columnwise(ctx)
	if err != nil {
		return nil, err
	}
	s := &Selection{Of: columns, matrix: m, lanes: c.lanes, Layout: Layout{
		Shape: m.Shape, Rows: m.Rows, Columns: len(columns), Intercept: m.Intercept && len(columns) > 0 && columns[0] == 0,
		Extent: linalg.Pick(m.Extent, columns), MeanSquare: linalg.Pick(m.MeanSquare, columns),
	}}
	dense := min(len(columns), len(m.DenseColumns))
	s.DenseColumns, s.starts = make([]int, 0, dense), make([]int, 0, dense)
	for a, j := range columns {
		if place := int(c.place[j]); place == NoColumn {
			s.indexed = append(s.indexed, a)
		} else {
			s.DenseColumns, s.starts = append(s.DenseColumns, a), append(s.starts, place*m.Shape.Rows)
		}
	}
	return s, nil
}

// Count counts, among the given ones of its columns, the dense ones, and the entries of the others.
func (s *Selection) Count(some []int) (dense, entries int) {
	for _, a := range some {
		j := s.Of[a]
		if s.matrix.byColumn.place[j] != NoColumn {
			dense++
			continue
		}
		for k := range s.lanes {
			usual, _, others, _ := s.lanes[k].column(j)
			entries += len(usual) + len(others)
		}
	}
	return dense, entries
}

// A Stretch is a run of the rows in one lane, which one core takes.
type Stretch struct{ Worker, Index, First, End int }

// Of returns the run's part of a vector that has a value for every row.
func (r Stretch) Of(vector []float64) []float64 { return vector[r.First:r.End] }

// Workers is how many lanes are taken at once.
func (s *Selection) Workers() int { return min(parallel.Cores(), len(s.lanes)) }

// Stretches cuts each lane into equal runs of up to so many rows.
func (s *Selection) Stretches(height int) [][]Stretch {
	runs, index := make([][]Stretch, len(s.lanes)), 0
	for k, l := range s.lanes {
		rows := l.end - l.first
		for i, count := 0, (rows+height-1)/height; i < count; i, index = i+1, index+1 {
			runs[k] = append(runs[k], Stretch{k % s.Workers(), index, l.first + i*rows/count, l.first + (i+1)*rows/count})
		}
	}
	return runs
}

// Sweep overwrites eta with X·v, has between turn each run of that into the same run of r, and returns Xᵀr. The run's dense
// columns are then still in cache. R may be eta itself, or nil for no product.
func (s *Selection) Sweep(ctx context.Context, runs [][]Stretch, v, eta, r []float64, between func(Stretch) error) ([]float64, error) {
	var (
		starts []int
		coef   []float64
	)
	for k, a := range s.DenseColumns {
		if v[a] != 0 {
			starts, coef = append(starts, s.starts[k]), append(coef, v[a])
		}
	}
	return s.sum(ctx, s.Columns, func(sum []float64, k int, l *lane) error {
		clear(eta[l.first:l.end])
		for _, a := range s.indexed {
			if v[a] != 0 {
				l.addColumn(eta[l.first:l.end], v[a], s.Of[a])
			}
		}
		dense := make([]float64, len(s.starts))
		for _, run := range runs[k] {
			if starts != nil {
				s.matrix.within(run.First, run.End, func(p span) { linalg.Combine(p.of(eta), p.Dense.Host[p.from:], starts, coef) })
			}
			if err := between(run); err != nil {
				return err
			} else if r != nil {
				s.matrix.within(run.First, run.End, func(p span) { linalg.Dots(dense, p.Dense.Host[p.from:], s.starts, p.of(r)) })
			}
		}
		for k, a := range s.DenseColumns {
			sum[a] += dense[k]
		}
		for k := 0; r != nil && k < len(s.indexed); k++ {
			sum[s.indexed[k]] += l.dot(r[l.first:l.end], s.Of[s.indexed[k]])
		}
		return nil
	})
}

// sum adds up, in a fixed order, what each lane adds to a vector of the given length.
func (s *Selection) sum(ctx context.Context, length int, fill func(sum []float64, k int, l *lane) error) ([]float64, error) {
	sums := make([][]float64, s.Workers())
	err := parallel.Each(ctx, len(sums), len(s.lanes), func(worker, k int) error {
		if sums[worker] == nil {
			sums[worker] = make([]float64, length)
		}
		return fill(sums[worker], k, &s.lanes[k])
	})
	for k := 1; err == nil && k < len(sums); k++ {
		linalg.Axpy(sums[0], 1, sums[k])
	}
	return sums[0], err
}

// Moments is as [Matrix.Moments].
func (s *Selection) Moments(ctx context.Context, weights []float64) (sums, squares []float64, err error) {
	both, err := s.sum(ctx, 2*s.Columns, func(both []float64, _ int, l *lane) error {
		s.matrix.within(l.first, l.end, func(p span) {
			for k, a := range s.DenseColumns {
				sum, square := moments(p.Dense.Host[s.starts[k]+p.from:][:p.to-p.from], p.of(weights))
				both[a], both[s.Columns+a] = both[a]+sum, both[s.Columns+a]+square
			}
		})
		for _, a := range s.indexed {
			sum, square := l.moments(weights[l.first:l.end], s.Of[a])
			both[a], both[s.Columns+a] = both[a]+sum, both[s.Columns+a]+square
		}
		return nil
	})
	if err != nil {
		return nil, nil, err
	}
	return both[:s.Columns], both[s.Columns:], nil
}

// TransposeTimesAll returns Xᵀr for each row r of vectors, as the columns of the result, in one trip through X.
func (s *Selection) TransposeTimesAll(ctx context.Context, vectors linalg.Matrix) (linalg.Matrix, error) {
	dense, err := s.denseTimes(ctx, vectors.Rows, func(p span, _ linalg.Matrix) linalg.Matrix {
		return vectors.View(0, p.First+p.from, vectors.Rows, p.to-p.from)
	})
	if err != nil || s.indexed == nil {
		return dense, err
	}
	product := linalg.New(s.Columns, vectors.Rows)
	for k, a := range s.DenseColumns {
		copy(product.Row(a), dense.Row(k))
	}
	const share = 256 // Columns that a core takes at a time.
	return product, parallel.For(ctx, (len(s.indexed)+share-1)/share, func(_, part int) {
		for k := range s.lanes {
			for i, l := 0, &s.lanes[k]; i < vectors.Rows; i++ {
				for _, a := range s.indexed[part*share : min((part+1)*share, len(s.indexed))] {
					*product.At(a, i) += l.dot(vectors.Row(i)[l.first:l.end], s.Of[a])
				}
			}
		}
	})
}

// denseTimes returns the products of the dense columns with so many vectors, which come a few rows at a time. Cores share out
// the rows if those are many, and otherwise the columns.
func (s *Selection) denseTimes(ctx context.Context, count int, vectors func(p span, scratch linalg.Matrix) linalg.Matrix) (linalg.Matrix, error) {
	const height = 512
	sums := make([]linalg.Matrix, s.Workers())
	for k := range sums {
		sums[k] = linalg.New(len(s.starts), count)
	}
	bands := max(1, min(parallel.Cores()/len(sums), len(s.starts)/64))
	err := parallel.For(ctx, bands*len(sums), func(_, task int) {
		part, band, scratch := task/bands, task%bands, linalg.New(count, height)
		first, end := band*len(s.starts)/bands, (band+1)*len(s.starts)/bands
		s.matrix.within(part*s.Rows/len(sums), (part+1)*s.Rows/len(sums), func(whole span) {
			for from := whole.from; from < whole.to && first < end && count > 0; from += height {
				p := span{whole.Block, from, min(from+height, whole.to)}
				linalg.AddAllDots(sums[part].View(first, 0, end-first, count), p.Dense.Host[from:], s.starts[first:end], vectors(p, scratch))
			}
		})
	})
	for _, sum := range sums[1:] {
		sums[0].Add(sum)
	}
	return sums[0], err
}
