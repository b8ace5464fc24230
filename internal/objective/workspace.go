package objective

import "github.com/glmx/glmx/internal/backend"

// WorkspaceBytes is the host's memory that the graphs of one pass take on all workers, for each row of
// a block's height. A row has so many indexed entries.
func WorkspaceBytes(b *backend.Backend, outputs int, indexed float64) float64 {
	const arrays = 10 // With a value for each output. A softmax's pass was measured at 8 on the Go backend, and 4 on XLA.
	if b.Remote() {
		return 0
	}
	return 8 * float64(b.Workers*outputs) * (arrays + 2*indexed)
}
