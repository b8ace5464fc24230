package backend

import (
	"runtime"
	"testing"
)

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

func TestACardIsTakenOnlyWhereItsOwnSpeedsPay(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(16))
	long := Job{Rows: 2e6, Dense: 200, Outputs: 1, Passes: 300}
	for name, c := range map[string]struct {
		job   Job
		card  Card
		gains bool
	}{
		"many passes":                     {long, H100, true},
		"a short job":                     {Job{Rows: 1e5, Dense: 200, Outputs: 1, Passes: 7}, H100, false},
		"rows that are sent in each pass": {long, Card{Memory: 2e9, Flops: H100.Flops, Bandwidth: H100.Bandwidth}, false},
		"slow float64":                    {long, Card{Memory: H100.Memory, Flops: 0.02e12, Bandwidth: H100.Bandwidth}, false},
	} {
		if got := c.job.gainsFrom(c.card); got != c.gains {
			t.Errorf("%s: %.1f s on the card, and %.1f s on the CPU", name, c.job.secondsOn(c.card), c.job.seconds(CPU))
		}
	}
}
