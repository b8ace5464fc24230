package load

import (
	"cmp"
	"context"
	"slices"

	"github.com/glmx/glmx/internal/design"
	"github.com/glmx/glmx/internal/likelihood"
	"github.com/glmx/glmx/internal/objective"
	"github.com/glmx/glmx/internal/reduce"
	"github.com/glmx/glmx/internal/spill"
	"github.com/glmx/glmx/internal/tally"
	"github.com/glmx/glmx/internal/watch"
)

// A stream is finished rows on the disk. It implements [tally.Far].
type stream struct {
	x        *design.Spilled
	file     *spill.File
	vectors  [5]*spill.Array[float64] // As [finished.vectors] lists them; nil where there is none.
	clusters []*spill.Array[int32]
	shifts   []float64
	watch    watch.Files

	family  *likelihood.Likelihood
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

func (f *finished) part(ctx context.Context, x *design.Matrix, spec *likelihood.Likelihood, meter *objective.Meter) (*tally.Resident, error) {
	return tally.NewResident(ctx, x, spec, tally.Labels{Rows: f.Rows, Freq: f.freq, Trials: f.trials, Clusters: f.clusters}, meter)
}

func (l *loader) finishOnDisk(ctx context.Context, d *Data, how *settled, starts []int) (_ *stream, err error) {
	s, rows := &stream{watch: l.watch, family: l.fitted(), outputs: l.outputs(), meter: l.meter}, l.First+l.Rows
	if s.file, err = spill.Create(); err != nil {
		return nil, err
	}
	l.meter.Passes.Add(1) // The scan.
	height := l.finalHeight()
	objective.Precompile(l.backend, l.fitted(), l.builder.Shape().On(l.backend, height), len(l.model.Offsets) > 0)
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

func (s *stream) Ask(ctx context.Context, batch ...tally.Question) ([]reduce.Answer, error) {
	needsX, lanes := slices.ContainsFunc(batch, tally.NeedsX), len(s.slots)
	if needsX {
		s.meter.Passes.Add(1)
	}
	if slices.ContainsFunc(batch, tally.IsLarge) {
		lanes = 1
	}
	all, err := reduce.Over(ctx, batch, (s.x.Rows+s.rows-1)/s.rows, lanes, func(lane, k int, use func(*tally.Resident) error) error {
		part, err := s.read(ctx, &s.slots[lane], k*s.rows, needsX)
		if err != nil {
			return err
		}
		defer part.Free()
		return use(part)
	})
	return all, cmp.Or(err, s.watch.Check())
}

// read returns the window that starts at the given row.
func (s *stream) read(ctx context.Context, slot *slot, first int, withX bool) (*tally.Resident, error) {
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
	part, err := slot.part(ctx, x, s.family, s.meter)
	if err == nil {
		part.First, part.Partial = first, true
	}
	return part, err
}
