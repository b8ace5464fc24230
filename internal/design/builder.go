package design

import (
	"context"
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/glmx/glmx/internal/backend"
	"github.com/glmx/glmx/internal/memory"
	"github.com/glmx/glmx/internal/parallel"
)

// A Builder fills the dense part of a matrix as chunks arrive, from many goroutines, so that each
// number is copied once.
type Builder struct {
	matrix  Matrix
	shift   []float64
	mu      sync.Mutex
	blocks  []*pendingBlock
	uploads sync.WaitGroup
}

type pendingBlock struct {
	get    func() (*Block, error)
	filled atomic.Int64
}

// NewBuilder prepares for about so many rows, with the given places besides the intercept's.
// Indexed is the number of further entries that a row will have.
func NewBuilder(b *backend.Backend, rows, places, indexed int, intercept bool) *Builder {
	shape := Shape{Rows: BlockRows(b, rows, places+1+indexed), Dense: max(1, places)}
	if intercept {
		shape.Dense = places + 1
	}
	return &Builder{matrix: Matrix{Backend: b, Shape: shape, Intercept: intercept}, shift: make([]float64, shape.Dense)}
}

// Shape is the shape so far, which is the final one if there is no indexed part.
func (b *Builder) Shape() Shape { return b.matrix.Shape }

func (b *Builder) block(i int) *pendingBlock {
	b.mu.Lock()
	defer b.mu.Unlock()
	for next := len(b.blocks); next <= i; next++ {
		b.blocks = append(b.blocks, &pendingBlock{get: sync.OnceValues(func() (*Block, error) { return b.allocate(next) })})
	}
	return b.blocks[i]
}

func (b *Builder) allocate(i int) (*Block, error) {
	m := &b.matrix
	// A stream's length is not known in advance, so the check is repeated as it grows.
	const checkEvery = 1 << 28
	if size := 8 * m.Shape.Dense * m.Shape.Rows; i > 0 && i*size/checkEvery != (i-1)*size/checkEvery {
		if err := memory.Check(checkEvery, "the next rows", "use fewer rows or columns"); err != nil {
			return nil, err
		}
	}
	dense, err := backend.NewArray[float64](m.Backend, i, m.Shape.Dense, m.Shape.Rows)
	if err != nil {
		return nil, err
	}
	if m.Intercept {
		for row := range m.Shape.Rows {
			dense.Host[row] = 1
		}
	}
	block := &Block{First: i * m.Shape.Rows, Dense: dense}
	b.mu.Lock()
	defer b.mu.Unlock()
	m.Blocks = append(m.Blocks, make([]*Block, max(0, i+1-len(m.Blocks)))...)
	m.Blocks[i] = block
	return block, nil
}

// A Run is the blocks that hold some rows.
type Run struct {
	builder *Builder
	first   int
	pending []*pendingBlock
}

// Run prepares to store the given rows.
func (b *Builder) Run(first, rows int) Run {
	r, height := Run{builder: b, first: first}, b.matrix.Shape.Rows
	for i := first / height; i*height < first+rows; i++ {
		r.pending = append(r.pending, b.block(i))
	}
	return r
}

// Stats describe a column as it is stored.
type Stats struct {
	Squares, LargestSquare float64
	Gaps                   int // Values that were not finite.
}

// Add takes in more rows.
func (s *Stats) Add(more Stats) {
	s.Squares, s.LargestSquare, s.Gaps = s.Squares+more.Squares, max(s.LargestSquare, more.LargestSquare), s.Gaps+more.Gaps
}

// Put stores one column of the run. The run that starts at row 0 must be put first, since it sets
// the shift. A value that is not finite is stored as zero, and its index is passed to gap.
func (r Run) Put(column int, values []float64, gap func(i int)) (stats Stats, err error) {
	b, place := r.builder, column
	if b.matrix.Intercept {
		if place++; r.first == 0 {
			b.shift[place] = middle(values)
		}
	}
	height, done := b.matrix.Shape.Rows, 0
	for _, pending := range r.pending {
		block, err := pending.get()
		if err != nil {
			return stats, err
		}
		dst := block.Dense.Host[place*height:][r.first+done-block.First : height]
		src := values[done:min(len(values), done+len(dst))]
		part := shiftInto(dst, src, b.shift[place])
		if !(part.Squares <= math.MaxFloat64) {
			for i, v := range src {
				if math.IsNaN(v) || math.IsInf(v, 0) {
					dst[i] = 0
					stats.Gaps++
					gap(done + i)
				}
			}
			part = shiftInto(dst, dst[:len(src)], 0)
		}
		stats.Add(part)
		done += len(src)
		if b.matrix.Backend.Remote() {
			b.uploadWhenFull(pending, block, len(src))
		}
	}
	return stats, nil
}

// uploadWhenFull hides the transfer to a GPU behind the read.
func (b *Builder) uploadWhenFull(pending *pendingBlock, block *Block, added int) {
	places := b.matrix.Shape.Dense
	if b.matrix.Intercept {
		places--
	}
	if pending.filled.Add(int64(added)) == int64(places*b.matrix.Shape.Rows) {
		b.uploads.Go(func() { _ = parallel.Guard(block.Dense.Upload) }) // The first use tries again, and reports.
	}
}

