package load

import (
	"context"
	"errors"
	"slices"

	"github.com/glmx/glmx/internal/backend"
	"github.com/glmx/glmx/internal/cost"
	"github.com/glmx/glmx/internal/memory"
	"github.com/glmx/glmx/internal/objective"
	"github.com/glmx/glmx/internal/tally"
)

// job is the size of the fit, as far as it is known.
func (s *store) job(rows int) cost.Job {
	job := cost.Job{Work: s.spec.Work, Rows: cost.Rows{
		Count: float64(rows), Dense: float64(s.plan.Places),
		Indexed: float64(s.plan.Indexed) + s.plan.Header.Sparse, Predictors: float64(s.outputs),
	}}
	if s.spec.Likelihood.ForClasses != nil && job.Predictors == 1 {
		job.Predictors = 5 // The classes are not known until they are read.
	}
	return job
}

// open chooses the backend for about so many rows, and with it the budget.
func (s *store) open(rows int) (err error) {
	job, available := s.job(rows), memory.Available()
	job.Streams = job.Streams || rows > newBudget(available, s.spec.Memory, backend.CUDA, s.rowBytes()).residentRows(s.canStream())
	switch {
	case s.spec.Backend != "":
		s.on.Backend, err = backend.Open(s.spec.Backend)
	case s.spec.Memory > 0 && !allowsXLA(float64(s.spec.Memory)):
		s.on.Backend, err = backend.Open(backend.Go)
	default:
		s.on, err = backend.Choose(job)
	}
	if err == nil {
		s.budget = newBudget(available, s.spec.Memory, s.on.Kind, s.rowBytes())
	}
	return err
}

// reconsider moves a job in memory from the Go backend to XLA, if it has proved to have too many classes for the first.
func (s *store) reconsider() (err error) {
	if s.spec.Backend != "" || s.spec.Memory > 0 || s.on.Kind != backend.Go || s.outputs == 1 {
		return nil
	}
	failure := s.on.GPUFailure
	s.on, err = backend.ChooseCPU(s.job(s.rows))
	s.on.GPUFailure = failure
	return err
}

// choseGPU reports whether the fit is on a GPU that nobody named. One that was named is never replaced.
func (s *store) choseGPU() bool { return s.spec.Backend == "" && s.on.Remote() }

// A standby is what it takes to move a fit from a GPU that was chosen for it to the CPU.
type standby struct {
	job     cost.Job
	tallest func(*backend.Backend) int // The most rows in a block there.
}

// hold makes a set of the rows in memory. A GPU that was chosen must first agree with the CPU.
func (d *Data) hold(ctx context.Context, s *store) error {
	if s.choseGPU() {
		workspace, outputs, indexed := s.budget.workspace(s.residentRows()), s.outputs, s.job(s.rows).Indexed
		d.standby = &standby{s.job(s.rows), func(b *backend.Backend) int {
			return rowsWithin(workspace, objective.WorkspaceBytes(b, outputs, indexed))
		}}
	}
	return d.Use(ctx, func() (err error) {
		if d.standby != nil {
			err = d.Resident.AgreesWithCPU(ctx)
		}
		if err == nil && d.Rows == nil {
			d.Rows, err = tally.InMemory(ctx, d.Resident)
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
		d.Notes = append(d.Notes, "the fit ran on the CPU, since the GPU failed: "+cause.Error())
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
