package solve_test

import (
	"errors"
	"math"
	"testing"

	"github.com/glmx/glmx/internal/solve"
)

func TestRoot(t *testing.T) {
	for name, c := range map[string]struct {
		f           func(float64) float64
		level, want float64
	}{
		"concave":          {math.Log1p, 9, math.Expm1(9)},
		"convex":           {math.Expm1, 9, math.Log(10)},
		"flat at first":    {func(x float64) float64 { return max(0, x-50) }, 2, 52},
		"NaN past one":     {math.Atanh, 2, math.Tanh(2)},
		"a jump across it": {math.Floor, 2.5, 3},
		"never reached":    {math.Tanh, 2, math.NaN()},
	} {
		for _, guess := range []float64{0.01, 2, 10} {
			got, err := solve.Root(func(x float64) (float64, error) { return c.f(x), nil }, c.level, guess, 1e-6)
			if err != nil || math.IsNaN(got) != math.IsNaN(c.want) || math.Abs(got-c.want) > 2e-6*c.want {
				t.Errorf("%s, from %g: %.9g (%v), want %.9g", name, guess, got, err, c.want)
			}
		}
	}
	broken := errors.New("broken")
	if _, err := solve.Root(func(float64) (float64, error) { return 0, broken }, 1, 1, 1e-6); !errors.Is(err, broken) {
		t.Errorf("error %v", err)
	}
}
