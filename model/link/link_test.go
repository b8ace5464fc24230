package link_test

import (
	"math"
	"testing"

	"github.com/glmx/glmx/model/link"
)

func TestEtaUndoesMean(t *testing.T) {
	for _, l := range link.All() {
		for _, mu := range []float64{0.001, 0.3, 0.5, 0.99} {
			if got := l.Mean(l.Eta(mu)); !(math.Abs(got-mu) <= 1e-12*mu) {
				t.Errorf("%s: %g comes back as %g", l, mu, got)
			}
		}
	}
}

func TestLogitMeanKeepsItsTails(t *testing.T) {
	for eta, want := range map[float64]float64{math.Inf(-1): 0, -800: 0, -40: 4.248354255291589e-18, 0: 0.5, 800: 1} {
		if got := link.Logit.Mean(eta); !(math.Abs(got-want) <= 1e-15*want) {
			t.Errorf("at %g: %.17g, want %.17g", eta, got, want)
		}
	}
	if !math.IsNaN(link.Logit.Mean(math.NaN())) {
		t.Error("a gap is lost")
	}
}
