package design

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/glmx/glmx/internal/backend"
)

// A Builder fills a matrix as chunks arrive, from many goroutines, so that each number is copied
// once. The blocks stay in memory, or after [Builder.Spill] go to a file.
type Builder struct {
	matrix  Matrix
	shift   []float64
	fixed   bool    // The shifts were given.
	stats   []Stats // By column, once they are arranged.
	mu      sync.Mutex
	blocks  []*pendingBlock
	uploads sync.WaitGroup

	disk    *Spilled
	flushed int // The blocks before this one are on the disk.
	spare   []*backend.Array[float64]
}

type pendingBlock struct {
	index  int
	get    func() (*Block, error)
	filled atomic.Int64
	onDisk bool // Its columns go straight there.
}

// NewBuilder prepares for blocks of the given height, with so many places besides the intercept's.
func NewBuilder(b *backend.Backend, height, places int, intercept bool) *Builder {
	shape := Shape{Rows: height, Dense: max(1, places)}
	if intercept {
		shape.Dense = places + 1
	}
	return &Builder{matrix: Matrix{Backend: b, Layout: Layout{Shape: shape, Intercept: intercept}}, shift: make([]float64, places)}
}

// Shape is the shape so far, which is the final one if there is no indexed part.
func (b *Builder) Shape() Shape { return b.matrix.Shape }

// Shifts returns the shift of each place, once its first rows have been put.
func (b *Builder) Shifts() []float64 { return b.shift }

// FixShifts takes another builder's shifts, so that both matrices have the same coefficients.
func (b *Builder) FixShifts(shifts []float64) { b.shift, b.fixed = shifts, true }

func (b *Builder) allocate(i int) (*Block, error) {
	m, block := &b.matrix, &Block{First: i * b.matrix.Shape.Rows}
	b.mu.Lock()
	if last := len(b.spare) - 1; last >= 0 {
		block.Dense, b.spare = b.spare[last], b.spare[:last]
	}
	b.mu.Unlock()
	if block.Dense == nil {
		if err := m.allocateDense(block, i); err != nil {
			return nil, err
		}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	m.Blocks = append(m.Blocks, make([]*Block, max(0, i+1-len(m.Blocks)))...)
	m.Blocks[i] = block
	return block, nil
}

func (m *Matrix) allocateDense(b *Block, i int) (err error) {
	if b.Dense, err = backend.NewArray[float64](m.Backend, i, m.Shape.Dense, m.Shape.Rows); err == nil && m.Intercept {
		for row := range m.Shape.Rows {
			b.Dense.Host[row] = 1
		}
	}
	return err
}

// places returns a block's dense part without the intercept's column.
func (m *Matrix) places(b *Block, count int) []float64 {
	return b.Dense.Host[len(b.Dense.Host)-count*m.Shape.Rows:]
}

// A Run is the blocks that hold some rows.
type Run struct {
	builder *Builder
	first   int
	pending []*pendingBlock
	upload  bool
}

// Run prepares to store the given rows.
func (b *Builder) Run(first, rows int) Run {
	b.mu.Lock()
	defer b.mu.Unlock()
	r, height := Run{builder: b, first: first, upload: b.matrix.Backend.Remote() && b.disk == nil}, b.matrix.Shape.Rows
	for i := first / height; i*height < first+rows; i++ {
		for next := len(b.blocks); next <= i; next++ {
			b.blocks = append(b.blocks, &pendingBlock{index: next, get: sync.OnceValues(func() (*Block, error) { return b.allocate(next) })})
		}
		// A chunk can be larger than memory, as a row group is, if it is read a column at a time.
		if b.disk != nil && i*height >= first && (i+1)*height <= first+rows {
			b.blocks[i].onDisk = true
		}
		r.pending = append(r.pending, b.blocks[i])
	}
	return r
}

var columnPool = sync.Pool{New: func() any { return new([]float64) }}

// Put stores one column of the run. The run that starts at row 0 must be put first, since it sets
// the shift. A value that is not finite is stored as zero, and its index is passed to gap.
func (r Run) Put(place int, values []float64, gap func(i int)) (stats Stats, err error) {
	b, m := r.builder, &r.builder.matrix
	if m.Intercept && r.first == 0 && !b.fixed {
		b.shift[place] = middle(values)
	}
	height, done := m.Shape.Rows, 0
	for _, pending := range r.pending {
		row := r.first + done - pending.index*height
		src := values[done:min(len(values), done+height-row)]
		put := func(dst []float64) { stats.Add(putShifted(dst, src, b.shift[place], func(i int) { gap(done + i) })) }
		if pending.onDisk {
			column := columnPool.Get().(*[]float64)
			*column = slices.Grow((*column)[:0], len(src))[:len(src)]
			put(*column)
			err = b.disk.dense.Write((pending.index*len(b.shift)+place)*height+row, *column)
			columnPool.Put(column)
		} else {
			var block *Block
			if block, err = pending.get(); err == nil {
				put(m.places(block, len(b.shift))[place*height+row:])
			}
			// Sending a full block at once hides the transfer to a GPU behind the read.
			if err == nil && r.upload && pending.filled.Add(int64(len(src))) == int64(len(b.shift)*height) {
				b.uploads.Go(func() { _ = block.Dense.Upload() }) // The first use reports a fault.
			}
		}
		if done += len(src); err != nil {
			return stats, err
		}
	}
	return stats, nil
}

// Abandon releases what has been built.
func (b *Builder) Abandon() {
	b.uploads.Wait()
	b.matrix.Free()
	b.freeSpare()
	b.disk.Free()
}

// Arrange says how many columns there are, which of them is in each place, and how many indexed
// entries a row has.
func (b *Builder) Arrange(columns int, dense []int, width int, valued bool) {
	m := &b.matrix
	if m.Columns, m.DenseColumns, b.stats = columns, dense, make([]Stats, columns); m.Intercept {
		m.DenseColumns = append([]int{0}, dense...)
	}
	if width > 0 {
		m.Shape.Columns, m.Shape.Segments, m.Shape.Width, m.Shape.Valued, m.Indexed = columns, m.Shape.Rows, width, valued, float64(width)
		m.Shape.Sorted = m.Backend.Remote()
	}
}

// PutIndexed stores the indexed entries of some rows, which start a block. Fill counts rows from the first of them.
func (b *Builder) PutIndexed(ctx context.Context, first, rows int, fill Fill) error {
	if b.disk != nil {
		return b.spillIndexed(ctx, first, rows, fill)
	}
	if err := b.complete(rows); err != nil {
		return err
	}
	return b.matrix.fillIndexed(ctx, b.stats, fill)
}

func (b *Builder) complete(rows int) error {
	b.matrix.Rows = rows
	for _, pending := range b.Run(0, rows).pending {
		block, err := pending.get()
		if err != nil {
			return err
		}
		block.Rows = min(b.matrix.Shape.Rows, rows-block.First)
	}
	return nil
}

// Finish returns the matrix in memory, given the statistics of each place.
func (b *Builder) Finish(rows int, stats []Stats) (*Matrix, error) {
	b.describe(rows, stats)
	return &b.matrix, b.complete(rows)
}

func (b *Builder) describe(rows int, stats []Stats) {
	m := &b.matrix
	if m.Shift = make([]float64, m.Columns); m.Intercept {
		b.stats[0] = Stats{float64(rows), 1}
	}
	for place, j := range m.DenseColumns[len(m.DenseColumns)-len(stats):] {
		m.Shift[j], b.stats[j] = b.shift[place], stats[place]
	}
	m.SetStats(rows, b.stats)
}
