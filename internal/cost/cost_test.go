package cost_test

import (
	"math"
	"testing"

	"github.com/glmx/glmx/internal/cost"
)

// These tests hold for any fair constants, so that measuring again needs no change here.

func shapes() (all []cost.Rows) {
	for _, count := range []float64{1, 100, 1e4, 1e6, 1e9} {
		for _, dense := range []float64{1, 30, 2000} {
			for _, indexed := range []float64{0, 8} {
				for _, predictors := range []float64{1, 20} {
					for _, fetch := range []float64{0, cost.FromSpill(dense), cost.FromSource(dense)} {
						all = append(all, cost.Rows{Count: count, Dense: dense, Indexed: indexed, Predictors: predictors, Fetch: fetch})
					}
				}
			}
		}
	}
	return all
}

func TestAPlanCanBeCarriedOut(t *testing.T) {
	for _, r := range shapes() {
		columns := int(r.Dense + 50*r.Indexed)
		size := columns * int(r.Predictors)
		if exact := r.Hessian(size, columns, true); exact.Rows != 0 {
			t.Errorf("%+v: an exact Hessian samples %d rows", r, exact.Rows)
		}
		h := r.Hessian(size, columns, false)
		if h.Rows != 0 && (h.Rows <= size || h.Rows >= int(r.Count)) || !(h.Passes >= 0 && h.Passes < math.Inf(1)) || h.Prefetch && r.Fetch == 0 {
			t.Errorf("%+v: the Hessian's plan is %+v", r, h)
		}
		if wanted, least := r.StartSample(size); wanted > int(r.Count)/2 || least <= size {
			t.Errorf("%+v: a start wants %d rows, and at least %d", r, wanted, least)
		}
	}
}

func TestOnlyALargeJobRepaysAStart(t *testing.T) {
	job := func(count float64) cost.Job {
		return cost.Job{Rows: cost.Rows{Count: count, Dense: 200, Predictors: 10}, Work: cost.Work{Passes: cost.LongPasses}}
	}
	small, large, roomy := job(100), job(1e8), math.Inf(1)
	if small.OnGo() >= small.OnXLA() || large.OnXLA() >= large.OnGo() {
		t.Errorf("on Go and on XLA, a small job takes %g and %g, and a large one %g and %g", small.OnGo(), small.OnXLA(), large.OnGo(), large.OnXLA())
	}
	if small.GainsFromGPU(1, 1, roomy) || !large.GainsFromGPU(1, 1, roomy) || large.GainsFromGPU(1e6, 1, roomy) || large.GainsFromGPU(1, 1e6, roomy) {
		t.Error("only the large job should gain from a GPU, and only from a fast one")
	}
}
