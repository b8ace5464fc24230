package load

import (
	"cmp"
	"context"
	"slices"

	"github.com/glmx/glmx/internal/design"
	"github.com/glmx/glmx/internal/likelihood"
	"github.com/glmx/glmx/internal/objective"
	"github.com/glmx/glmx/internal/watch"
	"github.com/glmx/glmx/table"
)

// scan reads every row. Afterwards they are all in hand, or all on the disk.
func (s *store) scan(ctx context.Context, reader table.Reader) error {
	header, query := reader.Header(), s.plan.Query
	if err := s.start(header); err != nil {
		return err
	}
	if s.canStream() {
		query.ChunkRows = int(min(s.budget.readerBytes()/s.chunkRowBytes(), 1<<40))
	}
	if s.spec.Memory > 0 {
		query.Memory = header.Held + s.budget.readerBytes() + pieceBytes()
	}
	if err := reader.Scan(ctx, query, func(chunk *table.Chunk) (func() error, error) { return s.visit(ctx, chunk) }); err != nil {
		return err
	}
	s.sparseColumns = max(header.SparseWidth, countSparseColumns(s.inHand.Sparse))
	if s.spilled == nil {
		return nil
	}
	return cmp.Or(s.flush(true), s.watch.Check())
}

// start readies the blocks.
func (s *store) start(header *table.Header) error {
	if err := s.reserve(1); err != nil {
		return err
	}
	rows, streams := header.Rows, s.mustSpill(header.Rows)
	if streams {
		rows = s.budget.windowRows(rows, usualWindow())
	}
	s.height, s.watch, s.inHand.Expected = cmp.Or(s.height, s.blockRows(rows)), watch.New(header.Files...), header.Rows
	s.builder = design.NewBuilder(s.on.Backend, s.height, s.plan.Places, s.plan.Parsed.Intercept)
	if s.shifts != nil {
		s.builder.FixShifts(s.shifts)
	}
	if s.sampler == nil {
		s.sampler = newSampler(s.sampleRows(min(s.budget.sampleBytes(), 64e6)), header.Rows, 0)
		if !streams {
			s.sampler.from = s.budget.residentRows(s.canStream())
		}
	}
	if s.spec.Likelihood.ForClasses == nil {
		s.precompile(nil)
	}
	if streams {
		return s.spill(header.Rows)
	}
	return nil
}

// blockRows is the height of a block for about so many rows.
func (s *store) blockRows(rows int) int {
	return design.BlockRows(s.on.Backend, rows, s.plan.Places+1, s.plan.Indexed, s.outputs)
}

func (s *store) precompile(classes []string) {
	if l := s.spec.Likelihood.Of(classes); s.takesColumns(l) {
		s.stretch = objective.LocalRows(s.on.Backend, s.inHand.Expected, s.plan.Places+1)
		objective.PrecompileLocal(s.on.Backend, l, s.stretch)
	} else if s.plan.Indexed == 0 && s.plan.Header.Sparse == 0 {
		objective.Precompile(s.on.Backend, l, s.builder.Shape().On(s.on.Backend, s.heightFor(l.Outputs())), len(s.plan.Parsed.Offsets) > 0)
	}
}

// takesColumns reports whether a fit of rows in memory would multiply them on the host, and so need no graph of a pass.
func (s *store) takesColumns(l *likelihood.Likelihood) bool {
	return s.spec.Work.Proximal && len(l.Predictors) == 1 && !s.on.Remote()
}

// guessClasses takes the classes of the first chunk for all. A wrong guess costs only a compilation.
func (s *store) guessClasses(chunk *table.Chunk) {
	values, err := chunk.Column(0, new(table.Values)) // The response is requested first.
	if values.Codes == nil {
		values = new(table.Values).Levelled(values.Numbers)
	}
	if classes := cmp.Or(len(s.spec.Classes), len(values.Levels)); err == nil && classes > 2 && classes <= 200 {
		s.precompile(make([]string, classes))
	}
}

// visit copies a chunk's plain numeric columns into the blocks, and keeps the others.
func (s *store) visit(ctx context.Context, chunk *table.Chunk) (func() error, error) {
	if chunk.First == 0 && s.spec.Likelihood.ForClasses != nil {
		s.guessClasses(chunk)
	}
	chunk, keepSample := s.sampler.tap(chunk, len(s.plan.Query.Columns))
	copied, err := s.plan.CopyPlain(ctx, s.builder, chunk)
	if err != nil {
		return nil, err
	}
	sparse := cloneRows(chunk.Sparse)
	commit, err := s.inHand.Visit(ctx, chunk)
	return func() error {
		s.rows, s.inHand.Sparse = s.rows+chunk.Rows, append(s.inHand.Sparse, sparse...)
		s.inHand.Copied.Add(copied)
		keepSample()
		if s.spec.Progress != nil {
			s.spec.Progress(s.rows, s.plan.Header.Rows)
		}
		if err := commit(); err != nil {
			return err
		}
		return s.makeRoom(max(s.rows, s.plan.Header.Rows), false)
	}, err
}

func cloneRows(rows *table.SparseRows) []table.SparseRows {
	if rows == nil {
		return nil
	}
	from, to := rows.Start[0], rows.Start[len(rows.Start)-1]
	clone := table.SparseRows{Start: slices.Clone(rows.Start), Index: slices.Clone(rows.Index[from:to]), Value: slices.Clone(rows.Value[from:to])}
	for i := range clone.Start {
		clone.Start[i] -= from
	}
	return []table.SparseRows{clone}
}
