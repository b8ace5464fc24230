package load

import (
	"cmp"
	"context"
	"math"

	"github.com/glmx/glmx/internal/design"
	"github.com/glmx/glmx/internal/likelihood"
	"github.com/glmx/glmx/internal/memory"
	"github.com/glmx/glmx/internal/objective"
	"github.com/glmx/glmx/internal/setting"
	"github.com/glmx/glmx/internal/watch"
	"github.com/glmx/glmx/internal/words"
	"github.com/glmx/glmx/table"
)

// start chooses the backend, and readies the blocks.
func (l *loader) start() error {
	available := memory.Available()
	if err := l.openBackend(available); err != nil {
		return err
	}
	l.scannedFor, l.budget = l.backend, newBudget(available, l.Memory, l.backend.Kind, l.rowBytes())
	if err := l.reserve(1); err != nil {
		return err
	}
	rows, streams := l.Header.Rows, l.mustSpill(l.Header.Rows)
	if streams {
		rows = l.budget.windowRows(rows, usualWindow())
	}
	l.height = cmp.Or(l.height, l.blockRows(rows))
	l.builder = design.NewBuilder(l.backend, l.height, l.places, l.formula.Intercept)
	if l.stats, l.gapsIn = make([]design.Stats, l.places), make([]int, len(l.streamed)); l.shifts != nil {
		l.builder.FixShifts(l.shifts)
	}
	if l.sampler == nil {
		l.sampler = newSampler(l.sampleRows(min(l.budget.sampleBytes(), 64e6)), l.Header.Rows)
		if l.isSample {
			l.sampler.from = math.MaxInt
		} else if !streams {
			l.sampler.from = l.budget.residentRows(l.InMemory == "")
		}
	}
	if l.InMemory == "" {
		l.Query.ChunkRows = int(min(l.budget.readerBytes()/l.chunkRowBytes(), 1<<40))
	}
	if l.watch = watch.New(l.Header.Files...); !(l.Likelihood.Response.Kind == likelihood.Class) {
		l.precompile(1)
	}
	if streams {
		return l.spill(l.Header.Rows)
	}
	return nil
}

// blockRows is the height of a block for about so many rows.
func (l *loader) blockRows(rows int) int {
	return design.BlockRows(l.backend, rows, l.places+1, l.indexed, l.outputs())
}

// mustSpill reports whether so many rows are more than may stay in memory, and have not yet gone to the disk.
func (l *loader) mustSpill(rows int) bool {
	return l.shelf == nil && !l.isSample && rows > l.budget.residentRows(l.InMemory == "")
}

func (l *loader) precompile(outputs int) {
	if l.indexed == 0 && l.Header.Sparse == 0 {
		objective.Precompile(l.backend, l.Likelihood.Of(make([]string, outputs)), l.builder.Shape(), len(l.model.Offsets) > 0)
	}
}

// guessClasses takes the classes of the first chunk for all. A wrong guess costs only a compilation.
func (l *loader) guessClasses(chunk *table.Chunk) {
	values, err := chunk.Column(0, new(table.Values)) // The response is requested first.
	if values.Codes == nil {
		values = new(table.Values).Levelled(values.Numbers)
	}
	if outputs := cmp.Or(len(l.Classes), len(values.Levels)); err == nil && outputs > 2 && outputs <= 200 {
		l.precompile(outputs)
	}
}

// spill has the rows go to the disk, since so many do not fit in memory.
func (l *loader) spill(rows int) (err error) {
	if l.InMemory != "" {
		remedy := setting.Phrase("use fewer columns ({Config.Features}) or fewer rows, or a larger machine")
		if l.Memory > 0 {
			remedy = "raise {Config.Memory}, or use fewer columns ({Config.Features}) or fewer rows"
		}
		return setting.Errorf("%s needs all the rows in memory, but %s, at about %d rows, would take %s, and %s is available: %s",
			l.InMemory, l.Header.Name, rows, words.Bytes(float64(rows)*l.budget.rowBytes), words.Bytes(float64(l.budget.residentRows(false))*l.budget.rowBytes), remedy)
	}
	blocks := max(1, l.budget.windowRows(rows, 8*usualWindow())/l.height)
	if l.shelf, err = newShelf(blocks * l.height); err != nil {
		return err
	}
	l.whole, l.expected = nil, l.shelf.rows
	return l.builder.Spill()
}

// scan reads every row. Afterwards they are all in hand, or all on the shelf.
func (l *loader) scan(ctx context.Context, reader table.Reader) error {
	if err := l.start(); err != nil {
		return err
	}
	if l.Memory > 0 {
		l.Query.Memory = l.Header.Held + l.budget.readerBytes() + pieceBytes()
	}
	if err := reader.Scan(ctx, l.Query, func(chunk *table.Chunk) (func() error, error) { return l.visit(ctx, chunk) }); err != nil {
		return err
	}
	l.sparseColumns = max(l.Header.SparseWidth, countSparseColumns(l.sparse))
	if l.shelf == nil {
		return nil
	}
	return cmp.Or(l.shelve(true), l.watch.Check())
}

// visit copies a chunk's plain numeric columns into the blocks, and keeps the others.
func (l *loader) visit(ctx context.Context, chunk *table.Chunk) (func() error, error) {
	if chunk.First == 0 && (l.Likelihood.Response.Kind == likelihood.Class) {
		l.guessClasses(chunk)
	}
	chunk, keepSample := l.sampler.tap(chunk, len(l.Query.Columns))
	stats, gapsIn, gaps, err := l.putStreamed(ctx, chunk)
	if err != nil {
		return nil, err
	}
	sparse := cloneRows(chunk.Sparse)
	commit, err := l.Visit(ctx, chunk)
	return func() error {
		for i, column := range l.streamed {
			l.stats[column.place].Add(stats[i])
			l.gapsIn[i] += gapsIn[i]
		}
		if l.gaps = append(l.gaps, gaps...); chunk.Sparse != nil {
			l.sparse = append(l.sparse, sparse)
		}
		rows := chunk.First + chunk.Rows
		if keepSample(); l.Progress != nil {
			l.Progress(rows, l.Header.Rows)
		}
		err := commit()
		if err == nil {
			err = l.reserve(float64(rows) / float64(max(rows, l.Header.Rows)))
		}
		if err == nil && l.mustSpill(rows) {
			err = l.spill(max(rows, l.Header.Rows))
		}
		if err == nil && l.shelf != nil {
			err = l.shelve(false)
		}
		return err
	}, err
}
