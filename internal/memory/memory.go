// Package memory says how much memory a job may take, and helps large arrays to fill quickly.
package memory

import (
	"context"
	"fmt"
	"math"
	"os"
	"runtime/debug"

	"github.com/glmx/glmx/internal/words"
)

// Spare is the memory that a fit's rows leave for its solver.
type Spare struct {
	Bytes float64
	// Capped says that the user set a limit. With none, a step that has no smaller way may take all that is free.
	Capped bool
	// LimitFor, if not nil, returns a limit that would leave so many bytes.
	LimitFor func(bytes float64) float64
}

type spareKey struct{}

// WithSpare returns a context that carries it.
func WithSpare(ctx context.Context, spare Spare) context.Context {
	return context.WithValue(ctx, spareKey{}, spare)
}

// Limit is the size by which to choose among methods: the bytes that [WithSpare] set, or infinity.
func Limit(ctx context.Context) float64 {
	if spare, ok := ctx.Value(spareKey{}).(Spare); ok {
		return spare.Bytes
	}
	return math.Inf(1)
}

// Check refuses a need of so many bytes that would not fit, naming what needs it and the remedy.
func Check(ctx context.Context, bytes float64, what, remedy string) error {
	limit := math.Inf(1)
	spare, _ := ctx.Value(spareKey{}).(Spare)
	if spare.Capped {
		limit = spare.Bytes
	}
	if bytes < min(limit, Negligible) {
		return nil
	}
	if available := Available(); available < limit {
		limit = available
	} else if spare.LimitFor != nil {
		remedy = "raise --memory to " + words.Bytes(spare.LimitFor(bytes)) + ", or " + remedy
	} else {
		remedy = "raise --memory, or " + remedy
	}
	if bytes > limit {
		return fmt.Errorf("%s would take about %s of memory, and %s is available: %s",
			what, words.Bytes(bytes), words.Bytes(limit), remedy)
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
