// Package backendtest runs a test on each backend.
package backendtest

import (
	"os"
	"testing"

	"github.com/glmx/glmx/internal/backend"
)

// Each runs test on the Go backend, on XLA CPU, and on CUDA where that starts. Without the CPU
// plugin it skips, unless CI or GLMX_REQUIRE_XLA is set, and then it fails.
func Each(t *testing.T, test func(t *testing.T, kind string)) {
	t.Helper()
	for _, kind := range backend.Kinds {
		b, err := backend.Open(kind)
		if err == nil {
			err = b.Ready()
		}
		if err != nil && kind == backend.CUDA {
			continue
		}
		t.Run(kind, func(t *testing.T) {
			if err != nil && backend.HaveXLA && os.Getenv("CI")+os.Getenv("GLMX_REQUIRE_XLA") != "" {
				t.Fatal(err)
			} else if err != nil {
				t.Skip(err)
			}
			test(t, kind)
		})
	}
}
