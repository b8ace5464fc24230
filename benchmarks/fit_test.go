package benchmarks

import (
	"fmt"
	"testing"

	"github.com/glmx/glmx/internal/simulate"
	"github.com/glmx/glmx/train"
)

// BenchmarkFit is the Go API on the caller's slices, copying included, with graphs already compiled.
func BenchmarkFit(b *testing.B) {
	for _, size := range []Size{{1000, 10}, {100_000, 50}, {1_000_000, 50}, {10_000_000, 50}} {
		b.Run(fmt.Sprintf("%dx%d", size.Rows, size.Columns), func(b *testing.B) {
			rows := simulate.Spec{Rows: size.Rows, Columns: size.Columns, Correlation: 0.9, Signal: 2, Intercept: -1}.Slices()
			_, err := train.Fit(b.Context(), rows, train.Config{Vcov: "none"})
			for b.Loop() && err == nil {
				_, err = train.Fit(b.Context(), rows, train.Config{Vcov: "none"})
			}
			if err != nil {
				b.Fatal(err)
			}
		})
	}
}
