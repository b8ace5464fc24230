package cli

import (
	"fmt"
	"math"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/glmx/glmx/internal/memory"
)

// A size is a number of bytes, as a flag gives it.
type size int64

func (s *size) UnmarshalText(text []byte) error {
	bytes, err := humanize.ParseBytes(string(text))
	if err != nil || bytes < 1000 || bytes > math.MaxInt64 {
		return fmt.Errorf("give a size with its unit, such as 500MB or 2GiB, and not %q", text)
	}
	*s = size(bytes)
	return nil
}

// tuneCollector keeps a large table's heap from doubling. It is mostly numbers, which cost a collection nothing.
func (c *console) tuneCollector(path string) {
	if info, err := os.Stat(path); c.tunes && err == nil && (info.IsDir() || info.Size() > 16<<20) && os.Getenv("GOGC") == "" && debug.SetMemoryLimit(-1) == math.MaxInt64 {
		debug.SetGCPercent(25)
	}
}

// leastHeap is the limit below which the collector would do nothing else.
const leastHeap = 30e6

// limitHeap has the collector work harder as the process nears a limit on memory, or with none the end of what is free.
func (c *console) limitHeap(limit size) {
	const code = 45e6 // What is resident besides the heap.
	if !c.tunes {
		return
	}
	ceiling := memory.Resident() + memory.Available()
	if limit > 0 {
		ceiling = min(ceiling, float64(limit))
		debug.SetMemoryLimit(min(debug.SetMemoryLimit(-1), max(leastHeap, min(int64(limit)*4/5, int64(limit)-code))))
	}
	go yieldToBackend(ceiling)
}

// yieldToBackend keeps the heap within what the backend leaves of a ceiling. The collector sees neither
// XLA's memory nor the Go backend's intermediate results. It runs until the process ends.
func yieldToBackend(ceiling float64) {
	const margin = 0.85 // The collector's limit is soft, and this looks only now and then.
	given := float64(debug.SetMemoryLimit(-1))
	heap := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	for range time.Tick(10 * time.Millisecond) {
		if resident := memory.Resident(); resident > ceiling/2 {
			metrics.Read(heap)
			outside := max(0, resident-float64(heap[0].Value.Uint64()-heap[1].Value.Uint64()))
			debug.SetMemoryLimit(int64(min(given, max(leastHeap, margin*(ceiling-outside)))))
		}
	}
}
