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

// Norms returns each column's.
func (m *Layout) Norms() []float64 {
	norms := make([]float64, m.Columns)
	for j, meanSquare := range m.MeanSquare {
		norms[j] = math.Sqrt(meanSquare * float64(m.Rows))
	}
	return norms
}

// EtaChange estimates how far a step in one predictor's coefficients moves eta in the row that it moves most.
func (m *Layout) EtaChange(step []float64) float64 {
	dense, indexed, next := 0.0, 0.0, 0
	for j, extent := range m.Extent {
		square := (step[j] * extent) * (step[j] * extent)
		if next < len(m.DenseColumns) && m.DenseColumns[next] == j {
			dense, next = dense+square, next+1
		} else {
			indexed = max(indexed, square)
		}
	}
	return math.Sqrt(dense + indexed)
}

// EtaChangeBound is never below the true change, and usually far above [Layout.EtaChange].
func (m *Layout) EtaChangeBound(step []float64) float64 {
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
	return dense + indexed
}

// Unshift turns one predictor's coefficients of the stored columns into those of the data's own, in place.
func (m *Layout) Unshift(coef []float64) {
	for j := 0; m.Intercept && j < m.Columns; j++ {
		coef[0] -= m.Shift[j] * coef[j]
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
