package optimum

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/diff/fd"
	"gonum.org/v1/gonum/mat"

	"github.com/glmx/glmx/internal/likelihood"
	"github.com/glmx/glmx/internal/solve"
	"github.com/glmx/glmx/model/family"
	"github.com/glmx/glmx/model/link"
)

func TestSeparationIsFoundAndBlamed(t *testing.T) {
	above := func(score func(x []float64) float64) data {
		return random(200, 4, func(_ *rand.Rand, x []float64) float64 { return max(0, math.Copysign(1, score(x))) })
	}
	alone := above(func(x []float64) float64 { return x[2] - 0.3 })
	for name, c := range map[string]struct {
		data
		of   *likelihood.Likelihood
		want []int
	}{
		"one column":         {alone, logitModel, []int{2}},
		"under a probit":     {alone, family.Binomial(link.Probit).Likelihood(), []int{2}},
		"under a cloglog":    {alone, family.Binomial(link.CLogLog).Likelihood(), []int{2}},
		"two together":       {above(func(x []float64) float64 { return x[1] - x[3] }), logitModel, []int{1, 3}},
		"one group":          {twoGroups([]float64{0, 1, 1}, []float64{1, 1}), logitModel, []int{1}},
		"a group of zeros":   {twoGroups([]float64{0, 3, 1}, []float64{0, 0}), family.Poisson(link.Log).Likelihood(), []int{1}},
		"zeros, with theta":  {twoGroups([]float64{0, 30, 1, 0, 7}, []float64{0, 0}), family.NegativeBinomial(link.Log, 0).Likelihood(), []int{1}},
		"a class is missing": {twoGroups([]float64{0, 1, 2}, []float64{0, 1, 1}), threeWays, []int{1}},
		"no events":          {twoGroups([]float64{0, 0}, []float64{0, 0}), logitModel, nil},
	} {
		for _, method := range []solve.Method{solve.Auto, solve.Newton, solve.LBFGS} {
			_, err := c.problem(t, c.of).Find(t.Context(), solve.Options{Method: method, Tol: 1e-8})
			if got, ok := errors.AsType[*Separation](err); !ok || !slices.Equal(slices.Sorted(slices.Values(got.Columns)), c.want) {
				t.Errorf("%s, by %s: error %v, want columns %d", name, method, err, c.want)
			}
		}
	}
}

func TestOneRowOrARidgeEndsASeparation(t *testing.T) {
	d := twoGroups([]float64{0, 1, 1}, []float64{1, 1})
	p := ridged(d.problem(t, logitModel), 1e-3)
	want, _ := d.newton(p)
	requireClose(t, "with a ridge", found(t, p, exactly).Coef, want, 1e-7)

	d.add(0, 1, 1)
	d.weight = []float64{1, 1, 1, 1, 1, 1e-9}
	requireClose(t, "with a very light row", found(t, d.problem(t, logitModel), exactly).Coef, []float64{math.Log(2), math.Log(1e9)}, 1e-6)
}

// With a coefficient for each group, Firth's method adds a half to each count.
func TestFirthAddsAHalfToEachCell(t *testing.T) {
	for name, c := range map[string]struct {
		data
		of            *likelihood.Likelihood
		without, with float64 // The odds, or the mean.
	}{
		"logistic":  {twoGroups([]float64{0, 0, 0, 1}, []float64{1, 1, 0}), logitModel, 1.5 / 3.5, 2.5 / 1.5},
		"separated": {twoGroups([]float64{0, 0, 0, 0}, []float64{1, 1, 1}), logitModel, 0.5 / 4.5, 3.5 / 0.5},
		"counts":    {twoGroups([]float64{2, 0, 7}, []float64{0, 0}), family.Poisson(link.Log).Likelihood(), 9.5 / 3, 0.5 / 2},
	} {
		got := must(c.problem(t, c.of).Firth(t.Context(), exactly)).Coef
		requireClose(t, name, got, []float64{math.Log(c.without), math.Log(c.with / c.without)}, 1e-7)
	}
}

func TestFirthMaximisesTheLikelihoodUnderJeffreyssPrior(t *testing.T) {
	d := random(25, 3, drawn(-1, 4, 0.5))
	p := d.problem(t, logitModel)
	slopes := fd.Gradient(nil, func(coef []float64) float64 {
		value, _, hessian := d.textbook(p, coef)
		return p.Total*value - math.Log(mat.Det(hessian))/2
	}, must(p.Firth(t.Context(), exactly)).Coef, &fd.Settings{Formula: fd.Central})
	requireClose(t, "the slopes", slopes, make([]float64, 3), 1e-7)
}

func TestASeparationIsFoundAfterRoundingHasHiddenItsSlope(t *testing.T) {
	for name, c := range map[string]struct {
		*Problem
		start []float64
	}{
		"logistic": {twoGroups([]float64{0, 1, 1}, []float64{1, 1}).problem(t, logitModel), []float64{0, 900}},
		"counts":   {twoGroups([]float64{0, 3000, 1000}, []float64{0, 0}).problem(t, family.Poisson(link.Log).Likelihood()), []float64{0, -900}},
		"classes":  {twoGroups([]float64{0, 1, 2}, []float64{0, 1, 1}).problem(t, threeWays), []float64{0, 0, 0, 0, 0, -900}},
	} {
		_, err := c.From(t.Context(), c.start, solve.Options{Tol: 1e-8})
		if got, ok := errors.AsType[*Separation](err); !ok || !slices.Equal(got.Columns, []int{1}) {
			t.Errorf("%s: error %v", name, err)
		}
	}
}
