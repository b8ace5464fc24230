package selftest

import (
	"context"
	"math"
	"strings"
	"testing"

	"github.com/glmx/glmx/internal/backend"
	"github.com/glmx/glmx/internal/backend/backendtest"
	"github.com/glmx/glmx/model"
)

func TestASoundGPUPassesAndABrokenOneFails(t *testing.T) {
	for stage, want := range map[backendtest.Stage]string{"": "", backendtest.Run: backendtest.ErrBroken.Error()} {
		backendtest.StandIn(t, stage, 1)
		results, err := Run(t.Context(), backend.CUDA, backend.Go, 3000, func(int, int) {})
		if err != nil || len(results) == 0 {
			t.Fatal(err)
		}
		for _, r := range results {
			if (r.Failure == "") != (want == "") || !strings.Contains(r.Failure, want) {
				t.Errorf("a fault in %q: %+v", stage, r)
			}
		}
	}
}

func TestOtherNumbersAreAFailure(t *testing.T) {
	fits := 0
	for want, coef := range map[string]func(kind string) float64{
		"differ":     func(kind string) float64 { return map[string]float64{"a": 1, "b": 1.00001}[kind] },
		"differ ":    func(kind string) float64 { return map[string]float64{"a": math.NaN(), "b": 1}[kind] },
		"other bits": func(string) float64 { fits++; return 1 + 1e-15*float64(fits) },
	} {
		c := fitCase{fit: func(_ context.Context, kind string) (*model.Model, error) {
			return &model.Model{Coef: []float64{coef(kind)}, Summary: new(model.Summary)}, nil
		}}
		if err := new(Result).measure(t.Context(), c, "a", "b"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error %v lacks %q", err, want)
		}
	}
}
