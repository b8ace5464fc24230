package head

import (
	"math"
	"slices"
	"strconv"

	"github.com/gomlx/gomlx/core/graph"

	"github.com/glmx/glmx/internal/likelihood"
	"github.com/glmx/glmx/model"
)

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
