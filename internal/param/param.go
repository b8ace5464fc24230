// Package param says where each coefficient lies in the vector that solvers see, and what it multiplies.
package param

import (
	"iter"
	"slices"

	"github.com/glmx/glmx/internal/design"
	"github.com/glmx/glmx/internal/likelihood"
	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/model/term"
)

// A Map lays out a coefficient for each column of X under each predictor that has columns, and then the scalars.
// A predictor leaves a term out by holding that block at zero.
type Map struct {
	X          *design.Layout
	Predictors []likelihood.Predictor
	Outputs    int // The predictors that have columns.
}

// NoColumn is the column of a scalar, which multiplies a one in every row.
const NoColumn = -1

// New returns the map of a likelihood's coefficients on a design.
func New(x *design.Layout, l *likelihood.Likelihood) Map { return Map{x, l.Predictors, l.Outputs()} }

// Alone returns a map that only places coefficients, and keeps no rows in memory.
func (m Map) Alone() Map {
	m.X = &design.Layout{Columns: m.X.Columns, Intercept: m.X.Intercept}
	return m
}

// Size is the number of coefficients.
func (m Map) Size() int { return m.First(len(m.Predictors)) }

// First is the index of a predictor's first coefficient.
func (m Map) First(predictor int) int {
	return min(predictor, m.Outputs)*m.X.Columns + max(0, predictor-m.Outputs)
}

// Index is that of a column's coefficient under a predictor.
func (m Map) Index(predictor, column int) int { return m.First(predictor) + column }

// Locate is the reverse.
func (m Map) Locate(j int) (predictor, column int) {
	if scalar := j - m.First(m.Outputs); scalar >= 0 {
		return m.Outputs + scalar, NoColumn
	}
	return j / m.X.Columns, j % m.X.Columns
}

// Column is the one that coefficient j multiplies.
func (m Map) Column(j int) int {
	_, column := m.Locate(j)
	return column
}

// Of returns one predictor's part of a vector.
func (m Map) Of(coef []float64, predictor int) []float64 {
	return coef[m.First(predictor):m.First(predictor+1)]
}

// Scalars returns their part of a vector.
func (m Map) Scalars(coef []float64) []float64 { return coef[m.First(m.Outputs):] }

// IsIntercept reports whether coefficient j is that of the column of ones.
func (m Map) IsIntercept(j int) bool { return m.X.Intercept && m.Column(j) == 0 }

// ColumnsOf returns the columns that the given coefficients multiply, ascending.
func (m Map) ColumnsOf(coefficients []int) []int {
	columns := make([]int, 0, len(coefficients))
	for _, j := range coefficients {
		if column := m.Column(j); column != NoColumn {
			columns = append(columns, column)
		}
	}
	slices.Sort(columns)
	return slices.Compact(columns)
}

// Spread gives each coefficient its column's value, and the scalars their own.
func (m Map) Spread(byColumn []float64, scalars float64) []float64 {
	return append(slices.Repeat(byColumn, m.Outputs), slices.Repeat([]float64{scalars}, len(m.Predictors)-m.Outputs)...)
}

// A Block is the coefficients of one term under one predictor: those from From up to To.
type Block struct {
	Predictor string
	From, To  int
	Column    int // Of the first.
}

// Terms yields, for each of a model's terms, its block under each predictor that has columns. The slice lasts until the next.
func (m Map) Terms(terms []term.Term) iter.Seq2[int, []Block] {
	return func(yield func(int, []Block) bool) {
		column, blocks := 0, make([]Block, m.Outputs)
		if m.X.Intercept {
			column++
		}
		for t, own := range terms {
			width := own.Width()
			for k := range blocks {
				blocks[k] = Block{m.Predictors[k].Name, m.Index(k, column), m.Index(k, column+width), column}
			}
			if column += width; !yield(t, blocks) {
				return
			}
		}
	}
}

// Largest returns the greatest of what a measure of X gives for each predictor's part of a step, but for the scalars.
func (m Map) Largest(step []float64, measure func(own []float64) float64) (most float64) {
	for k := range m.Outputs {
		most = max(most, measure(m.Of(step, k)))
	}
	return most
}

// Unshift turns coefficients of the stored columns into those of the data's own, in place.
func (m Map) Unshift(coef []float64) {
	for k := range m.Outputs {
		m.X.Unshift(m.Of(coef, k))
	}
}

// Shift is the reverse.
func (m Map) Shift(coef []float64) {
	for k := 0; m.X.Intercept && k < m.Outputs; k++ {
		coef[m.First(k)] += linalg.Dot(m.X.Shift, m.Of(coef, k))
	}
}

// Pack lays out the coefficients of the columns as [design.Shape.CoefDims] says.
func (m Map) Pack(coef []float64) (parts [][]float64) {
	for _, dims := range m.X.Shape.CoefDims(m.Outputs) {
		parts = append(parts, make([]float64, dims[0]*dims[1]))
	}
	m.eachPacked(func(part, at, j int) { parts[part][at] = coef[j] })
	return parts
}

// Unpack is the reverse of Pack, from the parts laid end to end, and then the scalars.
func (m Map) Unpack(packed []float64) []float64 {
	if m.X.Shape.Width == 0 && len(packed) == m.Size() {
		return packed
	}
	coef := make([]float64, m.Size())
	m.eachPacked(func(part, at, j int) { coef[j] = packed[part*m.Outputs*m.X.Shape.Dense+at] })
	copy(m.Scalars(coef), packed[len(packed)-len(m.Scalars(coef)):])
	return coef
}

// eachPacked gives each coefficient's part and place. The table's rows for dense columns are unused.
func (m Map) eachPacked(visit func(part, at, j int)) {
	x := m.X
	for k := range m.Outputs {
		first := m.First(k)
		for j, place := 0, 0; x.Shape.Width > 0 && j < x.Columns; j++ {
			if place < len(x.DenseColumns) && x.DenseColumns[place] == j {
				place++
			} else {
				visit(1, j*m.Outputs+k, first+j)
			}
		}
		for place, j := range x.DenseColumns {
			visit(0, k*x.Shape.Dense+place, first+j)
		}
	}
}
