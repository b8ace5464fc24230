// Package head makes any family the last layer of a GoMLX network, with its loss and metrics in
// the forms that GoMLX's Trainer expects. Its weights are ordinary variables, so optimizers and
// checkpoints treat them like any others.
package head

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/gomlx/compute/dtypes"
	"github.com/gomlx/gomlx/core/graph"
	"github.com/gomlx/gomlx/core/tensors"
	ml "github.com/gomlx/gomlx/ml/model"
	"github.com/gomlx/gomlx/ml/train/metric"
	"github.com/gomlx/gomlx/support/exceptions"

	"github.com/glmx/glmx/internal/likelihood"
	"github.com/glmx/glmx/model"
	"github.com/glmx/glmx/model/family"
	"github.com/glmx/glmx/model/term"
)

// A Head is a linear layer under a family's loss. The zero value is logistic.
type Head struct {
	Family family.Family
	// Classes name the classes. A multinomial head needs them.
	Classes []string
	// Labels are the numbers that stand for the classes in a batch. Nil means 0, 1, …. NaN stands for all others.
	Labels []float64
	// Start is a fitted model of numeric columns whose coefficients the layer starts from. Nil means zeros.
	Start *model.Model
}

// From returns the head that starts as a fitted model of a built-in family. It takes the rows that the
// model scores and, if the classes are numbers, those as labels.
func From(m *model.Model) (Head, error) {
	if m == nil || !m.Plain() {
		return Head{}, errors.New("a head starts from a fitted model whose columns are plain numbers")
	}
	f, err := family.Named(m.Family, family.Parameters{Link: m.Link, Power: m.Power, Theta: m.Theta})
	return Head{Family: f, Classes: m.Classes, Labels: labelsOf(m), Start: m}, err
}

// startWeights lays the start's coefficients out for rows of so many features.
func (h Head) startWeights(features int) []float64 {
	m := h.Start
	if m.Raw == nil || m.Raw.Width != features {
		return m.Coef
	}
	weights := make([]float64, m.Outputs()*features)
	for j, c := range m.Coef {
		weights[j/len(m.Inputs)*features+m.Raw.Places[j%len(m.Inputs)]] = c
	}
	return weights
}

func (h Head) outputs() int { return h.Family.Likelihood().Of(h.Classes).Outputs() }

// Layer maps x, which is [batch, features], to the linear predictor, [batch, outputs]. It keeps
// the variables "weights", [outputs, features], and "biases" in the scope.
func (h Head) Layer(scope *ml.Scope, x *graph.Node) *graph.Node {
	if x.Rank() != 2 || h.outputs() == 0 {
		exceptions.Panicf("a head takes [batch, features], not %s, and a multinomial one needs its Classes", x.Shape())
	}
	outputs, features := h.outputs(), x.Shape().Dim(1)
	weights, biases := make([]float64, outputs*features), make([]float64, outputs)
	if h.Start != nil {
		if !h.Start.Plain() || len(h.startWeights(features)) != len(weights) {
			exceptions.Panicf("the head's start has %d coefficients of plain columns, and the layer needs %d", len(h.Start.Coef), len(weights))
		}
		weights, biases = h.startWeights(features), h.Start.Intercept
	}
	variable := func(name string, values []float64, dims ...int) *graph.Node {
		start := tensors.FromFlatDataAndDimensions(slices.Clone(values), dims...)
		if x.DType() != dtypes.Float64 {
			start = tensors.FromFlatDataAndDimensions(convert[float32](values), dims...)
		}
		return graph.ConvertDType(scope.VariableWithValue(name, start).NodeValue(x), x.DType())
	}
	product := graph.Einsum("bf,of->bo", x, variable("weights", weights, outputs, features))
	return graph.Add(product, graph.InsertAxes(variable("biases", biases, outputs), 0))
}

// Loss is a Trainer's loss function: the mean of the family's loss, up to a constant. Predictions[0]
// is the layer's output. Labels[0] holds each row's response or class, and labels[1], if
// there is one, its weight. It is computed in float64, which the tails need. A label that is no class,
// or is outside the family's range, makes it NaN.
func (h Head) Loss(labels, predictions []*graph.Node) *graph.Node {
	eta := graph.Transpose(graph.ConvertDType(predictions[0], dtypes.Float64), 0, 1)
	y := h.response(labels)
	losses := graph.Add(h.Family.Loss(y, eta), graph.Sub(y, y)) // A softmax would not pass on a NaN.
	return graph.ConvertDType(weightedMean(losses, labels), predictions[0].DType())
}

func asRow(x *graph.Node) *graph.Node {
	return graph.Reshape(graph.ConvertDType(x, dtypes.Float64), 1, -1)
}

func weightedMean(x *graph.Node, labels []*graph.Node) *graph.Node {
	if len(labels) == 1 {
		return graph.ReduceAllMean(x)
	}
	return graph.Div(graph.ReduceAllSum(graph.Mul(x, asRow(labels[1]))), graph.ReduceAllSum(asRow(labels[1])))
}

