package head_test

import (
	"context"
	"fmt"
	"log"
	"math"

	"github.com/gomlx/compute/gobackend"
	"github.com/gomlx/gomlx/core/graph"
	"github.com/gomlx/gomlx/core/tensors"
	"github.com/gomlx/gomlx/ml/dataset"
	"github.com/gomlx/gomlx/ml/layers"
	ml "github.com/gomlx/gomlx/ml/model"
	mltrain "github.com/gomlx/gomlx/ml/train"
	"github.com/gomlx/gomlx/ml/train/optimizer"

	"github.com/glmx/glmx/model/family"
	"github.com/glmx/glmx/model/head"
	"github.com/glmx/glmx/table"
	"github.com/glmx/glmx/train"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

// Logistic regression under GoMLX's Trainer reaches the optimum that train.Fit finds.
func Example() {
	x, y := [][]float64{{0}, {0}, {0}, {0}, {1}, {1}, {1}, {1}}, []float64{1, 0, 0, 0, 1, 1, 1, 0}
	backend, store, logistic := gobackend.GetBackend(), ml.NewStore(), head.Head{}
	rows := must(dataset.InMemoryFromData(backend, "patients", []any{x}, []any{y})).BatchSize(8, true).Infinite(true)

	trainer := mltrain.NewTrainer(backend, store, logistic.Layer, logistic.Loss,
		optimizer.Adam().LearningRate(0.1).Done(), nil, logistic.Metrics())
	must(mltrain.NewLoop(trainer).RunSteps(rows, 300))

	trained := must(logistic.Model(store.RootScope()))
	exact := must(train.Fit(context.Background(), table.Slices{X: x, Y: y}, train.Config{})).Model
	fmt.Printf("odds ratio %.3f by Adam, and %.3f exactly\n", math.Exp(trained.Coef[0]), math.Exp(exact.Coef[0]))
	// Output: odds ratio 9.000 by Adam, and 9.000 exactly
}

// A small network with a Poisson head learns counts that rise and fall, which no straight line can.
func ExampleHead_Layer() {
	x, counts := [][]float32{{-2}, {-1}, {0}, {1}, {2}}, []float32{1, 4, 9, 6, 2}
	backend, store, poisson := gobackend.GetBackend(), ml.NewStore(), head.Head{Family: family.Poisson("")}
	store.SetParam(ml.ParamInitialSeed, int64(1))
	rows := must(dataset.InMemoryFromData(backend, "counts", []any{x}, []any{counts})).BatchSize(5, true).Infinite(true)

	network := func(scope *ml.Scope, x *graph.Node) *graph.Node {
		hidden := graph.Tanh(layers.NewDense(scope.In("hidden"), x, 16).WithBias(true).Done())
		return poisson.Layer(scope.In("head"), hidden)
	}
	trainer := mltrain.NewTrainer(backend, store, network, poisson.Loss, optimizer.Adam().LearningRate(0.02).Done(), nil, poisson.Metrics())
	must(mltrain.NewLoop(trainer).RunSteps(rows, 1500))

	means := ml.MustNewExec(backend, store, func(scope *ml.Scope, x *graph.Node) *graph.Node { return poisson.Mean(network(scope, x)) })
	fmt.Printf("%.0f\n", tensors.MustCopyFlatData[float32](means.MustCall(x)[0]))
	// Output: [1 4 9 6 2]
}

// An exact linear probe on embeddings is one call, and its model can start a head.
func ExampleTensors() {
	embeddings := tensors.FromValue([][]float32{{1, 0}, {0.9, 0.2}, {0, 1}, {0.1, 0.8}, {-1, -1}, {-0.8, -0.9}})
	labels := tensors.FromValue([]int32{0, 0, 1, 1, 2, 2})

	probe := must(train.Fit(context.Background(), head.Tensors{X: embeddings, Y: labels}, train.Config{Family: family.Multinomial(), Lambda: 0.01}))
	start := must(head.From(probe.Model))
	fmt.Println(probe.Model.Class([]float64{0.1, 0.9}), start.Classes)
	// Output: 1 [0 1 2]
}
