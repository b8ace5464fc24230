package load

import (
	"cmp"
	"context"

	"github.com/glmx/glmx/internal/design"
	"github.com/glmx/glmx/internal/objective"
	"github.com/glmx/glmx/internal/parallel"
	"github.com/glmx/glmx/internal/spill"
	"github.com/glmx/glmx/internal/tally"
	"github.com/glmx/glmx/internal/watch"
	"github.com/glmx/glmx/model/family"
)

// A stream is finished rows on the disk. It implements [tally.Far].
type stream struct {
	x        *design.Spilled
	file     *spill.File
	vectors  [5]*spill.Array[float64] // As [finished.vectors] lists them; nil where there is none.
	clusters []*spill.Array[int32]
	shifts   []float64
	watch    watch.Files

	family  *family.Spec
	outputs int
	meter   *objective.Meter
	rows    int    // In a window.
	slots   []slot // One for each window that may be under way.
}

// A slot is the memory of one window.
type slot struct {
	design.Window
	finished
}

func (f *finished) vectors() [5]*[]float64 {
	return [5]*[]float64{&f.Y, &f.Weight, &f.Offset, &f.freq, &f.trials}
}

func (f *finished) part(ctx context.Context, x *design.Matrix, spec *family.Spec, outputs int, meter *objective.Meter) (*tally.Part, error) {
	o, err := objective.New(ctx, x, spec, outputs, f.Rows, meter)
	if err != nil {
		return nil, err
	}
	return &tally.Part{Objective: o, Freq: f.freq, Trials: f.trials, Clusters: f.clusters}, nil
}

func (l *loader) finishOnDisk(ctx context.Context, d *Data, how *settled, starts []int) (_ *stream, err error) {
	s, rows := &stream{watch: l.watch, family: l.family, outputs: l.outputs(), meter: l.meter}, l.First+l.Rows
	if s.file, err = spill.Create(); err != nil {
		return nil, err
	}
	l.meter.Passes.Add(1) // The scan.
	height := l.finalHeight()
	objective.Precompile(l.backend, l.family, l.builder.Shape().On(l.backend, height), l.outputs(), len(l.model.Offsets) > 0)
	known := make([][]int32, len(l.clusters))
	s.clusters = make([]*spill.Array[int32], len(l.clusters))
	err = l.eachWindow(ctx, how.How, func(w *window) error {
		f, err := l.finishWindow(ctx, d, w, how, starts, known)
		for k, values := range f.vectors() {
			err = cmp.Or(err, store(s.file, &s.vectors[k], rows, l.First, *values))
		}
		for k, way := range f.clusters {
			err = cmp.Or(err, store(s.file, &s.clusters[k], rows, l.First, way))
		}
		return err
	})
	if err != nil {
		s.file.Close()
		return nil, err
	}
	s.x, s.shifts, l.builder = l.builder.FinishSpilled(rows, l.stats, l.backend, height), l.builder.Shifts(), nil
	s.x.Memory = l.spare()
	// Every window makes a Hessian of its own, which should be small beside its rows.
	size := float64(s.outputs * s.x.Columns)
	blocks := max(1, l.budget.windowRows(rows, max(usualWindow(), 64*min(size*size, 4e7)))/height)
	lanes, workers := tally.Lanes, l.backend.Workers
	if each := float64(height)*l.workspaceBytes() + size*l.gradientBytes(); tally.Lanes*each > l.budget.workspace(0) {
		lanes, blocks = 1, max(blocks, workers)
	}
	if blocks > workers {
		blocks -= blocks % workers
	}
	s.rows, s.slots = blocks*height, make([]slot, lanes)
	for i := range s.slots {
		s.slots[i].From, s.slots[i].clusters = s.x, make([][]int32, len(s.clusters))
	}
	return s, nil
}

// store writes some rows of a vector, unless there is no such vector.
func store[T spill.Number](file *spill.File, array **spill.Array[T], rows, first int, values []T) error {
	if values == nil {
		return nil
	} else if *array == nil {
		*array = new(spill.NewArray[T](file, rows))
	}
	return (*array).Write(first, values)
}

func (s *stream) free() {
	if s != nil {
		for i := range s.slots {
			s.slots[i].Free()
		}
		s.file.Close()
		s.x.Free()
	}
}

// Cost is that of copying from the system's cache.
func (s *stream) Cost() float64 { return 0.25 * (8*float64(s.x.Shape.Dense) + 8*s.x.Indexed + 16) }

// Ask has a few windows under way at once, so that some are read while others are computed on.
func (s *stream) Ask(ctx context.Context, batch tally.Batch) (all []tally.Answer, err error) {
	if batch.NeedsX() {
		s.meter.Passes.Add(1)
	}
	sums := make([][]tally.Answer, len(s.slots))
	if batch.IsLarge() {
		sums = sums[:1]
	}
	err = parallel.Each(ctx, len(sums), (s.x.Rows+s.rows-1)/s.rows, func(lane, k int) error {
		part, err := s.read(ctx, &s.slots[lane], k*s.rows, batch.NeedsX())
		if err != nil {
			return err
		}
		defer part.Free()
		answers, err := batch.Answer(ctx, part)
		sums[lane] = tally.Merge(sums[lane], answers)
		return err
	})
	for _, sum := range sums {
		all = tally.Merge(all, sum)
	}
	return all, cmp.Or(err, s.watch.Check())
}

// read returns the window that starts at the given row.
func (s *stream) read(ctx context.Context, slot *slot, first int, withX bool) (*tally.Part, error) {
	rows := min(s.rows, s.x.Rows-first)
	x, err := slot.Read(ctx, first, rows, withX)
	for i, values := range slot.vectors() {
		if s.vectors[i] != nil {
			*values = fetch(*values, *s.vectors[i], first, rows, &err)
		}
	}
	for k, way := range s.clusters {
		slot.clusters[k] = fetch(slot.clusters[k], *way, first, rows, &err)
	}
	if err != nil {
		return nil, err
	}
	part, err := slot.part(ctx, x, s.family, s.outputs, s.meter)
	if err == nil {
		part.First, part.Partial = first, true
	}
	return part, err
}
