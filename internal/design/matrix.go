// Package design holds the design matrix X, in blocks of rows on a backend. It maps coefficients
// to eta and supplies the linear algebra of each kind of column. It knows nothing of families.
package design

import (
	"context"
	"iter"
	"math/bits"
	"sort"
	"sync"

	"github.com/glmx/glmx/internal/backend"
	"github.com/glmx/glmx/internal/cost"
	"github.com/glmx/glmx/internal/parallel"
)

// A Shape is what every block of a matrix has in common, and all that a graph needs to know.
//
// A row has a dense part and an indexed part. The indexed part lists columns and their values, so
// neither a factor nor a sparse row is ever expanded. Unused places name the spare column, Columns.
type Shape struct {
	Rows  int // Of a block, with padding.
	Dense int

	Columns  int  // Of the whole matrix. Zero when there is no indexed part.
	Segments int  // Of the indexed part: one for each row, unless Ragged.
	Width    int  // The entries in a segment.
	Valued   bool // The entries are not all ones.
	Ragged   bool // A row has as many segments as it needs,
	Longest  int  // and none has more than this.
	Sorted   bool // The block also lists its entries by column, which a GPU needs: see [grouping].
}

// A Block is a run of rows.
type Block struct {
	First, Rows int

	Dense *backend.Array[float64] // Shape.Dense × Shape.Rows: stored by column.
	Index *backend.Array[int32]   // Shape.Segments × Shape.Width.
	Value *backend.Array[float64] // The same, if Valued.
	Owner *backend.Array[int32]   // The row of each segment, if Ragged.
	start []int32                 // The first segment of each row, if Ragged.

	sorting sync.Mutex
	sorted  []*backend.Array[int32] // If Sorted, from the first use on.
}

// A Matrix is some or all of the rows of X, in memory.
type Matrix struct {
	Layout
	Backend *backend.Backend
	Blocks  []*Block
	Stretch int // The height of a [Stretch] that a graph expects, or zero.

	byColumn *byColumn // Made at its first use.
}

// BlockRows is the height of a block for about so many rows, of so many dense numbers and indexed entries, in a model of so many outputs.
func BlockRows(b *backend.Backend, rows, dense, indexed, outputs int) int {
	numbers := max(dense+indexed, 16)
	if b.Remote() {
		numbers = max(numbers, deviceNumbers(dense, indexed, outputs))
		// A call costs a GPU about 0.2 ms, so blocks are few. Their height suits Thin.
		most := max(1, int(b.BlockBytes())/8/numbers/ThinPeriod)
		periods := (rows + ThinPeriod - 1) / ThinPeriod
		if periods <= most {
			return min(RoundUp(max(periods, 1)), most) * ThinPeriod
		}
		blocks := (periods + most - 1) / most
		return (periods + blocks - 1) / blocks * ThinPeriod
	}
	most := cost.BlockNumbers / numbers
	if b.Kind == backend.Go {
		most = min(most, cost.GoBlockRows)
	}
	most = max(min(most, cost.BlockPredictors/outputs), min(256, 4_000_000/numbers), 32)
	blocks := (rows + most - 1) / most
	if blocks > 1 {
		blocks = (blocks + b.Workers - 1) / b.Workers * b.Workers
	}
	height := RoundUp((rows + blocks - 1) / max(blocks, 1))
	if b.Kind == backend.CPU {
		return max(1, (height+15)/16) * 16
	}
	return oddEight(height)
}

// oddEight rounds up to an odd multiple of 8. The Go backend's products are twice as slow when
// columns are a power of two apart, since they then compete for the same cache sets.
func oddEight(rows int) int { return (rows+7)&^7 | 8 }

// RoundUp keeps four significant bits, so that similar sizes share a compiled graph.
func RoundUp(n int) int {
	step := 1 << max(0, bits.Len(uint(n))-4)
	return (n + step - 1) / step * step
}

// Free releases the blocks.
func (m *Matrix) Free() {
	for _, b := range m.Blocks {
		b.free()
	}
}

func (b *Block) free() {
	if b != nil {
		b.Dense.Free()
		b.Index.Free()
		b.Value.Free()
		b.Owner.Free()
		b.forgetOrder()
	}
}

// allocate gives a block its dense part and its indexed one.
func (m *Matrix) allocate(i int) error {
	if err := m.allocateDense(m.Blocks[i], i); err != nil || m.Shape.Width == 0 {
		return err
	}
	return m.allocateIndexed(i)
}

func (m *Matrix) blockOf(row int) *Block {
	return m.Blocks[sort.Search(len(m.Blocks), func(i int) bool { return m.Blocks[i].First > row })-1]
}

// column returns the values in one place of a block's dense part.
func (m *Matrix) column(b *Block, place int) []float64 {
	return b.Dense.Host[place*m.Shape.Rows:][:b.Rows]
}

// entries returns the indexed part of one of a block's rows. Nil values are ones.
func (m *Matrix) entries(b *Block, row int) (index []int32, value []float64) {
	from, to := row*m.Shape.Width, (row+1)*m.Shape.Width
	if b.start != nil {
		from, to = int(b.start[row])*m.Shape.Width, int(b.start[row+1])*m.Shape.Width
	}
	if b.Value != nil {
		value = b.Value.Host[from:to]
	}
	return b.Index.Host[from:to], value
}

// eachEntry calls use for every used entry in the indexed part of a span. Row counts from the matrix's first.
func (m *Matrix) eachEntry(s span, use func(row, column int, value float64)) {
	if m.Shape.Width == 0 {
		return
	}
	for i := s.from; i < s.to; i++ {
		index, value := m.entries(s.Block, i)
		for k, j := range index {
			if int(j) < m.Columns {
				use(s.First+i, int(j), valueAt(value, k))
			}
		}
	}
}

func valueAt(value []float64, k int) float64 {
	if value == nil {
		return 1
	}
	return value[k]
}

// A span is some of a block's rows: the unit of work on the host, where a GPU's blocks are too large.
type span struct {
	*Block
	from, to int
}

// of returns the span's part of a vector that has a value for every row.
func (s span) of(vector []float64) []float64 { return vector[s.First+s.from : s.First+s.to] }

func (m *Matrix) dense(s span, place int) []float64 { return m.column(s.Block, place)[s.from:s.to] }

// DenseColumn yields the stored values in one dense place, a block at a time, after the first row of each.
func (m *Matrix) DenseColumn(place int) iter.Seq2[int, []float64] {
	return func(yield func(int, []float64) bool) {
		for _, b := range m.Blocks {
			if !yield(b.First, m.column(b, place)) {
				return
			}
		}
	}
}

func (m *Matrix) spans() (spans []span) {
	size := max(256, min(8192, m.Rows/(2*parallel.Cores())))
	if m.Numbers() < 1<<16 {
		size = m.Rows
	}
	for _, b := range m.Blocks {
		for from := 0; from < b.Rows; from += size {
			spans = append(spans, span{b, from, min(from+size, b.Rows)})
		}
	}
	return spans
}

func (m *Matrix) eachSpan(ctx context.Context, f func(worker int, s span)) error {
	spans := m.spans()
	return parallel.For(ctx, len(spans), func(worker, i int) { f(worker, spans[i]) })
}
