package train_test

import (
	"math"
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
