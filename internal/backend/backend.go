// Package backend starts GoMLX's backends, holds arrays on them, and compiles and runs graphs.
package backend

import (
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/gobackend"

	"github.com/glmx/glmx/internal/parallel"
)

// The kinds of backend, by the names that users give.
const (
	Go   = "go"
	CPU  = "cpu"
	CUDA = "cuda"
)

// Kinds lists the backends.
var Kinds = []string{Go, CPU, CUDA}

// A Backend is started once, in the background, and serves every fit in the process.
type Backend struct {
	Kind    string
	Workers int // Calls to keep in flight.

	devices   int
	engine    func() (compute.Backend, error)
	isStandIn bool
	card      Card          // Known once a GPU has started.
	room      atomic.Int64  // What is left of its memory for arrays.
	uploads   chan struct{} // Bounds the transfers in flight, each of which pins host memory.

	programsMu sync.Mutex
	programs   []*Program // The one last asked for comes first.
}

var (
	startedMu sync.Mutex
	started   = map[string]*Backend{}
)

// Open returns a backend that may still be starting. A missing plugin is reported here, and a
// broken one by Ready and by every call that needs it.
func Open(kind string) (*Backend, error) {
	startedMu.Lock()
	defer startedMu.Unlock()
	if b := started[kind]; b != nil {
		return b, nil
	}
	b := &Backend{Kind: kind, Workers: parallel.Cores(), devices: 1}
	switch kind {
	case Go:
		// Blocks already occupy every core, and splitting a call would make its last bits vary.
		b.engine = sync.OnceValues(func() (compute.Backend, error) {
			return gobackend.New("intra_call_parallelism=1,ops_sequential,no_probe")
		})
	case CPU, CUDA:
		if err := b.startXLA(); err != nil {
			return nil, fmt.Errorf("backend %s cannot start: %w", kind, err)
		}
	default:
		return nil, fmt.Errorf("unknown backend %q: use auto, go, cpu or cuda", kind)
	}
	started[kind] = b
	return b, nil
}

// Start is [Open], and then waits until the backend has started.
func Start(kind string) (*Backend, error) {
	b, err := Open(kind)
	if err != nil {
		return nil, err
	}
	return b, b.Ready()
}

// Ready waits until the backend has started.
func (b *Backend) Ready() error {
	_, err := b.engine()
	return err
}

// Engine returns GoMLX's own handle, once the backend has started.
func (b *Backend) Engine() (compute.Backend, error) { return b.engine() }

// Name is how results name the backend.
func (b *Backend) Name() string {
	if b.Kind == Go {
		return Go
	}
	return "xla:" + b.Kind
}

// Remote reports whether the backend has memory of its own, so that arrays must be copied there.
func (b *Backend) Remote() bool { return b.Kind == CUDA }

// Device is the device that holds the given block, and that the given worker uses.
func (b *Backend) Device(block int) int { return block % b.devices }

// Devices is the number of devices: one for each core on XLA CPU, which runs a call at a time on each.
func (b *Backend) Devices() int { return b.devices }
