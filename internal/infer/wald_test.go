package infer_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/glmx/glmx/internal/infer"
	"github.com/glmx/glmx/model"
)

// wald is the statistic for the hypothesis that the contrasts of the coefficients have the given values.
func wald(r reference, covariance *mat.Dense, contrasts, values []float64) float64 {
	var (
		own         mat.Dense
		off, solved mat.VecDense
	)
	l := mat.NewDense(len(values), len(r.coef), contrasts)
	own.Product(l, covariance, l.T())
	off.MulVec(l, mat.NewVecDense(len(r.coef), r.coef))
	off.SubVec(&off, mat.NewVecDense(len(values), values))
	must(0, solved.SolveVec(&own, &off))
	return mat.Dot(&off, &solved)
}

// requireTest refers a chi-squared statistic to F, unless the residual degrees of freedom are zero.
func requireTest(t *testing.T, got model.Test, chiSquared, tested, residual float64) {
	t.Helper()
	kind, want := "chisq", []float64{chiSquared, tested, distuv.ChiSquared{K: tested}.Survival(chiSquared)}
	if residual > 0 {
		kind, want = "F", []float64{chiSquared / tested, tested, distuv.F{D1: tested, D2: residual}.Survival(chiSquared / tested)}
	}
	if requireClose(t, "the test of "+got.Name, []float64{got.Statistic, got.DF, got.PValue}, want, 1e-5); got.Kind != kind {
		t.Errorf("the test is %s, want %s", got.Kind, kind)
	}
}

// eachSetting gives a test the residual degrees of freedom that go with each family and kind of error.
func eachSetting(t *testing.T, test func(t *testing.T, f textbook, s model.Summary, residual float64)) {
	for _, f := range textbooks {
		for _, s := range []model.Summary{{Vcov: infer.Model}, {Vcov: infer.HC1}, {Vcov: infer.Cluster, Clusters: ways[:1]}} {
			residual := 0.0
			if s.Clusters != nil {
				residual = 14
			} else if f.dispersed {
				residual = rows - 4
			}
			t.Run(f.Name()+" "+s.Vcov, func(t *testing.T) { test(t, f, s, residual) })
		}
	}
}

func TestHypothesesMatchWaldsFormula(t *testing.T) {
	d := newData(4)
	eachSetting(t, func(t *testing.T, f textbook, s model.Summary, residual float64) {
		_, m := d.summarize(t, f.Family, s)
		r := d.irls(f, nil)
		got, contrasts, err := infer.TestHypotheses(m, []string{"2*x1 - x2 = 0.5", "-x3 + 1e-1 = (Intercept) * 3"})
		requireTest(t, must(got, err), wald(r, d.covariance(r, s), []float64{0, 2, -1, 0, -3, 0, 0, -1}, []float64{0.5, -0.1}), 2, residual)
		requireClose(t, "the first contrast", []float64{*contrasts[0].Estimate}, []float64{2*r.coef[1] - r.coef[2] - 0.5}, 1e-6)
	})
}

func TestTermsAreTestedByRefittingOrByWald(t *testing.T) {
	d := newData(4)
	eachSetting(t, func(t *testing.T, f textbook, s model.Summary, residual float64) {
		_, m := d.summarize(t, f.Family, s)
		r := d.irls(f, nil)
		for j := 1; j < 4; j++ {
			want := d.irls(f, map[int]float64{j: 0}).deviance - r.deviance
			if s.Vcov != infer.Model {
				want = r.coef[j] * r.coef[j] / d.covariance(r, s).At(j, j)
			} else if f.dispersed { // As R's drop1 does.
				want /= r.deviance / residual
			}
			requireTest(t, m.Summary.Terms[j-1], want, 1, residual)
		}
	})
}

func TestNestedModelsAreComparedByTheirDevianceOrByWald(t *testing.T) {
	d := newData(4)
	eachSetting(t, func(t *testing.T, f textbook, s model.Summary, residual float64) {
		_, small := newData(2).summarize(t, f.Family, s)
		_, large := d.summarize(t, f.Family, s)
		r := d.irls(f, nil)
		want := (newData(2).irls(f, nil).deviance - r.deviance) / r.dispersion
		if s.Vcov != infer.Model {
			want = wald(r, d.covariance(r, s), []float64{0, 0, 1, 0, 0, 0, 0, 1}, []float64{0, 0})
		}
		requireTest(t, must(infer.Compare(small, large)), want, 2, residual)
		requireTest(t, must(infer.Compare(large, small)), want, 2, residual)
	})
}

func TestWhatCannotBeTestedIsRefused(t *testing.T) {
	fit := func(d data, f textbook, vcov string) *model.Model {
		_, m := d.summarize(t, f.Family, model.Summary{Vcov: vcov})
		return m
	}
	m, shuffled, changed := fit(newData(4), poisson, infer.Model), newData(2), newData(2)
	slices.Reverse(shuffled.y)
	slices.Reverse(shuffled.weight)
	changed.y[0]++
	refusals := map[string]string{}
	for want, hypotheses := range map[string][]string{
		"no hypothesis": nil, "tests nothing": {"x1 = x2", "2*x2 = 2*x1"}, `at "x9`: {"x9 = 0"}, `at "= 1`: {"x1 = x2 = 1"}, `at "x2`: {"x1 * x2"},
	} {
		_, _, err := infer.TestHypotheses(m, hypotheses)
		refusals[want] = fmt.Sprint(err)
	}
	for want, other := range map[string]*model.Model{
		"are the same": m, "family or link": fit(newData(2), gamma, infer.Model), "only the smaller": fit(newData(2), poisson, infer.HC0),
		"same rows": fit(shuffled, poisson, infer.Model), "same rows, responses": fit(changed, poisson, infer.Model),
	} {
		_, err := infer.Compare(m, other)
		refusals[want] = fmt.Sprint(err)
	}
	for want, got := range refusals {
		if !strings.Contains(got, want) {
			t.Errorf("error %s, want one with %s", got, want)
		}
	}
}
