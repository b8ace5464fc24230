package objective

import (
	"github.com/glmx/glmx/internal/backend"
	"github.com/glmx/glmx/internal/design"
	"github.com/glmx/glmx/internal/likelihood"
	"github.com/glmx/glmx/internal/linalg"
)

// LocalRows is the most in a run. On XLA every run is padded to it, so its graph can be compiled before any row is read.
const LocalRows = 4096

// Local gives each row's loss, slope and curvature at an eta that the host has worked out, for a likelihood of one predictor.
// Runs of different lanes may be evaluated at once.
type Local struct {
	program *backend.Program
	height  int
	labels  []blockArrays // For each run.
	lanes   []localLane
}

type localLane struct {
	eta       *backend.Array[float64]
	constants []*backend.Array[float64]
	results   []float64
}

func localProgram(b *backend.Backend, of *likelihood.Likelihood, height int) *backend.Program {
	return newGraphs(of, design.Shape{Rows: height}, false).program(b, local)
}

// PrecompileLocal starts on the graph that [Objective.Local] will need.
func PrecompileLocal(b *backend.Backend, of *likelihood.Likelihood) {
	if b.Kind != backend.Go {
		localProgram(b, of, LocalRows).Precompile()
	}
}

// Local returns that of the given rows, which are cut into runs for each lane. The caller frees it.
func (o *Objective) Local(rows Rows, runs [][]design.Stretch) (_ *Local, err error) {
	b, l := o.X.Backend, &Local{height: LocalRows, lanes: make([]localLane, len(runs))}
	if b.Kind == backend.Go {
		l.height = 1
		for _, own := range runs {
			for _, run := range own {
				l.height = max(l.height, run.End-run.First)
			}
		}
	}
	l.program = localProgram(b, o.Likelihood, l.height)
	waited, err := l.program.Wait()
	o.Meter.Compiling.Add(int64(waited))
	array := func(lane int, values []float64, length int) (a *backend.Array[float64]) {
		if err == nil {
			a, err = backend.ArrayOf(b, lane, values, 1, length)
		}
		return a
	}
	for k, own := range runs {
		l.lanes[k] = localLane{eta: array(k, nil, l.height), results: make([]float64, 1+2*l.height)}
		for _, constant := range o.Likelihood.Constants {
			l.lanes[k].constants = append(l.lanes[k].constants, array(k, []float64{constant}, 1))
		}
		for _, run := range own {
			l.labels = append(l.labels, blockArrays{y: array(k, run.Of(rows.Y), l.height), weight: array(k, run.Of(rows.Weight), l.height)})
		}
	}
	if err != nil {
		l.Free()
		return nil, err
	}
	return l, nil
}

// At returns the weighted loss of a run, and its rows' slopes and curvatures, which last until the lane's next call.
// The offsets, which may be nil, are added to eta.
func (l *Local) At(run design.Stretch, eta, offsets []float64) (loss float64, slopes, curvatures []float64, err error) {
	lane, labels := l.lanes[run.Lane], l.labels[run.Index]
	copy(lane.eta.Host, eta)
	linalg.Axpy(lane.eta.Host, 1, offsets)
	inputs := []backend.Input{labels.y, labels.weight}
	for _, constant := range lane.constants {
		inputs = append(inputs, constant)
	}
	out, err := only(l.program.Run(run.Lane, append(inputs, lane.eta)...))
	if err != nil {
		return 0, nil, nil, err
	}
	defer out.Free()
	err = out.Read(lane.results)
	return lane.results[0], lane.results[1:][:len(eta)], lane.results[1+l.height:][:len(eta)], err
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
	for _, lane := range l.lanes {
		lane.eta.Free()
		for _, constant := range lane.constants {
			constant.Free()
		}
	}
}
