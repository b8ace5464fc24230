package family

import (
	"math"
	"testing"

	"github.com/gomlx/gomlx/core/autodiff"
	"github.com/gomlx/gomlx/core/graph"
	"github.com/gomlx/gomlx/core/tensors"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mathext"

	"github.com/glmx/glmx/internal/backend"
	"github.com/glmx/glmx/internal/backend/backendtest"
)

// stirlingSlopes returns ψ(x+1) - log x and its derivative. For a large x those differences cancel, so it takes their series.
func stirlingSlopes(x float64) (first, second float64) {
	if x > 1000 {
		return 1/(2*x) - 1/(12*x*x) + math.Pow(x, -4)/120, -1/(2*x*x) + 1/(6*x*x*x) - math.Pow(x, -5)/30
	}
	return mathext.Digamma(x+1) - math.Log(x), mathext.Zeta(2, x+1) - 1/x
}

func TestStirlingIsLogGammaLessItsLargeTerms(t *testing.T) {
	xs := floats.LogSpan(make([]float64, 161), 1e-8, 1e8)
	backendtest.Each(t, func(t *testing.T, kind string) {
		be, _ := backend.Open(kind)
		engine, _ := be.Engine()
		exec := graph.MustNewExec(engine, func(x *node) *node {
			value := stirlingGraph(x)
			first := autodiff.Gradient(graph.ReduceAllSum(value), x)[0]
			return graph.Stack([]*node{value, first, autodiff.Gradient(graph.ReduceAllSum(first), x)[0]}, 1)
		})
		defer exec.Finalize()
		all := tensors.MustCopyFlatData[float64](exec.MustCall(xs)[0])
		for i, x := range xs {
			logGamma, _ := math.Lgamma(x + 1)
			first, second := stirlingSlopes(x)
			for _, c := range []struct {
				what                 string
				got, want, tolerance float64
			}{
				{"plain Go's value", stirling(x) + x*math.Log(x) - x, logGamma, 1e-15 * (1 + x + math.Abs(logGamma))},
				{"the graph's value", all[3*i], stirling(x), 2e-13},
				{"its slope", all[3*i+1], first, 1e-8 * first},
				{"its curvature", all[3*i+2], second, -1e-8 * second},
			} {
				if !(math.Abs(c.got-c.want) <= c.tolerance) {
					t.Errorf("at %g, %s is %.16g, want %.16g", x, c.what, c.got, c.want)
				}
			}
		}
	})
}
