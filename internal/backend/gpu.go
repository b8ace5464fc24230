package backend

import (
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/gomlx/compute"

	"github.com/glmx/glmx/internal/parallel"
	"github.com/glmx/glmx/internal/setting"
	"github.com/glmx/glmx/internal/words"
)

// A Card is a GPU, or the share of one that MIG gives.
type Card struct {
	Name      string
	Memory    int64   // The bytes that a fit may use.
	Flops     float64 // In float64, each second.
	Bandwidth float64 // Of its memory, in bytes each second.
}

// H100 is the card on which the costs of a pass were measured, with its rated speeds.
var H100 = Card{Name: "NVIDIA H100", Memory: 80e9, Flops: 33.5e12, Bandwidth: 3.35e12}

// modestCard stands for whatever a card does not say of itself. The speeds are a T4's.
var modestCard = Card{Name: "GPU", Memory: 2 << 30, Flops: 0.25e12, Bandwidth: 0.32e12}

// leastGPUMemory holds a few streaming blocks and their intermediate results.
const leastGPUMemory = 512 << 20

// capacity is the memory for arrays that stay. The rest is for intermediate results and for blocks that stream.
func (c Card) capacity() int64 { return c.Memory / 2 }

// runOnGPU has the backend run on what start returns.
func (b *Backend) runOnGPU(start func() (compute.Backend, Card, error)) {
	b.Workers, b.devices, b.uploads = 10, 1, make(chan struct{}, 4)
	b.engine = parallel.Start(func() (compute.Backend, error) {
		engine, card, err := start()
		if err == nil {
			card.Memory, err = usableMemory(card.Memory)
		}
		if err != nil {
			return nil, &Fault{fmt.Errorf("backend cuda cannot start: %w", err)}
		}
		b.card = card
		b.room.Store(card.capacity())
		return engine, nil
	})
}

// usableMemory lowers a card's free bytes to GLMX_GPU_MEMORY, which is in MiB.
func usableMemory(free int64) (int64, error) {
	if text := os.Getenv("GLMX_GPU_MEMORY"); text != "" {
		limit, err := strconv.ParseInt(text, 10, 32)
		if err != nil {
			return 0, fmt.Errorf("GLMX_GPU_MEMORY is %s: give a whole number of MiB", words.Quote(text))
		}
		free = min(free, limit<<20)
	}
	if free < leastGPUMemory {
		return 0, setting.Errorf("the GPU has %d MiB free and a fit needs %d; free some memory or use {Config.Backend cpu}", free>>20, leastGPUMemory>>20)
	}
	return free, nil
}

// Card waits for a GPU to start, and describes it. It is the zero Card on any other backend.
func (b *Backend) Card() Card {
	if !b.Remote() || b.Ready() != nil {
		return Card{}
	}
	return b.card
}

// BlockBytes is the scratch memory that one call on a GPU may take. With a call in flight for
// each worker, and as many blocks that stream, that leaves the arrays their half.
func (b *Backend) BlockBytes() int64 { return min(1<<30, max(b.Card().Memory, leastGPUMemory)/64) }

// StandIn has the given engine play the GPU, with the card's memory, until restore is called.
// [Choose] then takes it for any job. It is for tests and checks on machines that have none.
func StandIn(card Card, start func() (compute.Backend, error)) (b *Backend, restore func()) {
	b = &Backend{Kind: CUDA, isStandIn: true}
	b.runOnGPU(func() (compute.Backend, Card, error) {
		engine, err := start()
		return engine, card, err
	})
	startedMu.Lock()
	defer startedMu.Unlock()
	before := started[CUDA]
	started[CUDA] = b
	return b, func() {
		startedMu.Lock()
		defer startedMu.Unlock()
		started[CUDA] = before
	}
}

// A Fault is a failure of a GPU, and not of the data or the model, so a CPU may well succeed.
type Fault struct{ Cause error }

func (f *Fault) Error() string { return f.Cause.Error() }

func (f *Fault) Unwrap() error { return f.Cause }

// explain shortens an error from a backend to one line, with a remedy where one is known.
func (b *Backend) explain(err error) error {
	if err == nil {
		return nil
	}
	short := fmt.Errorf("backend %s: %s", b.Name(), firstLine(err))
	if !b.Remote() {
		return short
	}
	if text := err.Error(); strings.Contains(text, "RESOURCE_EXHAUSTED") || strings.Contains(text, "ut of memory") {
		short = setting.Errorf("the GPU ran out of memory; set GLMX_GPU_MEMORY to fewer MiB so that more data streams, or use {Config.Backend cpu}")
	}
	return &Fault{short}
}

func firstLine(err error) string {
	line, _, _ := strings.Cut(err.Error(), "\n")
	if len(line) > 400 {
		line = strings.ToValidUTF8(line[:400], "") + "…"
	}
	return line
}
