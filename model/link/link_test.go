package link_test

import (
	"math"
	"testing"

	"github.com/glmx/glmx/model/link"
)

func TestLogitMeanIsExactToRounding(t *testing.T) {
	for eta := -709.0; eta < 720; eta += 0.0137 {
		if got, want := link.Logit.Mean(eta), 1/(1+math.Exp(-eta)); !(math.Abs(got-want) <= 1e-15*want) || got > 1 {
			t.Fatalf("at %g: %.17g, want %.17g", eta, got, want)
		}
	}
	if link.Logit.Mean(0) != 0.5 || link.Logit.Mean(math.Inf(-1)) != 0 || !math.IsNaN(link.Logit.Mean(math.NaN())) {
		t.Error("an edge is wrong")
	}
}
