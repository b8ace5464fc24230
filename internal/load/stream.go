package load

import (
	"cmp"
	"context"
	"slices"

	"github.com/glmx/glmx/internal/backend"
	"github.com/glmx/glmx/internal/design"
	"github.com/glmx/glmx/internal/frame"
	"github.com/glmx/glmx/internal/likelihood"
	"github.com/glmx/glmx/internal/objective"
	"github.com/glmx/glmx/internal/parallel"
	"github.com/glmx/glmx/internal/reduce"
	"github.com/glmx/glmx/internal/spill"
	"github.com/glmx/glmx/internal/tally"
	"github.com/glmx/glmx/internal/watch"
)

// A stream is encoded rows on the disk.
type stream struct {
	x        *design.Spilled
	file     *spill.File
	vectors  [5]*spill.Array[float64] // As [vectorsOf] lists them; nil where there is none.
	clusters []*spill.Array[int32]
	watch    watch.Files

	likelihood *likelihood.Likelihood
	meter      *objective.Meter
	origin     int    // The place of its first row among those of all shards.
	rows       int    // In a window.
	slots      []slot // One for each window that may be under way.
}

// A slot is the memory of one window.
type slot struct {
	x      design.Window
	labels tally.Labels
}

func vectorsOf(l *tally.Labels) [5]*[]float64 {
	return [5]*[]float64{&l.Y, &l.Weight, &l.Offset, &l.Freq, &l.Trials}
}

func (s *store) encodeOnDisk(ctx context.Context, encoder *frame.Encoder, l *likelihood.Likelihood) (_ *stream, err error) {
	moved := s.choseGPU()
	if moved { // Each pass would send the rows there again.
		if s.on, err = backend.ChooseCPU(s.job(s.rows)); err != nil {
			return nil, err
		}
	}
	to := &stream{watch: s.watch, likelihood: l, meter: s.meter, origin: s.sampler.origin, clusters: make([]*spill.Array[int32], len(s.spec.Clusters))}
	if to.file, err = spill.Create(); err != nil {
		return nil, err
	}
	s.meter.Passes.Add(1) // The scan.
	height := s.finalHeight(moved)
	objective.Precompile(s.on.Backend, l, s.builder.Shape().On(s.on.Backend, height), len(s.plan.Parsed.Offsets) > 0)
	err = parallel.Each(ctx, 1, s.windows(), func(_, k int) error {
		w, err := s.window(k)
		if err != nil {
			return err
		}
		rows, err := encoder.Encode(ctx, w)
		for k, values := range vectorsOf(&rows.Labels) {
			err = cmp.Or(err, write(to.file, &to.vectors[k], s.rows, w.First, *values))
		}
		for k, way := range rows.Clusters {
			err = cmp.Or(err, write(to.file, &to.clusters[k], s.rows, w.First, way))
		}
		return err
	})
	if err != nil {
		to.file.Close()
		return nil, err
	}
	to.x = s.builder.FinishSpilled(s.rows, s.inHand.Copied.Stats, s.on.Backend, height)
	to.x.Memory = s.spare()
	lanes, blocks := s.windowsAtOnce(height, to.x.Columns)
	for to.rows = blocks * height; len(to.slots) < lanes; {
		to.slots = append(to.slots, slot{design.Window{From: to.x}, tally.Labels{Clusters: make([][]int32, len(to.clusters))}})
	}
	return to, nil
}

// windowsAtOnce is how many windows a pass may have under way, and how many blocks each has.
func (s *store) windowsAtOnce(height, columns int) (lanes, blocks int) {
	// Every window makes a Hessian of its own, which should be small beside its rows.
	size, workers := float64(s.outputs*columns), s.on.Workers
	lanes, blocks = tally.Lanes, max(1, s.budget.windowRows(s.rows, max(usualWindow(), 64*min(size*size, 4e7)))/height)
	if each := float64(height)*s.workspaceBytes() + size*s.gradientBytes(); tally.Lanes*each > s.budget.workspace(0) {
		lanes, blocks = 1, max(blocks, workers)
	}
	if blocks > workers {
		blocks -= blocks % workers
	}
	return lanes, blocks
}

// write stores some rows of a vector, unless there is no such vector.
func write[T spill.Number](file *spill.File, array **spill.Array[T], rows, first int, values []T) error {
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
			s.slots[i].x.Free()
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
	x, err := slot.x.Read(ctx, first, rows, withX)
	for i, values := range vectorsOf(&slot.labels) {
		if s.vectors[i] != nil {
			*values = fetch(*values, *s.vectors[i], first, rows, &err)
		}
	}
	for k, way := range s.clusters {
		slot.labels.Clusters[k] = fetch(slot.labels.Clusters[k], *way, first, rows, &err)
	}
	if err != nil {
		return nil, err
	}
	part, err := tally.NewResident(ctx, x, s.likelihood, slot.labels, s.meter)
	if err == nil {
		part.First, part.Partial = s.origin+first, true
	}
	return part, err
}
