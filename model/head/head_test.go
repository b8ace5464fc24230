package head_test

import (
	"math"
	"slices"
	"testing"

	"github.com/gomlx/compute/gobackend"
	"github.com/gomlx/gomlx/core/graph"
	"github.com/gomlx/gomlx/core/tensors"
	"github.com/gomlx/gomlx/ml/dataset"
	ml "github.com/gomlx/gomlx/ml/model"
	"github.com/gomlx/gomlx/ml/model/checkpoint"
	mltrain "github.com/gomlx/gomlx/ml/train"
	"github.com/gomlx/gomlx/ml/train/optimizer"
	"gonum.org/v1/gonum/floats"

	"github.com/glmx/glmx/internal/simulate"
	"github.com/glmx/glmx/model/family"
	"github.com/glmx/glmx/model/head"
	"github.com/glmx/glmx/score"
	"github.com/glmx/glmx/table"
	"github.com/glmx/glmx/train"
)

// A fit's coefficients go into a head, are scored by the Trainer, and come back through a checkpoint.
func TestWeightsMoveBothWays(t *testing.T) {
	for name, classes := range map[string]int{"binomial": 0, "multinomial": 3, "gaussian": 0} {
		t.Run(name, func(t *testing.T) {
			rows, backend := simulate.Spec{Rows: 200, Columns: 4, Family: name, Classes: classes}.Slices(), gobackend.GetBackend()
			batches := must(dataset.InMemoryFromData(backend, name, []any{rows.X}, []any{rows.Y})).BatchSize(64, false)
			fit := must(train.Fit(t.Context(), head.Dataset{Dataset: batches}, train.Config{Family: must(family.Named(name, family.Parameters{}))})).Model
			h, store, dir := must(head.From(fit)), ml.NewStore(), t.TempDir()

			saver := must(checkpoint.Build(store).Dir(dir).Done())
			got := must(mltrain.NewTrainer(backend, store, h.Layer, h.Loss, optimizer.Adam().Done(), nil, h.Metrics()).Eval(batches))
			metrics := must(score.Evaluate(t.Context(), fit, rows, score.Options{}))
			want := metrics.Accuracy
			if want == nil {
				want = metrics.MeanDeviance
			}
			loss, last := tensors.ToScalar[float64](got[0]), tensors.ToScalar[float64](got[len(got)-1])
			if !(math.Abs(loss-fit.Summary.Objective) < 1e-12 && math.Abs(last-*want) < 1e-12) {
				t.Errorf("loss %g and metric %g, want %g and %g", loss, last, fit.Summary.Objective, *want)
			}

			if err := saver.Save(); err != nil {
				t.Fatal(err)
			}
			restored := ml.NewStore()
			must(checkpoint.Load(restored).Dir(dir).Done())
			back := must(h.Model(restored.RootScope()))
			if !slices.Equal(back.Linears(nil, rows.X[0]), fit.Linears(nil, rows.X[0])) {
				t.Errorf("the restored model has %v, want %v", back.Coef, fit.Coef)
			}
		})
	}
}

func TestAHeadTakesTheRowsAndLabelsOfItsFit(t *testing.T) {
	loss := func(h head.Head, rows table.Slices) float64 {
		exec := ml.MustNewExec(gobackend.GetBackend(), ml.NewStore(), func(scope *ml.Scope, x, y *graph.Node) *graph.Node {
			return h.Loss([]*graph.Node{y}, []*graph.Node{h.Layer(scope, x)})
		})
		return tensors.ToScalar[float64](exec.MustCall(rows.X, rows.Y)[0])
	}
	for name, c := range map[string]struct {
		classes int
		config  train.Config
	}{
		"two":          {2, train.Config{Features: []string{"x3", "x1"}}},
		"three":        {3, train.Config{Family: family.Multinomial()}},
		"one and rest": {3, train.Config{Positive: "2"}},
	} {
		rows := simulate.Spec{Rows: 100, Columns: 3, Family: "multinomial", Classes: c.classes}.Slices()
		floats.AddConst(1, rows.Y)
		fit := must(train.Fit(t.Context(), rows, c.config)).Model
		if got := loss(must(head.From(fit)), rows); !(math.Abs(got-fit.Summary.Objective) < 1e-12) {
			t.Errorf("%s: the loss is %g, want %g", name, got, fit.Summary.Objective)
		}
		unmapped := head.Head{Family: c.config.Family, Classes: fit.Classes}
		if got := loss(unmapped, rows); !math.IsNaN(got) {
			t.Errorf("%s: labels that are no class give a loss of %g", name, got)
		}
	}
}
