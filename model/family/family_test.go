package family_test

import (
	"math"
	"strings"
	"testing"

	"github.com/gomlx/gomlx/core/graph"
	"github.com/gomlx/gomlx/core/tensors"

	"github.com/glmx/glmx/internal/backend"
	"github.com/glmx/glmx/internal/backend/backendtest"
	"github.com/glmx/glmx/internal/objective"
	"github.com/glmx/glmx/model/family"
	"github.com/glmx/glmx/model/family/familytest"
	"github.com/glmx/glmx/model/link"
)

func TestBuiltInsMatchFiniteDifferences(t *testing.T) {
	check := func(f family.Family, ys, etas []float64) {
		if err := familytest.Check(f, ys, etas); err != nil {
			t.Errorf("%s, %s link: %v", f.Name(), f.Link(), err)
		}
	}
	for _, l := range []link.Link{link.Logit, link.Probit, link.CLogLog, link.Cauchit} {
		check(family.Binomial(l), []float64{0, 0.3, 1}, []float64{-40, -36, -5, -3, -0.3665, 0, 1, 3, 6})
	}
	check(family.Binomial(link.Log), []float64{0, 0.3, 1}, []float64{-40, -math.Ln2, -0.01})
	for _, l := range []link.Link{link.Log, link.Identity, link.Inverse, link.Sqrt} {
		for _, f := range []family.Family{
			family.Gaussian(l), family.Poisson(l), family.Gamma(l), family.InverseGaussian(l), family.NegativeBinomial(l, 2), family.Tweedie(l, 1.5), family.Tweedie(l, 2.5),
		} {
			check(f, []float64{0.5, 7}, []float64{0.1, math.Ln2, 5})
		}
	}
}

func TestCheckFindsAKinkAndACutGradient(t *testing.T) {
	for want, loss := range map[string]func(y, eta *graph.Node) *graph.Node{
		"eta = 0": func(y, eta *graph.Node) *graph.Node {
			return graph.MaxScalar(graph.Mul(y, eta), 0)
		},
		"first derivative of 0": func(y, eta *graph.Node) *graph.Node { return graph.Square(graph.Sub(y, graph.StopGradient(eta))) },
	} {
		if err := familytest.Check(family.New("faulty", link.Logit, loss), []float64{1}, []float64{0, 2}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error %v, want one with %q", err, want)
		}
	}
}

// The references are the textbook formulas in mpmath, with 400 digits.
func TestLossesAreAccurateInTheTails(t *testing.T) {
	backendtest.Each(t, func(t *testing.T, kind string) {
		be, _ := backend.Open(kind)
		for _, c := range []struct {
			link   link.Link
			y, eta float64
			want   [3]float64 // The loss and two derivatives.
		}{
			{link.Logit, 1, 0, [3]float64{0.6931471805599, -0.5, 0.25}},
			{link.Logit, 1, 40, [3]float64{4.248354255292e-18, -4.248354255292e-18, 4.248354255292e-18}},
			{link.Logit, 0, -40, [3]float64{4.248354255292e-18, 4.248354255292e-18, 4.248354255292e-18}},
			{link.Logit, 0, 40, [3]float64{40, 1, 4.248354255292e-18}},
			{link.Logit, 0, 800, [3]float64{800, 1, 0}},
			{link.Logit, 1, -800, [3]float64{800, -1, 0}},
			{link.Probit, 1, 0, [3]float64{0.6931471805599, -0.7978845608029, 0.6366197723676}},
			{link.Probit, 1, -2.9, [3]float64{6.284058234947, -3.190315139543, 0.9261967849225}},
			{link.Probit, 1, -3.1, [3]float64{6.940688458421, -3.376196990225, 0.9324954471071}},
			{link.Probit, 1, -40, [3]float64{804.6084420138, -40.02496884721, 0.9993773316214}},
			{link.Probit, 0, -9, [3]float64{1.128588405954e-19, 1.027977357167e-18, 9.251796214502e-18}},
			{link.Probit, 1, 30, [3]float64{4.906713927148e-198, -1.473646134879e-196, 4.420938404636e-195}},
			{link.CLogLog, 1, -800, [3]float64{800, -1, 0}},
			{link.CLogLog, 1, -10, [3]float64{10.00002269988, -0.9999773002069, 2.269962135564e-05}},
			{link.CLogLog, 0, 30, [3]float64{1.068647458152e+13, 1.068647458152e+13, 1.068647458152e+13}},
			{link.CLogLog, 1, 4, [3]float64{1.942337604956e-24, -1.060480399704e-22, 5.683978757056e-21}},
			{link.Cauchit, 1, -1e+06, [3]float64{14.96024044381, -9.999999999993e-07, -9.99999999998e-13}},
			{link.Cauchit, 1, 1e+06, [3]float64{3.183099368443e-07, -3.183099875047e-13, 6.3662007633e-19}},
			{link.Cauchit, 0, 2, [3]float64{1.913360364504, 0.4313620864583, -0.159016419533}},
		} {
			l := family.Binomial(c.link).Likelihood()
			for order, q := range []objective.Quantity{objective.Loss, objective.Slope, objective.Observed} {
				got, err := objective.OnEta(t.Context(), be, l, q, [][]float64{{c.eta}}, []float64{c.y}, []float64{1})
				if want := c.want[order]; err != nil || !(math.Abs(got[0]-want) <= 1e-9*math.Abs(want)) {
					t.Errorf("%s at y = %g, eta = %g: derivative %d is %v (%v), want %g", c.link, c.y, c.eta, order, got, err, want)
				}
			}
		}
	})
}

func TestGraphLinksMatchPlainOnes(t *testing.T) {
	be, _ := backend.Open(backend.Go)
	engine, _ := be.Engine()
	etas := []float64{-30, -8, -3, -2.99, -0.5, 0.01, 1, 3, 8, 30}
	for _, l := range []link.Link{link.Logit, link.Probit, link.CLogLog, link.Cauchit, link.Log, link.Identity, link.Inverse, link.Sqrt} {
		means := graph.MustNewExec(engine, func(eta *graph.Node) *graph.Node { return family.Mean(l, eta) }).MustCall(etas)[0]
		for i, got := range tensors.MustCopyFlatData[float64](means) {
			want := l.Mean(etas[i])
			if !(math.Abs(got-want) <= 1e-12*math.Abs(want)) {
				t.Errorf("%s at %g: the graph gives %g, and plain Go %g", l, etas[i], got, want)
			}
			if eta := etas[i]; eta > 0 && eta <= 1 && !(math.Abs(l.Eta(want)-eta) < 1e-12) {
				t.Errorf("%s: Eta(Mean(%g)) = %g", l, eta, l.Eta(want))
			}
		}
	}
}
