package design

import (
	"math"

	"github.com/glmx/glmx/internal/memory"
)

// A Layout describes X, wherever its rows are. With an intercept, column 0 is ones, and the others
// are stored less their Shift.
type Layout struct {
	Shape         Shape
	Rows, Columns int
	Intercept     bool
	DenseColumns  []int   // The column in each place of the dense part, ascending.
	Indexed       float64 // The mean number of places in a row's indexed part.

	Shift      []float64 // For each column: a value near its middle, or zero.
	Extent     []float64 // Its largest magnitude, as stored.
	MeanSquare []float64 // As stored.

	Memory memory.Limit // What the rows leave for the algebra on them.
}

// Stats describe a column as it is stored.
type Stats struct{ Squares, LargestSquare float64 }

// Add takes in more rows.
func (s *Stats) Add(more Stats) {
	s.Squares, s.LargestSquare = s.Squares+more.Squares, max(s.LargestSquare, more.LargestSquare)
}

// Stats returns what [Layout.SetStats] was given.
func (m *Layout) Stats() []Stats {
	stats := make([]Stats, m.Columns)
	for j := range stats {
		stats[j] = Stats{m.MeanSquare[j] * float64(m.Rows), m.Extent[j] * m.Extent[j]}
	}
	return stats
}

// SetStats sets the number of rows, and the size of each column in them.
func (m *Layout) SetStats(rows int, stats []Stats) {
	m.Rows, m.Extent, m.MeanSquare = rows, make([]float64, m.Columns), make([]float64, m.Columns)
	for j, s := range stats {
		m.Extent[j], m.MeanSquare[j] = math.Sqrt(s.LargestSquare), s.Squares/float64(max(rows, 1))
	}
}

// Numbers counts the values that a pass reads.
func (m *Layout) Numbers() float64 {
	return float64(m.Rows) * (float64(m.Shape.Dense) + m.Indexed)
}

// Reach estimates how far a step in the coefficients moves eta in the row that it moves most.
// The step holds one run of Columns values for each output.
func (m *Layout) Reach(step []float64) float64 {
	reach := 0.0
	for ; len(step) > 0; step = step[m.Columns:] {
		dense, indexed, next := 0.0, 0.0, 0
		for j, extent := range m.Extent {
			square := (step[j] * extent) * (step[j] * extent)
			if next < len(m.DenseColumns) && m.DenseColumns[next] == j {
				dense, next = dense+square, next+1
			} else {
				indexed = max(indexed, square)
			}
		}
		reach = max(reach, math.Sqrt(dense+indexed))
	}
	return reach
}

// ReachBound is never below the true reach, and usually far above [Layout.Reach].
func (m *Layout) ReachBound(step []float64) float64 {
	bound := 0.0
	for ; len(step) > 0; step = step[m.Columns:] {
		dense, indexed, largest, next := 0.0, 0.0, 0.0, 0
		for j, extent := range m.Extent {
			move := math.Abs(step[j]) * extent
			if next < len(m.DenseColumns) && m.DenseColumns[next] == j {
				dense, next = dense+move, next+1
			} else {
				indexed, largest = indexed+move, max(largest, move)
			}
		}
		if !m.Shape.Ragged {
			indexed = min(indexed, float64(m.Shape.Width)*largest)
		}
		bound = max(bound, dense+indexed)
	}
	return bound
}

// Unshift turns coefficients of the stored columns into those of the data's own, in place.
func (m *Layout) Unshift(coef []float64) {
	for ; m.Intercept && len(coef) > 0; coef = coef[m.Columns:] {
		for j, shift := range m.Shift {
			coef[0] -= shift * coef[j]
		}
	}
}

// heavy is the square of the z-score past which a few rows can decide a column's coefficient.
const heavy = 150

func (m *Layout) isHeavy(j int) bool {
	return m.Extent[j]*m.Extent[j] > heavy*m.MeanSquare[j]
}

// HasRareRows reports whether a few rows carry much of some column, so that a uniform sample may mislead.
func (m *Layout) HasRareRows() bool {
	for j := range m.Columns {
		if m.isHeavy(j) {
			return true
		}
	}
	return false
}

// Pack lays out coef, which has one run of Columns values for each output, as [Shape.CoefDims] says.
func (m *Layout) Pack(coef []float64) (parts [][]float64) {
	outputs := len(coef) / m.Columns
	parts = [][]float64{make([]float64, outputs*m.Shape.Dense)}
	if m.Shape.Width > 0 {
		parts = append(parts, make([]float64, (m.Columns+1)*outputs))
	}
	m.eachPacked(outputs, func(part, at, j int) { parts[part][at] = coef[j] })
	return parts
}

// Unpack is the reverse of Pack, for a gradient, from the parts laid end to end.
func (m *Layout) Unpack(grad, packed []float64) {
	outputs := len(grad) / m.Columns
	m.eachPacked(outputs, func(part, at, j int) { grad[j] = packed[part*outputs*m.Shape.Dense+at] })
}

// eachPacked gives each coefficient's part and place. The table's rows for dense columns are unused.
func (m *Layout) eachPacked(outputs int, visit func(part, at, j int)) {
	for k := range outputs {
		for j, place := 0, 0; m.Shape.Width > 0 && j < m.Columns; j++ {
			if place < len(m.DenseColumns) && m.DenseColumns[place] == j {
				place++
			} else {
				visit(1, j*outputs+k, k*m.Columns+j)
			}
		}
		for place, j := range m.DenseColumns {
			visit(0, k*m.Shape.Dense+place, k*m.Columns+j)
		}
	}
}
