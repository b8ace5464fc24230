package likelihood_test

import (
	"math"
	"testing"

	"github.com/glmx/glmx/internal/likelihood"
	"github.com/glmx/glmx/model/family"
	"github.com/glmx/glmx/model/link"
)

func TestScalarsAreNotOutputs(t *testing.T) {
	for _, c := range []struct {
		family              family.Family
		predictors, outputs int
		hasExpected         bool
	}{
		{family.Logistic(), 1, 1, true},
		{family.Multinomial(), 3, 3, true},
		{family.NegativeBinomial("", 2), 1, 1, true},
		{family.NegativeBinomial("", 0), 2, 1, false},
	} {
		if l := c.family.Likelihood().Of([]string{"a", "b", "c"}); len(l.Predictors) != c.predictors || l.Outputs() != c.outputs || l.HasExpectedInformation() != c.hasExpected {
			t.Errorf("%s has %d predictors and %d outputs; expected information: %t", l.Key, len(l.Predictors), l.Outputs(), l.HasExpectedInformation())
		}
	}
}

func TestARangeHoldsItsEndsUnlessOpen(t *testing.T) {
	for text, c := range map[string]struct {
		likelihood.Range
		inside, outside float64
	}{
		"between 0 and 1": {likelihood.Range{Max: 1}, 1, 1.01},
		"of 0 or more":    {likelihood.Range{Max: math.Inf(1)}, 0, -1e-300},
		"above 0":         {likelihood.Range{Max: math.Inf(1), OpenMin: true}, 1e-300, 0},
	} {
		if !c.Contains(c.inside) || c.Contains(c.outside) || c.Contains(math.NaN()) || c.String() != text {
			t.Errorf("the range %q is wrong at %g, %g or NaN, or should be called %q", c.Range, c.inside, c.outside, text)
		}
	}
}

func TestARowRunsTowardsAResponseThatItsLinkNeverReaches(t *testing.T) {
	for _, c := range []struct {
		family family.Family
		ways   map[float64]float64 // By response.
	}{
		{family.Logistic(), map[float64]float64{0: -1, 0.5: 0, 1: 1}},
		{family.Binomial(link.Log), map[float64]float64{0: -1, 1: 0}},
		{family.Poisson(link.Log), map[float64]float64{0: -1, 1: 0}},
		{family.Poisson(link.Inverse), map[float64]float64{0: 1, 1: 0}},
		{family.Poisson(link.Sqrt), map[float64]float64{0: 0}},
		{family.NegativeBinomial(link.Log, 0), map[float64]float64{0: -1, 1: 0}},
		{family.Multinomial(), map[float64]float64{0: 1, 2: -1}},
		{family.New("own", link.Logit, nil), map[float64]float64{0: 0, 1: 0}},
	} {
		for y, want := range c.ways {
			if got := c.family.Likelihood().Of([]string{"a", "b", "c"}).Runaway(y); got != want {
				t.Errorf("%s, %s link, at %g: %g, want %g", c.family.Name(), c.family.Link(), y, got, want)
			}
		}
	}
}

func TestAMarginGainsTheDifferenceOfTwoMoves(t *testing.T) {
	for m, want := range map[likelihood.Margin]float64{{Up: 1, Down: 0}: 4, {Up: 0, Down: likelihood.Zero}: 3, {Up: likelihood.Zero, Down: 1}: -7} {
		if got := m.Gain([][]float64{{0, 3}, {0, 7}}, 1); got != want {
			t.Errorf("%v gains %g, want %g", m, got, want)
		}
	}
}
