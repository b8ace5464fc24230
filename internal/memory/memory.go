// Package memory says how much memory a job may take, and helps large arrays to fill quickly.
package memory

import (
	"fmt"
	"math"
	"runtime/debug"

	"github.com/glmx/glmx/internal/words"
)

// Check refuses a need of so many bytes that would not fit, naming what needs it and the remedy.
// The limit is the least of the free memory, the container's limit and GOMEMLIMIT.
func Check(bytes float64, what, remedy string) error {
	if bytes < 32<<20 {
		return nil
	}
	if limit := Available(); bytes > limit {
		return fmt.Errorf("%s would take about %s of memory, and %s is available: %s",
			what, words.Bytes(bytes), words.Bytes(limit), remedy)
	}
	return nil
}

// Available is the number of bytes that Check allows.
func Available() float64 { return math.Min(free(), float64(debug.SetMemoryLimit(-1))) }
