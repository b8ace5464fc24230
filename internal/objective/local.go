package objective

import (
	"cmp"

	"github.com/glmx/glmx/internal/backend"
	"github.com/glmx/glmx/internal/cost"
	"github.com/glmx/glmx/internal/design"
	"github.com/glmx/glmx/internal/likelihood"
	"github.com/glmx/glmx/internal/linalg"
)

// LocalRows is the height of a run for about so many rows, of so many dense numbers. A call on XLA takes as long as several
// thousand rows do, so runs are few, as far as their columns stay in cache. They are padded to it, so the estimate may be a little off.
func LocalRows(b *backend.Backend, rows, dense int) int {
	most := max(1024, min(design.LaneRows, 2*cost.BlockNumbers/dense))
	if b.Kind == backend.Go {
		return min(most, cost.GoBlockRows)
	}
	each := (rows + rows/16) / b.Workers
	return design.RoundUp(max(256, each/(1+each/most)))
}

// Local gives each row's loss, slope and curvature at an eta that the host has worked out, for a likelihood of one predictor.
// Runs of different workers may be evaluated at once.
type Local struct {
	program *backend.Program
	height  int
	labels  []blockArrays // For each run.
	workers []localWorker
}

type localWorker struct {
	eta       *backend.Array[float64]
	constants []*backend.Array[float64]
	results   []float64
}

func localProgram(b *backend.Backend, of *likelihood.Likelihood, height int) *backend.Program {
	return newGraphs(of, design.Shape{Rows: height}, false).program(b, local)
}

// PrecompileLocal starts on the graph that [Objective.Local] will need for runs of so many rows.
func PrecompileLocal(b *backend.Backend, of *likelihood.Likelihood, height int) {
	if b.Kind != backend.Go {
		localProgram(b, of, height).Precompile()
	}
}

// LocalRows is the most in a run: that for which a graph was compiled, if one was.
func (o *Objective) LocalRows() int {
	return cmp.Or(o.X.Stretch, LocalRows(o.X.Backend, o.X.Rows, o.X.Shape.Dense))
}

// Local returns that of the given rows, which are cut into runs. The caller frees it.
func (o *Objective) Local(rows Rows, runs []design.Stretch) (_ *Local, err error) {
	b, l := o.X.Backend, &Local{height: o.LocalRows()}
	if b.Kind == backend.Go {
		l.height = 1
		for _, run := range runs {
			l.height = max(l.height, run.End-run.First)
		}
	}
	l.program = localProgram(b, o.Likelihood, l.height)
	waited, err := l.program.Wait()
	o.Meter.Compiling.Add(int64(waited))
	array := func(worker int, values []float64, length int) (a *backend.Array[float64]) {
		if err == nil {
			a, err = backend.ArrayOf(b, worker, values, 1, length)
		}
		return a
	}
	for _, run := range runs {
		k := run.Worker
		if k == len(l.workers) {
			l.workers = append(l.workers, localWorker{eta: array(k, nil, l.height), results: make([]float64, 1+2*l.height)})
			for _, constant := range o.Likelihood.Constants {
				l.workers[k].constants = append(l.workers[k].constants, array(k, []float64{constant}, 1))
			}
		}
		l.labels = append(l.labels, blockArrays{y: array(k, run.Of(rows.Y), l.height), weight: array(k, run.Of(rows.Weight), l.height)})
	}
	if err != nil {
		l.Free()
		return nil, err
	}
	return l, nil
}

// At returns the weighted loss of a run, and its rows' slopes and curvatures, which last until the worker's next call.
// The offsets, which may be nil, are added to eta.
func (l *Local) At(run design.Stretch, eta, offsets []float64) (loss float64, slopes, curvatures []float64, err error) {
	worker, labels := l.workers[run.Worker], l.labels[run.Index]
	copy(worker.eta.Host, eta)
	linalg.Axpy(worker.eta.Host, 1, offsets)
	inputs := []backend.Input{labels.y, labels.weight}
	for _, constant := range worker.constants {
		inputs = append(inputs, constant)
	}
	out, err := only(l.program.Run(run.Worker, append(inputs, worker.eta)...))
	if err != nil {
		return 0, nil, nil, err
	}
	defer out.Free()
	err = out.Read(worker.results)
	return worker.results[0], worker.results[1:][:len(eta)], worker.results[1+l.height:][:len(eta)], err
}

// Free releases what it holds on the backend. A nil one is fine.
func (l *Local) Free() {
	if l == nil {
		return
	}
	for _, a := range l.labels {
		a.y.Free()
		a.weight.Free()
	}
	for _, worker := range l.workers {
		worker.eta.Free()
		for _, constant := range worker.constants {
			constant.Free()
		}
	}
}
