package solve

import (
	"math"
	"testing"
)

func TestABoundUnderChangingCurvatureProvesNothing(t *testing.T) {
	for _, strain := range []float64{0.51, 100, math.Inf(1), math.NaN()} {
		if (DualBound{Quadratic: 1e-30, CurvatureChange: strain}).Gap(0, 1e-8) <= 1e-8 {
			t.Errorf("a strain of %g passes", strain)
		}
	}
}
