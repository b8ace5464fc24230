package family_test

import (
	"math"
	"testing"

	"github.com/gomlx/gomlx/core/autodiff"
	"github.com/gomlx/gomlx/core/graph"
	"github.com/gomlx/gomlx/core/tensors"

	"github.com/glmx/glmx/internal/backend"
	"github.com/glmx/glmx/internal/backend/backendtest"
	"github.com/glmx/glmx/internal/likelihood"
	"github.com/glmx/glmx/model/family"
	"github.com/glmx/glmx/model/link"
)

// The references are the negative log-likelihood, less that of a Poisson count whose mean is y, in mpmath with 500 digits.
func TestTheLossWithThetaIsAccurateForHugeCountsAndInTheTails(t *testing.T) {
	backendtest.Each(t, func(t *testing.T, kind string) {
		be, _ := backend.Open(kind)
		engine, _ := be.Engine()
		exec := graph.MustNewExec(engine, func(y, eta, logTheta *graph.Node) *graph.Node {
			loss := family.NegativeBinomial(link.Log, 0).Likelihood().Loss(likelihood.Operands{Y: y, Eta: eta, Scalars: []*graph.Node{logTheta}})
			return graph.Stack(append([]*graph.Node{loss}, autodiff.Gradient(loss, eta, logTheta)...), 0)
		})
		defer exec.Finalize()
		for _, c := range []struct {
			y, eta, logTheta float64
			want             [3]float64 // The loss, and its slopes in eta and in log theta.
		}{
			{0, 1, 0.5, [3]float64{1.605981443117, 1.026261939498, 0.5797195036189}},
			{1, 0.5, 0, [3]float64{0.4481539683602, 0.2449186624037, -0.2708416782236}},
			{3, 1, 15, [3]float64{0.01411914117769, -0.2817179372844, -4.467141388953e-07}},
			{7, 1, -5, [3]float64{5.083419753882, -0.01058707550114, -0.965409184565}},
			{0, 800, 1, [3]float64{2171.907180939, 2.718281828459, 2169.18889911}},
			{2, 800, 1, [3]float64{2168.980213612, 2.718281828459, 2167.457840532}},
			{2, -800, 1, [3]float64{1599.073032674, -2, 0.26894142137}},
			{9, 800, 1, [3]float64{2166.314021251, 2.718281828459, 2164.804448873}},
			{9, -800, 1, [3]float64{7203.406840312, -9, 4.615549762838}},
			{1e9, 20.7233, 20, [3]float64{0.7500282412193, 11160.12311294, -0.2083042779456}},
			{1e9, 20.7233, 22, [3]float64{0.5793008217719, 26712.12152111, -0.009533337107995}},
			{1e12, 27.631, 23, [3]float64{4.471926135194, -203786.8411728, 1.635627600888}},
		} {
			for k, got := range tensors.MustCopyFlatData[float64](exec.MustCall(c.y, c.eta, c.logTheta)[0]) {
				if want := c.want[k]; !(math.Abs(got-want) <= 1e-8*math.Abs(want)+1e-13) {
					t.Errorf("at y = %g, eta = %g, log theta = %g: value %d is %.13g, want %.13g", c.y, c.eta, c.logTheta, k, got, want)
				}
			}
		}
	})
}
