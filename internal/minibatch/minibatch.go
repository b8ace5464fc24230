// Package minibatch trains a problem's coefficients with Adam, through GoMLX's Trainer and a head's loss.
package minibatch

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"
	"github.com/gomlx/gomlx/core/graph"
	"github.com/gomlx/gomlx/core/tensors"
	ml "github.com/gomlx/gomlx/ml/model"
	mltrain "github.com/gomlx/gomlx/ml/train"
	"github.com/gomlx/gomlx/ml/train/optimizer"

	"github.com/glmx/glmx/internal/backend"
	"github.com/glmx/glmx/internal/design"
	"github.com/glmx/glmx/internal/optimum"
	"github.com/glmx/glmx/internal/tally"
	"github.com/glmx/glmx/model/head"
)

const (
	batchRows  = 256
	leastSteps = 2000
	topRate    = 0.05
)

// Options say how long to train.
type Options struct {
	Epochs int // Zero means 3, or as many as make 2,000 steps.
	Seed   uint64
}

// A run trains offsets from the start, in units that move eta alike for every free coefficient.
type run struct {
	*optimum.Problem
	Resident    *tally.Resident
	head        head.Head
	start, unit []float64
	width       int
}

var variableNames = []string{"dense", "table"}

// Train returns the coefficients where it stopped, which no test has found optimal, and the epochs it took.
// Batches are drawn from anywhere, so it needs the problem's rows themselves.
func Train(ctx context.Context, p *optimum.Problem, resident *tally.Resident, h head.Head, start []float64, options Options) ([]float64, int, error) {
	engine, err := engineFor(resident.X.Backend)
	if err != nil {
		return nil, 0, err
	}
	r := &run{Problem: p, Resident: resident, head: h, start: start, unit: make([]float64, p.Size()), width: resident.X.BatchWidth()}
	for _, j := range p.Free {
		if column := p.Params.Column(j); p.X.Extent[column] > 0 {
			spread := math.Sqrt(p.X.MeanSquare[column])
			r.unit[j] = p.Unit() / max(spread, p.X.Extent[column]/10) // A rare column must not leap.
		}
	}
	var rows []int
	for i, w := range resident.Weight {
		if w > 0 {
			rows = append(rows, i)
		}
	}
	size, epochs := min(batchRows, len(rows)), options.Epochs
	perEpoch := len(rows) / size
	if epochs == 0 {
		epochs = max(3, (leastSteps+perEpoch-1)/perEpoch)
	}
	store, rng := ml.NewStore(), rand.New(rand.NewPCG(options.Seed, 1))
	defer store.Finalize()
	trainer := mltrain.NewTrainer(engine, store, r.model, r.loss, optimizer.Adam().LearningRate(topRate).Done(), nil, nil)
	defer trainer.ResetComputationGraphs()
	rate := optimizer.LearningRateVar(store.RootScope(), dtypes.Float64, topRate)
	for step := range epochs * perEpoch {
		if step%perEpoch == 0 {
			rng.Shuffle(len(rows), func(a, b int) { rows[a], rows[b] = rows[b], rows[a] })
		}
		left := 1 - float64(step)/float64(epochs*perEpoch)
		if err := errors.Join(ctx.Err(), rate.SetValue(tensors.FromScalar(topRate*left*left))); err != nil {
			return nil, 0, err
		}
		metrics, err := trainer.TrainStep(r.batch(rows[step%perEpoch*size:][:size], float64(len(rows))))
		if err != nil {
			return nil, 0, err
		}
		for _, metric := range metrics {
			_ = metric.FinalizeAll() // Nothing can be done about a failure to free.
		}
	}
	coef, err := r.coefficients(store)
	return coef, epochs, err
}

// engineFor keeps batches off a GPU, whose calls cost more than they do, and whose Scatter does not repeat its bits.
func engineFor(b *backend.Backend) (_ compute.Backend, err error) {
	if b.Remote() {
		if b, err = backend.Open(backend.Go); err != nil {
			return nil, err
		}
	}
	return b.Engine()
}

func (r *run) batch(rows []int, all float64) mltrain.Batch {
	n := len(rows)
	pick := func(values []float64, scale float64) *tensors.Tensor {
		picked := make([]float64, n)
		for k := 0; values != nil && k < n; k++ {
			picked[k] = values[rows[k]] * scale
		}
		return tensors.FromFlatDataAndDimensions(picked, 1, n)
	}
	dense, index, value := r.Resident.X.Batch(rows, r.width)
	inputs := []*tensors.Tensor{pick(r.Resident.Offset, 1), tensors.FromFlatDataAndDimensions(dense, r.X.Shape.Dense, n)}
	if r.width > 0 {
		inputs = append(inputs, tensors.FromFlatDataAndDimensions(index, n, r.width, 1), tensors.FromFlatDataAndDimensions(value, n, r.width, 1))
	}
	return mltrain.Batch{Inputs: inputs, Labels: []*tensors.Tensor{pick(r.Resident.Y, 1), pick(r.Resident.Weight, all/r.Total)}}
}

// model returns eta and the penalty.
func (r *run) model(scope *ml.Scope, inputs []*graph.Node) []*graph.Node {
	g, ridge := inputs[0].Graph(), r.Penalty.OrZeros(r.Size()).Ridge
	var coef []*graph.Node
	penalty := graph.ScalarZero(g, dtypes.Float64)
	for part, dims := range r.X.Shape.CoefDims(r.Params.Outputs) {
		packed := func(values []float64) *tensors.Tensor {
			return tensors.FromFlatDataAndDimensions(r.Params.Pack(values)[part], dims...)
		}
		moved := scope.VariableWithValue(variableNames[part], packed(make([]float64, r.Size()))).NodeValue(g)
		coef = append(coef, graph.Add(graph.ConstTensor(g, packed(r.start)), graph.Mul(moved, graph.ConstTensor(g, packed(r.unit)))))
		penalty = graph.Add(penalty, graph.ReduceAllSum(graph.Mul(graph.Square(coef[part]), graph.ConstTensor(g, packed(ridge)))))
	}
	inputs = append(slices.Clip(inputs), nil, nil)
	eta := graph.Add(design.BatchEta(coef, inputs[1], inputs[2], inputs[3]), inputs[0])
	return []*graph.Node{graph.Transpose(eta, 0, 1), graph.DivScalar(penalty, 2)}
}

// loss undoes the head's division by the batch's own weight, which would bias the gradient.
func (r *run) loss(labels, predictions []*graph.Node) *graph.Node {
	return graph.Add(graph.Mul(r.head.Loss(labels, predictions), graph.ReduceAllMean(labels[1])), predictions[1])
}

func (r *run) coefficients(store *ml.Store) ([]float64, error) {
	var packed []float64
	for part := range r.X.Shape.CoefDims(r.Params.Outputs) {
		value, err := store.RootScope().GetVariable(variableNames[part]).Value()
		if err == nil {
			err = tensors.ConstFlatData(value, func(flat []float64) { packed = append(packed, flat...) })
		}
		if err != nil {
			return nil, err
		}
	}
	coef := r.Params.Unpack(packed)
	for j, moved := range coef {
		coef[j] = r.start[j] + moved*r.unit[j]
	}
	return coef, nil
}
