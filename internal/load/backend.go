package load

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/glmx/glmx/internal/backend"
	"github.com/glmx/glmx/internal/cost"
	"github.com/glmx/glmx/internal/objective"
	"github.com/glmx/glmx/internal/tally"
)

// job is the size of the fit, as far as it is known.
func (l *loader) job() cost.Job {
	job := cost.Job{Work: l.Work, Rows: cost.Rows{
		Count: float64(cmp.Or(l.First+l.Rows, l.Header.Rows)), Dense: float64(l.places),
		Indexed: float64(l.indexed) + l.Header.Sparse, Predictors: float64(l.outputs()),
	}}
	if l.Likelihood.ForClasses != nil && job.Predictors == 1 {
		job.Predictors = 5 // The classes are not known until they are read.
	}
	return job
}

func (l *loader) openBackend(available float64) (err error) {
	job := l.job()
	job.Streams = job.Streams || l.Header.Rows > newBudget(available, l.Memory, backend.CUDA, l.rowBytes()).residentRows(l.InMemory == "")
	switch {
	case l.Backend != "":
		l.backend, err = backend.Open(l.Backend)
	case l.Memory > 0 && !allowsXLA(float64(l.Memory)):
		l.backend, err = backend.Open(backend.Go)
	default:
		var choice backend.Choice
		choice, err = backend.Choose(job)
		l.backend, l.advice, l.gpuFailure = choice.Backend, choice.Advice, choice.GPUFailure
	}
	return err
}

// choseGPU reports whether the fit is on a GPU that nobody named. One that was named is never replaced.
func (l *loader) choseGPU() bool { return l.Backend == "" && l.backend.Remote() }

// keepStreamOffGPU is for rows that have proved too many for memory: each pass would send them again.
func (l *loader) keepStreamOffGPU() error {
	if !l.choseGPU() {
		return nil
	}
	choice, err := backend.ChooseCPU(l.job())
	if err == nil {
		l.backend, l.advice = choice.Backend, choice.Advice
	}
	return err
}

// A standby is what it takes to move a fit from a GPU that was chosen for it to the CPU.
type standby struct {
	job     cost.Job
	tallest func(*backend.Backend) int // The most rows in a block there.
}

// hold makes the rows in memory the data's. A GPU that was chosen must first agree with the CPU.
func (l *loader) hold(ctx context.Context, d *Data, part *tally.Resident) error {
	if d.Resident = part; l.choseGPU() {
		workspace, outputs, indexed := l.budget.workspace(l.residentRows()), l.outputs(), l.job().Indexed
		d.standby = &standby{l.job(), func(b *backend.Backend) int {
			return rowsWithin(workspace, objective.WorkspaceBytes(b, outputs, indexed))
		}}
	}
	return d.Use(ctx, func() (err error) {
		if d.standby != nil {
			err = part.AgreesWithCPU(ctx)
		}
		if err == nil && d.Rows == nil {
			d.Rows, err = tally.InMemory(ctx, part)
		}
		return err
	})
}

// Use calls work. If a GPU that was chosen fails in it, the rows move to the CPU, and work starts
// again there. The host has them all, so a source is never read twice.
func (d *Data) Use(ctx context.Context, work func() error) error {
	notes := len(d.Notes)
	err := work()
	fault, ok := errors.AsType[*backend.Fault](err)
	if !ok || d.standby == nil || ctx.Err() != nil {
		return err
	}
	d.Notes = slices.Clip(d.Notes[:notes])
	if err := d.moveToCPU(ctx); err != nil {
		return err
	}
	d.noteGPUFailure(fault)
	return work()
}

func (d *Data) noteGPUFailure(cause error) {
	if cause != nil {
		d.note("the fit ran on the CPU, since the GPU failed: %v", cause)
	}
}

func (d *Data) moveToCPU(ctx context.Context) error {
	old, s := d.Resident, d.standby
	choice, err := backend.ChooseCPU(s.job)
	if d.standby, d.Rows = nil, nil; err != nil {
		return err
	}
	old.Free()
	if err := old.X.MoveTo(ctx, choice.Backend, old.Params.Outputs, s.tallest(choice.Backend)); err != nil {
		return err
	}
	part, err := tally.NewResident(ctx, old.X, old.Likelihood, old.Labels, old.Meter)
	if err != nil {
		return err
	}
	d.Resident, d.Backend, d.Advice = part, choice.Name(), choice.Advice
	d.Rows, err = tally.InMemory(ctx, part)
	return err
}
