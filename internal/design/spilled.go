package design

import (
	"context"
	"errors"

	"github.com/glmx/glmx/internal/backend"
	"github.com/glmx/glmx/internal/parallel"
	"github.com/glmx/glmx/internal/spill"
)

// Spilled is a matrix whose blocks are in temporary files, as they lay in memory during the scan.
type Spilled struct {
	Layout

	backend      *backend.Backend
	places       int
	height       int // Of the blocks in the file. Those that are read may be shorter.
	files        [3]*spill.File
	dense, value spill.Array[float64]
	index        spill.Array[int32]
}

// Free releases the files. A nil matrix is fine.
func (s *Spilled) Free() {
	for i := 0; s != nil && i < len(s.files); i++ {
		s.files[i].Close()
	}
}

// Spill has the builder keep its blocks on the disk from now on. Those in memory go at the next Flush.
func (b *Builder) Spill() (err error) {
	s := &Spilled{places: len(b.shift), height: b.matrix.Shape.Rows}
	for i := range s.files {
		if s.files[i], err = spill.Create(); err != nil {
			s.Free()
			return err
		}
	}
	s.dense, s.value, s.index = spill.NewArray[float64](s.files[0], 0), spill.NewArray[float64](s.files[1], 0), spill.NewArray[int32](s.files[2], 0)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.disk = s
	return nil
}

// Flush moves the first so many rows to the disk, as far as they fill blocks or are the last.
// No run may be putting them.
func (b *Builder) Flush(rows int, last bool) error {
	m, height := &b.matrix, b.matrix.Shape.Rows
	for ; (b.flushed+1)*height <= rows || last && b.flushed*height < rows; b.flushed++ {
		pending := b.Run(b.flushed*height, 1).pending[0]
		if pending.onDisk {
			continue
		}
		block, err := pending.get()
		if err != nil {
			return err
		}
		values, used := m.places(block, len(b.shift)), min(height, rows-block.First)
		for at := 0; at < len(values); at += height { // The memory may have held another block.
			clear(values[at+used : at+height])
		}
		if err := b.disk.dense.Write(b.flushed*len(values), values); err != nil {
			return err
		}
		b.recycle(pending, block)
	}
	if last {
		b.freeSpare()
	}
	return nil
}

func (b *Builder) recycle(pending *pendingBlock, block *Block) {
	const keep = 2
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.spare) < keep {
		b.spare = append(b.spare, block.Dense)
	} else {
		block.Dense.Free()
	}
	b.matrix.Blocks[pending.index], pending.get, pending.onDisk = nil, nil, true
}

func (b *Builder) freeSpare() {
	for _, array := range b.spare {
		array.Free()
	}
	b.spare = nil
}

func (b *Builder) spillIndexed(ctx context.Context, first, rows int, fill Fill) error {
	m := &Matrix{Layout: b.matrix.Layout, Backend: b.matrix.Backend}
	m.cover(rows, nil)
	defer m.Free()
	err := m.fillIndexed(ctx, b.stats, fill)
	for i := 0; err == nil && i < len(m.Blocks); i++ {
		block := m.Blocks[i]
		at := (first + block.First) * m.Shape.Width
		if err = b.disk.index.Write(at, block.Index.Host); err == nil && block.Value != nil {
			err = b.disk.value.Write(at, block.Value.Host)
		}
	}
	return err
}

// cover gives the matrix blocks for so many rows, from those that it had if there are enough.
func (m *Matrix) cover(rows int, had []*Block) {
	m.Rows, m.Blocks = rows, had[:0]
	for first := 0; first < rows; first += m.Shape.Rows {
		block := new(Block)
		if len(m.Blocks) < len(had) {
			block = had[len(m.Blocks)]
		}
		block.First, block.Rows = first, min(m.Shape.Rows, rows-first)
		m.Blocks = append(m.Blocks, block)
	}
}

// FinishSpilled is [Builder.Finish] for a builder that spills. Its rows will be read in blocks of the given backend and height.
func (b *Builder) FinishSpilled(rows int, stats []Stats, on *backend.Backend, height int) *Spilled {
	b.describe(rows, stats)
	b.disk.Layout = b.matrix.Layout
	b.disk.backend, b.disk.Shape = on, b.disk.Shape.On(on, height)
	return b.disk
}

// A Window brings some rows of a spilled matrix into memory at a time, always into the same memory.
type Window struct {
	From   *Spilled
	blocks []*Block
}

// Read returns the given rows, which start a block. They last until the next call. Without values,
// the matrix only has their shape.
func (w *Window) Read(ctx context.Context, first, rows int, values bool) (*Matrix, error) {
	s := w.From
	m := &Matrix{Layout: s.Layout, Backend: s.backend}
	if m.cover(rows, w.blocks); len(m.Blocks) > len(w.blocks) {
		w.blocks = m.Blocks
	}
	if !values {
		return m, nil
	}
	return m, parallel.Each(ctx, parallel.Cores(), len(m.Blocks), func(_, i int) (err error) {
		b, row := m.Blocks[i], first+m.Blocks[i].First
		if b.Dense == nil {
			if err := m.allocate(i); err != nil {
				return err
			}
		}
		b.Dense.Changed()
		b.Index.Changed()
		b.Value.Changed()
		b.forgetOrder()
		first, count := row*m.Shape.Width, b.Rows*m.Shape.Width
		if err = s.readDense(m.places(b, s.places), row, b.Rows); b.Index != nil {
			err = errors.Join(err, readPadded(b.Index.Host, s.index, first, count))
		}
		if b.Value != nil {
			err = errors.Join(err, readPadded(b.Value.Host, s.value, first, count))
		}
		return err
	})
}

// readDense fills the places of a block with the given rows.
func (s *Spilled) readDense(dst []float64, first, rows int) error {
	height := s.Shape.Rows
	if height == s.height {
		return s.dense.Read(first*s.places, dst)
	}
	clear(dst)
	for done := 0; done < rows; {
		block, row := (first+done)/s.height, (first+done)%s.height
		count := min(rows-done, s.height-row)
		for place := range s.places {
			if err := s.dense.Read((block*s.places+place)*s.height+row, dst[place*height+done:][:count]); err != nil {
				return err
			}
		}
		done += count
	}
	return nil
}

// readPadded fills dst with so many values, and then zeros.
func readPadded[T spill.Number](dst []T, array spill.Array[T], first, count int) error {
	clear(dst[count:])
	return array.Read(first, dst[:count])
}

// Free releases the window's memory.
func (w *Window) Free() { (&Matrix{Blocks: w.blocks}).Free() }
