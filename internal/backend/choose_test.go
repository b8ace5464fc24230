package backend

import "testing"

func TestEstimatesFavourXLAOnlyWhereCompilingPays(t *testing.T) {
	for name, c := range map[string]struct {
		job Job
		xla bool
	}{
		"small":      {Job{Rows: 1000, Dense: 10, Outputs: 1, Passes: 7}, false},
		"large":      {Job{Rows: 1e8, Dense: 50, Outputs: 1, Passes: 7}, true},
		"wide lasso": {Job{Rows: 500, Dense: 20_000, Outputs: 1, Passes: 200, Lasso: true}, false},
	} {
		if got := c.job.seconds(CPU) < c.job.seconds(Go); got != c.xla {
			t.Errorf("%s: XLA is chosen: %t, want %t", name, got, c.xla)
		}
	}
}
