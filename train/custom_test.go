package train_test

import (
	"math"
	"strings"
	"testing"

	"github.com/gomlx/gomlx/core/graph"

	"github.com/glmx/glmx/internal/simulate"
	"github.com/glmx/glmx/model/family"
	"github.com/glmx/glmx/model/link"
	"github.com/glmx/glmx/train"
)

func TestACustomFamilyWithOptionsMatchesTheBuiltInOne(t *testing.T) {
	rows, started := simulate.Spec{Rows: 20_000, Columns: 3, Family: "gamma", Signal: 0.5}.Slices(), false
	gamma := family.New("own-gamma", link.Log,
		func(y, eta *graph.Node) *graph.Node { return graph.Add(graph.Mul(y, graph.Exp(graph.Neg(eta))), eta) },
		family.WithSupport(family.Positive), family.WithDispersion(),
		family.WithSaturated(func(y float64) float64 { return 1 + math.Log(y) }),
		family.WithStart(func(mean float64) float64 { started = true; return 2 * mean }))
	want := mustFit(t, rows, train.Config{Family: family.Gamma(link.Log)})
	for _, memory := range []int64{0, tiny} {
		got := mustFit(t, rows, train.Config{Family: gamma, Memory: memory})
		requireClose(t, "coefficients", all(got), all(want), 1e-7)
		requireClose(t, "deviances", []float64{got.Summary.Deviance, *got.Summary.NullDeviance}, []float64{want.Summary.Deviance, *want.Summary.NullDeviance}, 1e-8)
		requireClose(t, "errors", stdErrors(got), stdErrors(want), 0.02) // The observed information against the expected.
	}
	if !started {
		t.Error("the start was not asked for")
	}
}

func TestACustomFamilysSaturatedLossIsWorkedOut(t *testing.T) {
	rows := simulate.Spec{Rows: 500, Columns: 2, Family: "poisson"}.Slices()
	poisson := func(y, eta *graph.Node) *graph.Node { return graph.Sub(graph.Exp(eta), graph.Mul(y, eta)) }
	config := train.Config{Family: family.Poisson(link.Log), Residuals: true, TestTerms: true}
	want, err := train.Fit(t.Context(), rows, config)
	if err != nil {
		t.Fatal(err)
	}
	// Under the second link the least loss is not where the mean is the response.
	for _, l := range []link.Link{link.Log, link.Identity} {
		config.Family = family.New("own-poisson", l, poisson)
		got, err := train.Fit(t.Context(), rows, config)
		if err != nil {
			t.Fatal(err)
		}
		a, b := got.Model.Summary, want.Model.Summary
		requireClose(t, "deviances", []float64{a.Deviance, *a.NullDeviance, a.Terms[0].Statistic}, []float64{b.Deviance, *b.NullDeviance, b.Terms[0].Statistic}, 1e-9)
		if l == link.Log {
			requireClose(t, "residuals", got.Residuals.Deviance, want.Residuals.Deviance, 1e-6)
		}
	}
	// With eta the logarithm of a variance, a response of zero has no least loss.
	variance := family.New("variance", link.Log, func(y, eta *graph.Node) *graph.Node { return graph.Add(graph.Mul(y, graph.Exp(graph.Neg(eta))), eta) })
	if _, err := train.Fit(t.Context(), rows, train.Config{Family: variance}); err == nil || !strings.Contains(err.Error(), "WithSaturated") {
		t.Error(err)
	}
}
