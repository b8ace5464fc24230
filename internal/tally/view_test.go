package tally

import (
	"math"
	"slices"
	"testing"

	"github.com/glmx/glmx/model/family"
	"github.com/glmx/glmx/model/link"
)

func through(t *testing.T, s *Set, v View) *Set {
	seen := must(s.Through(t.Context(), v))
	t.Cleanup(seen.Free)
	return seen
}

// hereAndInParts runs a test on the rows in memory, and out of core.
func hereAndInParts(t *testing.T, f *fixture, test func(t *testing.T, s *Set)) {
	parts, _ := f.inParts(t, 5, 31)
	t.Run("in memory", func(t *testing.T) { test(t, f.Set) })
	t.Run("in parts", func(t *testing.T) { test(t, parts) })
}

func TestAFoldFitsTheOtherRowsAndScoresItsOwn(t *testing.T) {
	f, fold := newFixture(t, logistic, 60), Fold{Rows: []int{1, 4, 17, 40, 59}}
	others, deviance, total := f.labels, 0.0, 0.0
	others.Weight = slices.Clone(others.Weight)
	for _, i := range fold.Rows {
		y, mu, w := others.Y[i], 1/(1+math.Exp(-f.eta(i, 0))), others.Weight[i]
		deviance += 2 * w * (y*math.Log(max(y, 0.1)/mu) + (1-y)*math.Log(max(1-y, 0.1)/(1-mu)))
		others.Weight[i], total = 0, total+w
	}
	hereAndInParts(t, f, func(t *testing.T, s *Set) {
		before, seen := evaluated(t, s, f.coef), through(t, s, fold)
		requireClose(t, "the others", evaluated(t, seen, f.coef), evaluated(t, inMemory(t, f.x, f.Likelihood, others), f.coef), 1e-12)
		requireClose(t, "its own", []float64{must(seen.HeldOut(t.Context(), f.coef)), s.Total - seen.Total}, []float64{deviance / total, total}, 1e-12)
		requireClose(t, "the whole, afterwards", evaluated(t, s, f.coef), before, 0)
	})
}

func TestAConditionalViewIsTheFamilyWithThatTheta(t *testing.T) {
	f := newFixture(t, theta, 60)
	coef := f.coef[:columns]
	hereAndInParts(t, f, func(t *testing.T, s *Set) {
		for _, shape := range []float64{0.4, 30} {
			got := evaluated(t, through(t, s, Conditional{[]float64{math.Log(shape)}}), coef)
			requireClose(t, "with theta given", got, evaluated(t, inMemory(t, f.x, family.NegativeBinomial(link.Log, shape).Likelihood(), f.labels), coef), 1e-12)
			requireClose(t, "the joint gradient", got[1:], evaluated(t, s, append(slices.Clone(coef), math.Log(shape)))[1:1+columns], 1e-12)
		}
	})
}

func TestAConstantViewHasOnlyTheIntercept(t *testing.T) {
	for _, change := range []func(*Labels){func(*Labels) {}, func(l *Labels) { l.Offset = nil }} { // With no offset, equal rows are merged.
		f := newFixture(t, theta, 60, change)
		want := evaluated(t, f.Set, []float64{0.3, 0, 0, 0, -1})
		hereAndInParts(t, f, func(t *testing.T, s *Set) {
			requireClose(t, "the objective", evaluated(t, through(t, s, Constant{}), []float64{0.3, -1}), []float64{want[0], want[1], want[5]}, 1e-12)
		})
	}
}
