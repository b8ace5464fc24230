package backend

import (
	"runtime"
	"testing"

	"github.com/glmx/glmx/internal/cost"
)

func TestEstimatesFavourXLAOnlyWhereCompilingPays(t *testing.T) {
	for name, c := range map[string]struct {
		job cost.Job
		xla bool
	}{
		"small":      {cost.Job{Rows: cost.Rows{Count: 1000, Dense: 10, Predictors: 1}, Work: cost.Work{Passes: 7}}, false},
		"large":      {cost.Job{Rows: cost.Rows{Count: 1e8, Dense: 50, Predictors: 1}, Work: cost.Work{Passes: 7}}, true},
		"wide lasso": {cost.Job{Rows: cost.Rows{Count: 500, Dense: 20_000, Predictors: 1}, Work: cost.Work{Passes: 200, Lasso: true}}, false},
	} {
		if got := c.job.OnXLA() < c.job.OnGo(); got != c.xla {
			t.Errorf("%s: XLA is chosen: %t, want %t", name, got, c.xla)
		}
	}
}

func TestACardIsTakenOnlyWhereItsOwnSpeedsPay(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(16))
	long := cost.Job{Rows: cost.Rows{Count: 2e6, Dense: 200, Predictors: 1}, Work: cost.Work{Passes: 300}}
	for name, c := range map[string]struct {
		job   cost.Job
		card  Card
		gains bool
	}{
		"many passes":                     {long, H100, true},
		"a short job":                     {cost.Job{Rows: cost.Rows{Count: 1e5, Dense: 200, Predictors: 1}, Work: cost.Work{Passes: 7}}, H100, false},
		"rows that are sent in each pass": {long, Card{Memory: 2e9, Flops: H100.Flops, Bandwidth: H100.Bandwidth}, false},
		"slow float64":                    {long, Card{Memory: H100.Memory, Flops: 0.02e12, Bandwidth: H100.Bandwidth}, false},
	} {
		if got := c.card.repays(c.job); got != c.gains {
			t.Errorf("%s: the card is taken: %t", name, got)
		}
	}
}
