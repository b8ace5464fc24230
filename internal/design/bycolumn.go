package design

import (
	"context"
	"math"
	"slices"
	"sync"

	"github.com/glmx/glmx/internal/memory"
	"github.com/glmx/glmx/internal/parallel"
)

// byColumn cuts the rows into lanes, and holds a copy of each lane's indexed part, by column.
type byColumn struct {
	lanes []lane
	place []int32 // Each column's in the dense part, or NoColumn.
}

// A lane is rows that one core takes. Most entries of a level or a count have one value, and those are kept as their rows alone.
type lane struct {
	first, end    int
	columns       []laneColumn // And one more, where the last ends.
	usual, others []int32      // The rows of the entries, counted from the first.
	values        []float64    // Of the others.
}

type laneColumn struct {
	usual, others int     // Where its entries begin.
	value         float64 // Of the usual ones.
}

// ByColumnBytes is the most that the copy for a [Selection] takes.
func (m *Layout) ByColumnBytes() float64 {
	if m.Shape.Width == 0 {
		return 0
	}
	return 12*m.Indexed*float64(m.Rows) + 24*float64(m.Columns*(m.laneCount()+parallel.Cores()))
}

// LaneRows is about the most whose values stay in a core's own cache.
const LaneRows = 1 << 16

// laneCount gives each core its share, in lanes whose vectors stay in cache, if the columns then have some entries in each.
func (m *Layout) laneCount() int {
	const fewestRows, fewestEntries = 1000, 128 // Fewer rows do not repay waking a core.
	cores := max(1, min(parallel.Cores(), m.Rows/fewestRows))
	each := min((m.Rows+cores*LaneRows-1)/(cores*LaneRows), int(m.Indexed*float64(m.Rows))/(cores*fewestEntries*max(1, m.Columns)))
	return cores * max(1, each)
}

// transposing is held while any matrix is copied, which takes all cores. Folds ask for the same copy at once.
var transposing sync.Mutex

func (m *Matrix) columnwise(ctx context.Context) (*byColumn, error) {
	transposing.Lock()
	defer transposing.Unlock()
	if m.byColumn != nil {
		return m.byColumn, nil
	}
	c := &byColumn{make([]lane, m.laneCount()), slices.Repeat([]int32{NoColumn}, m.Columns)}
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

// within visits the spans that make up some rows.
func (m *Matrix) within(first, end int, visit func(span)) {
	for first < end {
		b := m.blockOf(first)
		s := span{b, first - b.First, min(b.Rows, end-b.First)}
		visit(s)
		first = b.First + s.to
	}
}

// count leaves in each column how many entries it has of each kind. Its usual value is the one nearest to zero.
func (l *lane) count(m *Matrix) {
	l.columns = slices.Repeat([]laneColumn{{value: math.Inf(1)}}, m.Columns+1) // The spare is counted too, which saves a test.
	m.within(l.first, l.end, func(s span) {
		for i := s.from; i < s.to; i++ {
			index, values := m.entries(s.Block, i)
			for k, j := range index {
				c, value := &l.columns[j], valueAt(values, k)
				if math.Abs(value) < math.Abs(c.value) {
					c.usual, c.value = 0, value
				}
				if c.others++; value == c.value {
					c.usual++
				}
			}
		}
	})
}

func (l *lane) transpose(m *Matrix) {
	l.count(m)
	usual, others := 0, 0
	for j, c := range l.columns {
		if c.usual == 0 {
			c.value = 0
		}
		if l.columns[j] = (laneColumn{usual, others, c.value}); j < m.Columns {
			usual, others = usual+c.usual, others+c.others-c.usual
		}
	}
	l.usual, l.others, l.values = make([]int32, usual), make([]int32, others), memory.Vector(others)
	memory.PreferHugePages(l.usual)
	next := slices.Clone(l.columns[:m.Columns])
	m.within(l.first, l.end, func(s span) {
		for i := s.from; i < s.to; i++ {
			index, values := m.entries(s.Block, i)
			row := int32(s.First + i - l.first)
			for k, j := range index {
				if int(j) >= len(next) {
					continue
				} else if c, value := &next[j], valueAt(values, k); value == c.value {
					l.usual[c.usual], c.usual = row, c.usual+1
				} else {
					l.others[c.others], l.values[c.others], c.others = row, value, c.others+1
				}
			}
		}
	})
}

func (l *lane) column(j int) (usual []int32, value float64, others []int32, values []float64) {
	c, next := &l.columns[j], &l.columns[j+1]
	return l.usual[c.usual:next.usual], c.value, l.others[c.others:next.others], l.values[c.others:next.others]
}

// addColumn adds a multiple of a column to a vector of the lane's rows.
func (l *lane) addColumn(dst []float64, multiple float64, j int) {
	usual, value, others, values := l.column(j)
	value *= multiple
	for ; len(usual) >= 4; usual = usual[4:] {
		dst[usual[0]] += value
		dst[usual[1]] += value
		dst[usual[2]] += value
		dst[usual[3]] += value
	}
	for _, i := range usual {
		dst[i] += value
	}
	values = values[:len(others)]
	for k, i := range others {
		dst[i] += multiple * values[k]
	}
}

// sumAt keeps several sums, so that an addition need not wait for the last.
func sumAt(v []float64, rows []int32) float64 {
	var a, b, c, d float64
	for ; len(rows) >= 4; rows = rows[4:] {
		a, b, c, d = a+v[rows[0]], b+v[rows[1]], c+v[rows[2]], d+v[rows[3]]
	}
	for _, i := range rows {
		a += v[i]
	}
	return a + b + c + d
}

func (l *lane) dot(v []float64, j int) float64 {
	usual, value, others, values := l.column(j)
	sum, other := value*sumAt(v, usual), 0.0
	for ; len(others) >= 2 && len(values) >= 2; others, values = others[2:], values[2:] {
		sum, other = sum+v[others[0]]*values[0], other+v[others[1]]*values[1]
	}
	if len(others) > 0 {
		sum += v[others[0]] * values[0]
	}
	return sum + other
}

func (l *lane) moments(w []float64, j int) (sum, square float64) {
	usual, value, others, values := l.column(j)
	sum = value * sumAt(w, usual)
	square, values = value*sum, values[:len(others)]
	for k, i := range others {
		sum, square = sum+w[i]*values[k], square+w[i]*values[k]*values[k]
	}
	return sum, square
}
