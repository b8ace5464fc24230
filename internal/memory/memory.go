// Package memory says how much memory a job may take, and helps large arrays to fill quickly.
package memory

import (
	"context"
	"fmt"
	"math"
	"runtime/debug"

	"github.com/glmx/glmx/internal/words"
)

type limitKey struct{}

// WithLimit returns a context in which no more than so many bytes are available.
func WithLimit(ctx context.Context, bytes float64) context.Context {
	return context.WithValue(ctx, limitKey{}, bytes)
}

// Limit is what [WithLimit] set, or infinity.
func Limit(ctx context.Context) float64 {
	if limit, ok := ctx.Value(limitKey{}).(float64); ok {
		return limit
	}
	return math.Inf(1)
}

// Check refuses a need of so many bytes that would not fit, naming what needs it and the remedy.
func Check(ctx context.Context, bytes float64, what, remedy string) error {
	limit := Limit(ctx)
	if bytes < min(limit, Negligible) {
		return nil
	}
	if available := Available(); available < limit {
		limit = available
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

// Vector returns zeros that are quick to fill even if there are millions.
func Vector(length int) []float64 {
	v := make([]float64, length)
	PreferHugePages(v)
	return v
}
