package head_test

import (
	"math"
	"slices"
	"testing"

	"github.com/gomlx/compute/gobackend"
	"github.com/gomlx/gomlx/core/tensors"
	"github.com/gomlx/gomlx/ml/dataset"
	ml "github.com/gomlx/gomlx/ml/model"
	"github.com/gomlx/gomlx/ml/model/checkpoint"
	mltrain "github.com/gomlx/gomlx/ml/train"
	"github.com/gomlx/gomlx/ml/train/optimizer"

	"github.com/glmx/glmx/internal/simulate"
	"github.com/glmx/glmx/model/family"
	"github.com/glmx/glmx/model/head"
	"github.com/glmx/glmx/score"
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
