package design

import (
	"context"
	"sync"

	"github.com/glmx/glmx/internal/memory"
	"github.com/glmx/glmx/internal/parallel"
)

// byColumn cuts the rows into a lane for each core, and holds a copy of each lane's indexed part, by column.
type byColumn struct {
	lanes []lane
	place []int32 // Each column's in the dense part, or NoColumn.
}

type lane struct {
	first, end int
	start      []int     // Where each column's entries begin.
	row        []int32   // Counted from the first.
	value      []float64 // Nil means ones.
}

// ByColumnBytes is the most that the copy for a [Selection] takes.
func (m *Layout) ByColumnBytes() float64 {
	if m.Shape.Width == 0 {
		return 0
	}
	return 12*m.Indexed*float64(m.Rows) + 16*float64(m.Columns*parallel.Cores())
}

// transposing is held while any matrix is copied, which takes all cores. Folds ask for the same copy at once.
var transposing sync.Mutex

func (m *Matrix) columnwise(ctx context.Context) (*byColumn, error) {
	transposing.Lock()
	defer transposing.Unlock()
	if m.byColumn != nil {
		return m.byColumn, nil
	}
	const leastRows = 1000 // Fewer do not repay waking a core.
	c := &byColumn{make([]lane, max(1, min(parallel.Cores(), m.Rows/leastRows))), make([]int32, m.Columns)}
	for j := range c.place {
		c.place[j] = NoColumn
	}
	for place, j := range m.DenseColumns {
		c.place[j] = int32(place)
	}
	err := parallel.For(ctx, len(c.lanes), func(_, k int) {
		l := &c.lanes[k]
		if l.first, l.end = k*m.Rows/len(c.lanes), (k+1)*m.Rows/len(c.lanes); m.Shape.Width > 0 {
			l.transpose(m)
		}
	})
	if err == nil {
		m.byColumn = c
	}
	return c, err
}

// within yields the spans that make up some rows.
func (m *Matrix) within(first, end int, visit func(span)) {
	for first < end {
		b := m.blockOf(first)
		s := span{b, first - b.First, min(b.Rows, end-b.First)}
		visit(s)
		first = b.First + s.to
	}
}

func (l *lane) transpose(m *Matrix) {
	next := make([]int, m.Columns+2) // The spare column is counted too, which spares a test.
	m.within(l.first, l.end, func(s span) {
		for i := s.from; i < s.to; i++ {
			index, _ := m.entries(s.Block, i)
			for _, j := range index {
				next[j+1]++
			}
		}
	})
	for j := range m.Columns {
		next[j+1] += next[j]
	}
	l.start = append([]int(nil), next[:m.Columns+1]...)
	l.row = make([]int32, next[m.Columns])
	if memory.PreferHugePages(l.row); m.Shape.Valued {
		l.value = memory.Vector(len(l.row))
	}
	m.within(l.first, l.end, func(s span) {
		for i := s.from; i < s.to; i++ {
			index, value := m.entries(s.Block, i)
			for k, j := range index {
				if int(j) == m.Columns {
					continue
				}
				if l.row[next[j]] = int32(s.First + i - l.first); value != nil {
					l.value[next[j]] = value[k]
				}
				next[j]++
			}
		}
	})
}

func (l *lane) column(j int) (rows []int32, values []float64) {
	from, to := l.start[j], l.start[j+1]
	if l.value != nil {
		values = l.value[from:to]
	}
	return l.row[from:to], values
}

// addColumn adds a multiple of a column to a vector of the lane's rows.
func (l *lane) addColumn(dst []float64, multiple float64, j int) {
	rows, values := l.column(j)
	if values == nil {
		for _, i := range rows {
			dst[i] += multiple
		}
		return
	}
	values = values[:len(rows)]
	for k, i := range rows {
		dst[i] += multiple * values[k]
	}
}

// dot keeps two sums, so that an addition need not wait for the last.
func (l *lane) dot(v []float64, j int) float64 {
	var sum, other float64
	rows, values := l.column(j)
	if len(rows)%2 == 1 {
		sum = v[rows[len(rows)-1]] * valueAt(values, len(rows)-1)
	}
	if values == nil {
		for k := 1; k < len(rows); k += 2 {
			sum, other = sum+v[rows[k-1]], other+v[rows[k]]
		}
		return sum + other
	}
	values = values[:len(rows)]
	for k := 1; k < len(rows); k += 2 {
		sum, other = sum+v[rows[k-1]]*values[k-1], other+v[rows[k]]*values[k]
	}
	return sum + other
}

func (l *lane) moments(w []float64, j int) (sum, square float64) {
	rows, values := l.column(j)
	for k, i := range rows {
		x := valueAt(values, k)
		sum, square = sum+w[i]*x, square+w[i]*x*x
	}
	return sum, square
}