// Mean maps the layer's output to the expected response, or to each class's probability.
func (h Head) Mean(eta *graph.Node) *graph.Node {
	mean := h.Family.Likelihood().Mean(graph.Transpose(graph.ConvertDType(eta, dtypes.Float64), 0, -1))
	return graph.ConvertDType(graph.Transpose(mean, 0, -1), eta.DType())
}

// Metrics returns new metrics for a Trainer: the accuracy for classes, and else the mean squared error.
func (h Head) Metrics() []metric.Interface {
	response, name, short, kind := h.Family.Likelihood().Response.Kind, "Mean squared error", "mse", metric.LossMetricType
	if response != likelihood.Number {
		name, short, kind = "Accuracy", "acc", metric.AccuracyMetricType
	}
	return []metric.Interface{metric.NewMeanMetric(name, short, kind, func(_ *ml.Scope, labels, predictions []*graph.Node) *graph.Node {
		y, mean := h.response(labels), h.Mean(predictions[0])
		var score *graph.Node
		switch response {
		case likelihood.Class:
			score = asRow(graph.Equal(asRow(graph.ArgMax(mean, 1)), y))
		case likelihood.Binary:
			score = graph.Where(graph.IsNonNegative(graph.AddScalar(asRow(mean), -0.5)), y, graph.OneMinus(y))
		default:
			score = graph.Square(graph.Sub(asRow(mean), y))
		}
		return graph.ConvertDType(weightedMean(score, labels), predictions[0].DType())
	}, nil)}
}

// Model returns the layer in the given scope as a model of its inputs, which are called x1, x2, ….
// It has no Summary, since no optimality test stands behind it.
func (h Head) Model(scope *ml.Scope) (*model.Model, error) {
	s := h.Family.Likelihood()
	m := &model.Model{
		Family: s.Name, Link: s.Link, Power: s.Power, Theta: s.Theta, Classes: h.Classes,
		Response: model.Response{Label: "y", Columns: []string{"y"}},
	}
	if s.Response.Kind == likelihood.Binary && m.Classes == nil {
		m.Classes = []string{"0", "1"}
	} else if m.Classes == nil {
		m.Response.Value = &term.Expr{Op: term.OpInput}
	}
	for name, values := range map[string]*[]float64{"weights": &m.Coef, "biases": &m.Intercept} {
		variable := scope.GetVariable(name)
		if variable == nil {
			return nil, fmt.Errorf("the scope has no variable %q; pass the one that Layer was given, after a step of training", name)
		}
		tensor, err := variable.Value()
		if err == nil {
			*values, err = numbers(tensor)
		}
		if err != nil {
			return nil, err
		}
	}
	for j := range len(m.Coef) / max(1, len(m.Intercept)) {
		m.Inputs = append(m.Inputs, term.Input{Name: "x" + strconv.Itoa(j+1)})
	}
	m.Terms = term.PlainTerms(m.Inputs)
	return m, m.Prepare()
}

func labelsOf(m *model.Model) (labels []float64) {
	for k, class := range m.Classes {
		label, err := strconv.ParseFloat(class, 64)
		if k == 0 && m.Response.OneVsRest {
			label = math.NaN()
		} else if err != nil {
			return nil
		}
		labels = append(labels, label)
	}
	return labels
}

// response turns labels into the family's y, which is NaN where it is no class or is out of range.
// A row with no weight may have any label, as padding does.
func (h Head) response(labels []*graph.Node) *graph.Node {
	y := h.decode(asRow(labels[0]))
	if len(labels) > 1 {
		return graph.Where(graph.IsPositive(asRow(labels[1])), y, graph.OnesLike(y))
	}
	return y
}

func (h Head) decode(y *graph.Node) *graph.Node {
	s := h.Family.Likelihood().Response
	like := func(value float64) *graph.Node { return graph.AddScalar(graph.ZerosLike(y), value) }
	classes, unknown := h.Labels, graph.Log(like(-1))
	for k := 0; h.Labels == nil && s.Kind == likelihood.Class && k < len(h.Classes); k++ {
		classes = append(classes, float64(k))
	}
	if classes == nil {
		above := graph.GreaterOrEqual
		if s.Support.OpenMin {
			above = graph.GreaterThan
		}
		inside := graph.LogicalAnd(above(y, like(max(s.Support.Min, -math.MaxFloat64))), graph.LessOrEqual(y, like(min(s.Support.Max, math.MaxFloat64))))
		return graph.Where(inside, y, unknown)
	}
	index := unknown
	if rest := slices.IndexFunc(classes, math.IsNaN); rest >= 0 {
		index = graph.Add(like(float64(rest)), graph.Sub(y, y))
	}
	for k, label := range classes {
		if !math.IsNaN(label) {
			// A label may have come through single precision.
			matches := graph.LogicalOr(graph.Equal(y, like(label)), graph.Equal(y, like(float64(float32(label)))))
			index = graph.Where(matches, like(float64(k)), index)
		}
	}
	return index
}
