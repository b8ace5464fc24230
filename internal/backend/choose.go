package backend

import (
	"errors"

	"github.com/glmx/glmx/internal/parallel"
	"github.com/glmx/glmx/internal/plugin"
)

// A Job is the size of a fit, as far as it is known before the data is read.
type Job struct {
	Rows    float64
	Dense   float64 // Numbers in a row.
	Indexed float64 // Levels and sparse entries in a row.
	Outputs float64 // Classes of a multinomial model; otherwise 1.
	Work
}

// Work is what a fit will do with its rows.
type Work struct {
	Passes  float64 // About how many it will make.
	Lasso   bool
	Streams bool // Each pass reads them anew.
}

func (j Job) passes() float64 {
	if j.Lasso { // It keeps at most as many columns as there are rows, and most passes see only those.
		return j.Passes * min(1, j.Rows/max(1, j.Dense))
	}
	return j.Passes
}

// pass is the seconds of one, from its costs in nanoseconds.
func (j Job) pass(perRow, perNumber, perProduct, perIndexed float64) float64 {
	return j.Rows * (j.Outputs*(perRow+j.Indexed*perIndexed) + j.Dense*max(perNumber, j.Outputs*perProduct)) * 1e-9
}

// seconds estimates the time to start, compile and fit on Go or on XLA's CPU. The costs are those of
// one core, rounded from docs/performance.md.
func (j Job) seconds(kind string) float64 {
	cores := float64(parallel.Cores())
	if kind == Go {
		return j.passes() * j.pass(60, 1.5, 1, 16) / min(cores, 16) // Beyond that, memory is the limit.
	}
	return 0.15 + j.passes()*j.pass(12, 0.7, 0.3, 6)/min(cores, 8)
}

// secondsOn is the same for a GPU. The costs come from bare graphs on an H100, not from whole fits,
// and are scaled by the card's rated speeds: most cards have a fiftieth of its float64.
func (j Job) secondsOn(card Card) float64 {
	const start, call, uploadRate = 1.5, 0.001, 7e9
	arithmetic, reading := H100.Flops/card.Flops, H100.Bandwidth/card.Bandwidth
	pass := call + j.pass(0.05*max(reading, arithmetic), 0.006*reading, 0.0001*arithmetic, 0.1*reading)
	bytes := j.Rows * (j.Dense + j.Indexed) * 8
	resent := max(0, bytes-float64(card.capacity()))
	return start + bytes/uploadRate + j.passes()*(pass+resent/uploadRate)
}

func (j Job) gainsFrom(card Card) bool { return j.secondsOn(card) < 0.8*j.seconds(CPU) }

// A Choice is the backend that should end a job soonest.
type Choice struct {
	*Backend
	Advice     string // How to get a much faster one, if there is one.
	GPUFailure error  // Why a GPU that should have been faster was not taken.
}

// Choose picks among the backends that start.
func Choose(job Job) (Choice, error) {
	gpu, failure := chooseGPU(job)
	if gpu != nil {
		return Choice{Backend: gpu}, nil
	}
	choice, err := ChooseCPU(job)
	choice.GPUFailure = failure
	return choice, err
}

// chooseGPU returns nil if there is none, or none that is worth its start. Each question costs more than the one before.
func chooseGPU(job Job) (*Backend, error) {
	startedMu.Lock()
	isStandIn := started[CUDA] != nil && started[CUDA].isStandIn
	startedMu.Unlock()
	if isWorthStarting := !job.Streams && (isStandIn || job.gainsFrom(H100) && mayHaveGPU(job)); !isWorthStarting {
		return nil, nil
	}
	b, err := Open(CUDA)
	if err == nil {
		err = b.Ready()
	}
	if err != nil || !isStandIn && !job.gainsFrom(b.card) {
		return nil, err
	}
	return b, nil
}

// mayHaveGPU looks for a plugin, and then for a card that is fast enough. A plugin that the user named is tried with no driver too.
func mayHaveGPU(job Job) bool {
	if _, err := plugin.Find(CUDA); errors.Is(err, plugin.ErrNotInstalled) {
		return false
	}
	card, present := ratedCard()
	return (present || plugin.IsNamed(CUDA)) && job.gainsFrom(card)
}

// ChooseCPU picks XLA's CPU backend or Go's.
func ChooseCPU(job Job) (choice Choice, err error) {
	if job.seconds(CPU) < job.seconds(Go) {
		if choice.Backend, err = Open(CPU); err == nil {
			err = choice.Ready()
		}
		if err == nil {
			return choice, nil
		}
		choice.Advice = "XLA would run this job faster, but " + err.Error()
	}
	choice.Backend, err = Open(Go)
	return choice, err
}
