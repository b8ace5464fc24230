// Package memory says how much memory a job may take, and helps large arrays to fill quickly.
package memory

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"runtime/debug"

	"github.com/glmx/glmx/internal/setting"
	"github.com/glmx/glmx/internal/words"
)

// A Limit is the memory that some step may take. The zero value is none.
type Limit struct {
	Bytes float64
	// Capped says that the user set a limit. With none, a step that has no smaller way may take all that is free.
	Capped bool
	// Needed, if not nil, returns a setting that would leave the step so many bytes.
	Needed func(bytes float64) float64
}

// Cap returns a user's limit of so many bytes, or none for zero.
func Cap(bytes float64) Limit { return Limit{Bytes: bytes, Capped: bytes > 0} }

// Room is the size by which to choose among methods.
func (l Limit) Room() float64 { return cmp.Or(l.Bytes, math.Inf(1)) }

// Check refuses a need of so many bytes that would not fit, naming what needs it and the remedy.
func (l Limit) Check(bytes float64, what string, remedy setting.Phrase) error {
	limit := math.Inf(1)
	if l.Capped {
		limit = l.Bytes
	}
	if bytes < min(limit, Negligible) {
		return nil
	}
	if available := Available(); available < limit {
		limit = available
	} else if l.Needed != nil {
		remedy = setting.Phrase("raise {Config.Memory} to "+words.Bytes(l.Needed(bytes))+", or ") + remedy
	} else {
		remedy = "raise {Config.Memory}, or " + remedy
	}
	if bytes > limit {
		return setting.Errorf("%s would take about %s of memory, and %s is available: %s", what, words.Bytes(bytes), words.Bytes(limit), remedy)
	}
	return nil
}

// Negligible is a number of bytes that any machine is taken to have.
const Negligible = 32 << 20

// Available is the least of the free memory, the container's limit and GOMEMLIMIT.
func Available() float64 { return math.Min(free(), float64(debug.SetMemoryLimit(-1))) }

// Resident is the process's resident memory, or zero where the system does not say.
func Resident() float64 {
	text, _ := os.ReadFile("/proc/self/statm")
	var mapped, pages float64
	_, _ = fmt.Sscan(string(text), &mapped, &pages)
	return pages * float64(os.Getpagesize())
}

// Vector returns zeros that are quick to fill even if there are millions.
func Vector(length int) []float64 {
	v := make([]float64, length)
	PreferHugePages(v)
	return v
}
