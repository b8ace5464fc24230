package cli

import (
	"fmt"
	"math"
	"os"
	"runtime/debug"

	"github.com/dustin/go-humanize"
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

// limitHeap has the collector work harder as the heap nears a limit on memory.
func (c *console) limitHeap(limit size) {
	const (
		least = 40e6 // Below it, the collector would do nothing else.
		code  = 45e6 // What is resident besides the heap.
	)
	if c.tunes && limit > 0 {
		debug.SetMemoryLimit(min(debug.SetMemoryLimit(-1), max(least, min(int64(limit)*4/5, int64(limit)-code))))
	}
}