func shiftInto(dst, src []float64, shift float64) Stats {
	var even, odd, largest float64
	dst = dst[:len(src)]
	for i := 1; i < len(src); i += 2 {
		a, b := src[i-1]-shift, src[i]-shift
		dst[i-1], dst[i] = a, b
		a, b = a*a, b*b
		even, odd = even+a, odd+b
		if a > largest || b > largest {
			largest = max(a, b)
		}
	}
	if last := len(src) - 1; last%2 == 0 {
		dst[last] = src[last] - shift
		even, largest = even+dst[last]*dst[last], max(largest, dst[last]*dst[last])
	}
	return Stats{Squares: even + odd, LargestSquare: largest}
}

// middle is the median of a few of the values. Any value near the middle keeps the Gram matrix
// well conditioned; a median also ignores outliers, and leaves a rare flag's zeros exact.
func middle(values []float64) float64 {
	var room [31]float64
	few := room[:0]
	for i := 0; i < len(values); i += len(values)/len(room) + 1 {
		if v := values[i]; !math.IsNaN(v) && !math.IsInf(v, 0) {
			few = append(few, v)
		}
	}
	if len(few) == 0 {
		return 0
	}
	slices.Sort(few)
	return few[len(few)/2]
}

// Abandon releases what has been built.
func (b *Builder) Abandon() {
	b.uploads.Wait()
	b.matrix.Free()
}

// Finish returns the matrix, once every column that was put has been. Dense gives the index of
// each among all columns, with its statistics.
func (b *Builder) Finish(rows, columns int, dense []int, stats []Stats) (*Matrix, error) {
	for _, pending := range b.Run(0, rows).pending {
		block, err := pending.get()
		if err != nil {
			return nil, err
		}
		block.Rows = min(b.matrix.Shape.Rows, rows-block.First)
	}
	m := &b.matrix
	if m.Intercept {
		dense, stats = append([]int{0}, dense...), append([]Stats{{Squares: float64(rows), LargestSquare: 1}}, stats...)
	}
	m.Rows, m.Columns, m.DenseColumns = rows, columns, dense
	m.Shift, m.Extent, m.Squares = make([]float64, columns), make([]float64, columns), make([]float64, columns)
	for place, j := range dense {
		m.Shift[j], m.Extent[j], m.Squares[j] = b.shift[place], math.Sqrt(stats[place].LargestSquare), stats[place].Squares
	}
	return m, nil
}

// NoColumn marks an entry that a row does not use.
const NoColumn = -1

// AddIndexed gives every row width further entries. Fill writes those of one row; value is nil
// unless valued.
func (m *Matrix) AddIndexed(ctx context.Context, width int, valued bool, fill func(worker, row int, index []int32, value []float64) error) error {
	m.Shape.Columns, m.Shape.Segments, m.Shape.Width, m.Shape.Valued = m.Columns, m.Shape.Rows, width, valued
	if err := parallel.Each(ctx, parallel.Cores(), len(m.Blocks), func(_, i int) error { return m.allocateIndexed(i) }); err != nil {
		return err
	}
	spans := m.spans()
	err := parallel.Each(ctx, parallel.Cores(), len(spans), func(worker, i int) error {
		s := spans[i]
		for row := s.from; row < s.to; row++ {
			index, value := m.entries(s.Block, row)
			if err := fill(worker, s.First+row, index, value); err != nil {
				return err
			}
			for k, j := range index {
				if j == NoColumn {
					index[k] = int32(m.Columns)
				}
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return m.measureIndexed(ctx)
}

// allocateIndexed leaves zeros, which name column 0: the padding has no weight, or no value.
func (m *Matrix) allocateIndexed(i int) (err error) {
	b, s := m.Blocks[i], m.Shape
	if b.Index, err = backend.NewArray[int32](m.Backend, i, s.Segments, s.Width, 1); err == nil && s.Valued {
		b.Value, err = backend.NewArray[float64](m.Backend, i, s.Segments, s.Width, 1)
	}
	if err == nil && s.Ragged {
		b.Owner, err = backend.NewArray[int32](m.Backend, i, s.Segments, 1)
	}
	return err
}

func (m *Matrix) measureIndexed(ctx context.Context) error {
	stats := make([][]Stats, parallel.Cores())
	err := m.eachSpan(ctx, func(worker int, s span) {
		if stats[worker] == nil {
			stats[worker] = make([]Stats, m.Columns)
		}
		own := stats[worker]
		m.eachEntry(s, func(_, j int, value float64) {
			if own[j].Squares += value * value; value*value > own[j].LargestSquare {
				own[j].LargestSquare = value * value
			}
		})
	})
	for _, own := range stats {
		for j, s := range own {
			m.Squares[j], m.Extent[j] = m.Squares[j]+s.Squares, max(m.Extent[j], math.Sqrt(s.LargestSquare))
		}
	}
	return err
}
