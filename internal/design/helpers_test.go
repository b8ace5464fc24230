package design_test

import (
	"cmp"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/glmx/glmx/internal/backend"
	"github.com/glmx/glmx/internal/design"
	"github.com/glmx/glmx/internal/linalg"
)

// A form says how a random matrix is stored. Each factor has its levels, and then one dense column.
type form struct {
	rows, height      int
	intercept         bool
	dense             int // Columns before the factors.
	factors           []int
	valued, allSparse bool
}

var forms = map[string]form{
	"one row":           {rows: 1, height: 8, dense: 2},
	"dense":             {rows: 203, height: 40, intercept: true, dense: 5},
	"dense, many spans": {rows: 9001, height: 2056, dense: 9},
	"levels":            {rows: 9001, height: 2056, intercept: true, dense: 3, factors: []int{3, 7}},
	"many levels":       {rows: 301, height: 72, intercept: true, dense: 1, factors: []int{40, 2, 9}},
	"levels by numbers": {rows: 301, height: 72, factors: []int{4, 20}, valued: true},
	"sparse":            {rows: 301, intercept: true, dense: 30, allSparse: true},
	"sparse, long":      {rows: 3001, dense: 12, allSparse: true},
}

// A pair is a matrix, and the same as gonum's.
type pair struct {
	*design.Matrix
	raw, stored *mat.Dense // Before and after the shift.
}

func eachForm(t *testing.T, test func(t *testing.T, p pair, rng *rand.Rand)) {
	for name, f := range forms {
		t.Run(name, func(t *testing.T) {
			rng := rand.New(rand.NewPCG(1, 1))
			test(t, f.build(t, rng), rng)
		})
	}
}

// A source is random rows, ready for a builder.
type source struct {
	raw          *mat.Dense
	denseColumns []int
	index        [][]int32
}

func (f form) draw(rng *rand.Rand) (s source) {
	columns, starts := 0, []int{}
	if f.intercept {
		columns++
	}
	for range f.dense {
		s.denseColumns, columns = append(s.denseColumns, columns), columns+1
	}
	for _, levels := range f.factors {
		starts, s.denseColumns, columns = append(starts, columns), append(s.denseColumns, columns+levels), columns+levels+1
	}
	s.raw, s.index = mat.NewDense(f.rows, columns, nil), make([][]int32, f.rows)
	for i := range f.rows {
		if f.intercept {
			s.raw.Set(i, 0, 1)
		}
		share := rng.Float64() * rng.Float64() // Sparse rows are unequal, and some are empty.
		for _, j := range s.denseColumns {
			if !f.allSparse || rng.Float64() < share {
				s.raw.Set(i, j, float64(j)+rng.NormFloat64())
			}
		}
		for k, levels := range f.factors {
			column := design.NoColumn
			if level := rng.IntN(levels + 1); level < levels {
				column = starts[k] + level
				if s.raw.Set(i, column, 1); f.valued {
					s.raw.Set(i, column, rng.NormFloat64())
				}
			}
			s.index[i] = append(s.index[i], int32(column))
		}
	}
	return s
}

// put stores the dense part of some rows, and returns the statistics of each place.
func (s source) put(b *design.Builder, first, rows int) (stats []design.Stats, err error) {
	run := b.Run(first, rows)
	for place, j := range s.denseColumns {
		values := make([]float64, rows)
		for i := range values {
			values[i] = s.raw.At(first+i, j)
		}
		own, failure := run.Put(place, values, func(int) {})
		stats, err = append(stats, own), cmp.Or(err, failure)
	}
	return stats, err
}

func (s source) fill(first int) design.Fill {
	return func(_, row int, index []int32, value []float64) error {
		copy(index, s.index[first+row])
		for k := range value {
			if index[k] != design.NoColumn {
				value[k] = s.raw.At(first+row, int(index[k]))
			}
		}
		return nil
	}
}

func (s source) shifted(shifts []float64) *mat.Dense {
	var stored mat.Dense
	stored.Apply(func(_, j int, v float64) float64 { return v - shifts[j] }, s.raw)
	return &stored
}

func (f form) build(t *testing.T, rng *rand.Rand) pair {
	t.Helper()
	s, be := f.draw(rng), must(backend.Open(backend.Go))
	_, columns := s.raw.Dims()
	var m *design.Matrix
	if f.allSparse {
		sparse := make([]design.SparseRow, f.rows)
		for i := range sparse {
			for _, j := range s.denseColumns {
				if v := s.raw.At(i, j); v != 0 {
					sparse[i] = design.SparseRow{Index: append(sparse[i].Index, int32(j)), Value: append(sparse[i].Value, v)}
				}
			}
		}
		m = must(design.NewSparse(t.Context(), be, sparse, nil, columns, 1, f.intercept))
	} else {
		b := design.NewBuilder(be, f.height, len(s.denseColumns), f.intercept)
		stats := must(s.put(b, 0, f.rows))
		if b.Arrange(columns, s.denseColumns, len(f.factors), f.valued); f.factors != nil {
			check(t, b.PutIndexed(t.Context(), 0, f.rows, s.fill(0)))
		}
		m = must(b.Finish(f.rows, stats))
	}
	t.Cleanup(m.Free)
	return pair{m, s.raw, s.shifted(m.Shift)}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func normals(rng *rand.Rand, count int) []float64 {
	values := make([]float64, count)
	for i := range values {
		values[i] = rng.NormFloat64()
	}
	return values
}

// someOf returns about half of the numbers below a count, ascending, and the last among them.
func someOf(rng *rand.Rand, count int) (some []int) {
	for i := range count {
		if i == count-1 || rng.IntN(2) == 0 {
			some = append(some, i)
		}
	}
	return some
}

func times(a mat.Matrix, v []float64) []float64 {
	var product mat.VecDense
	product.MulVec(a, mat.NewVecDense(len(v), v))
	return product.RawVector().Data
}

func toGonum(m linalg.Matrix) *mat.Dense {
	dense := mat.NewDense(m.Rows, m.Cols, nil)
	for i := range m.Rows {
		dense.SetRow(i, m.Row(i))
	}
	return dense
}

func randomMatrix(rng *rand.Rand, rows, cols int) linalg.Matrix {
	return linalg.Matrix{Rows: rows, Cols: cols, Stride: cols, Data: normals(rng, rows*cols)}
}

func requireClose(t *testing.T, what string, got, want []float64) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("%s: %d values, want %d", what, len(got), len(want))
	}
	for i := range want {
		if !floats.EqualApprox(got[i:i+1], want[i:i+1], 1e-9) {
			t.Fatalf("%s[%d] = %.12g, want %.12g", what, i, got[i], want[i])
		}
	}
}

func requireSameMatrix(t *testing.T, what string, got linalg.Matrix, want *mat.Dense) {
	t.Helper()
	requireClose(t, what, toGonum(got).RawMatrix().Data, mat.DenseCopyOf(want).RawMatrix().Data)
}
