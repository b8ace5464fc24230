package backend

import "github.com/glmx/glmx/internal/parallel"

// A Job is the size of a fit, as far as it is known before the data is read.
type Job struct {
	Rows    float64
	Dense   float64 // Numbers in a row.
	Indexed float64 // Levels and sparse entries in a row.
	Outputs float64 // Classes of a multinomial model; otherwise 1.
	Streams bool    // The rows would not stay in memory.
	Work
}

// Work is what a fit will do with its rows.
type Work struct {
	Passes float64 // About how many it will make.
	Lasso  bool
}

// seconds estimates the time to start, transfer, compile and fit. The constants are nanoseconds
// on one core, rounded from docs/performance.md. Those of the GPU come from bare graphs on an H100,
// not from whole fits.
func (j Job) seconds(kind string) float64 {
	cores := float64(parallel.Cores())
	if j.Lasso { // It keeps at most as many columns as there are rows, and most passes see only those.
		j.Passes *= min(1, j.Rows/max(1, j.Dense))
	}
	pass := func(perRow, perNumber, perProduct, perIndexed float64) float64 {
		return j.Rows * (j.Outputs*(perRow+j.Indexed*perIndexed) + j.Dense*max(perNumber, j.Outputs*perProduct)) * 1e-9
	}
	switch kind {
	case Go:
		return j.Passes * pass(60, 1.5, 1, 16) / min(cores, 16) // Beyond that, memory is the limit.
	case CPU:
		return 0.15 + j.Passes*pass(12, 0.7, 0.3, 6)/min(cores, 8)
	default:
		upload := j.Rows * (j.Dense + j.Indexed) * 8 / 7e9
		return 1.5 + upload + j.Passes*(0.001+pass(0.05, 0.006, 0.0001, 0.1))
	}
}

// Choose returns the backend that should end the job soonest among those that start. The advice,
// if any, says how to get a much faster one.
func Choose(job Job) (b *Backend, advice string, err error) {
	if !job.Streams && job.seconds(CUDA) < 0.8*job.seconds(CPU) {
		if b, err = Open(CUDA); err == nil && b.Ready() == nil {
			return b, "", nil
		}
	}
	if job.seconds(CPU) < job.seconds(Go) {
		if b, err = Open(CPU); err == nil {
			err = b.Ready()
		}
		if err == nil {
			return b, "", nil
		}
		advice = "XLA would run this job faster, but " + err.Error()
	}
	b, err = Open(Go)
	return b, advice, err
}
