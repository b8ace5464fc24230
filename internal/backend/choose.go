package backend

import (
	"errors"

	"github.com/glmx/glmx/internal/cost"
	"github.com/glmx/glmx/internal/plugin"
)

// repays reports whether a job should run on the card, going by its rated speeds: most have a fiftieth of an H100's float64.
func (c Card) repays(job cost.Job) bool {
	return job.GainsFromGPU(H100.Flops/c.Flops, H100.Bandwidth/c.Bandwidth, float64(c.capacity()))
}

// A Choice is the backend that should end a job soonest.
type Choice struct {
	*Backend
	Advice     string // How to get a much faster one, if there is one.
	GPUFailure error  // Why a GPU that should have been faster was not taken.
}

// Choose picks among the backends that start.
func Choose(job cost.Job) (Choice, error) {
	gpu, failure := chooseGPU(job)
	if gpu != nil {
		return Choice{Backend: gpu}, nil
	}
	choice, err := ChooseCPU(job)
	choice.GPUFailure = failure
	return choice, err
}

// chooseGPU returns nil if there is none, or none that is worth its start. Each question costs more than the one before.
func chooseGPU(job cost.Job) (*Backend, error) {
	startedMu.Lock()
	isStandIn := started[CUDA] != nil && started[CUDA].isStandIn
	startedMu.Unlock()
	if isWorthStarting := !job.Streams && (isStandIn || H100.repays(job) && mayHaveGPU(job)); !isWorthStarting {
		return nil, nil
	}
	b, err := Start(CUDA)
	if err != nil || !isStandIn && !b.card.repays(job) {
		return nil, err
	}
	return b, nil
}

// mayHaveGPU looks for a plugin, and then for a card that is fast enough. A plugin that the user named is tried with no driver too.
func mayHaveGPU(job cost.Job) bool {
	if _, err := plugin.Find(CUDA); errors.Is(err, plugin.ErrNotInstalled) {
		return false
	}
	card, present := ratedCard()
	return (present || plugin.IsNamed(CUDA)) && card.repays(job)
}

// ChooseCPU picks XLA's CPU backend or Go's.
func ChooseCPU(job cost.Job) (choice Choice, err error) {
	if job.OnXLA() < job.OnGo() {
		if choice.Backend, err = Start(CPU); err == nil {
			return choice, nil
		}
		choice.Advice = "XLA would run this job faster, but " + err.Error()
	}
	choice.Backend, err = Open(Go)
	return choice, err
}
