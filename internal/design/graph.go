package design

import (
	"github.com/gomlx/compute/dtypes"
	"github.com/gomlx/compute/shapes"
	"github.com/gomlx/gomlx/core/graph"

	"github.com/glmx/glmx/internal/backend"
)

// A thinned graph sees the first ThinRun rows of every ThinPeriod: a sample that needs no copy,
// and that a GPU reads in whole lines.
const (
	ThinRun    = 32
	ThinPeriod = 512
)

// Thin keeps a thinned graph's rows along the given axis.
func Thin(x *graph.Node, axis int) *graph.Node {
	dims := x.Shape().Clone().Dimensions
	inner := 1
	for _, d := range dims[axis+1:] {
		inner *= d
	}
	periods := graph.Reshape(x, x.Shape().Size()/(ThinPeriod*inner), ThinPeriod*inner)
	dims[axis] = dims[axis] / ThinPeriod * ThinRun
	return graph.Reshape(graph.Slice(periods, graph.AxisRange(), graph.AxisRange(0, ThinRun*inner)), dims...)
}

// Nodes are one block as the parameters of a graph.
type Nodes struct {
	shape                      Shape
	Dense, index, value, owner *graph.Node
}

// Parameters declares a block's arrays, in the order of [Block.Inputs].
func (s Shape) Parameters(g *graph.Graph, thinned bool) Nodes {
	declare := func(present bool, name string, dtype dtypes.DType, rowAxis int, dims ...int) *graph.Node {
		if !present {
			return nil
		}
		x := graph.Parameter(g, name, shapes.Make(dtype, dims...))
		if thinned {
			return Thin(x, rowAxis)
		}
		return x
	}
	n := Nodes{
		s,
		declare(true, "x", dtypes.Float64, 1, s.Dense, s.Rows),
		declare(s.Width > 0, "index", dtypes.Int32, 0, s.Segments, s.Width, 1),
		declare(s.Valued, "value", dtypes.Float64, 0, s.Segments, s.Width, 1),
		declare(s.Ragged, "owner", dtypes.Int32, 0, s.Segments, 1),
	}
	n.shape.Rows = n.Dense.Shape().Dim(1)
	return n
}

// Inputs appends the block's arrays.
func (b *Block) Inputs(inputs []backend.Input) []backend.Input {
	inputs = append(inputs, b.Dense)
	if b.Index != nil {
		inputs = append(inputs, b.Index)
	}
	if b.Value != nil {
		inputs = append(inputs, b.Value)
	}
	if b.Owner != nil {
		inputs = append(inputs, b.Owner)
	}
	return inputs
}

// CoefDims gives the shapes in which a graph takes coefficients: those of the dense part, and, if
// there is an indexed part, a table with a row for every column and for the spare one.
func (s Shape) CoefDims(outputs int) [][]int {
	if s.Width == 0 {
		return [][]int{{outputs, s.Dense}}
	}
	return [][]int{{outputs, s.Dense}, {s.Columns + 1, outputs}}
}

// Eta returns X·coef as [outputs, rows]. The indexed part is a Gather, whose gradient is a Scatter.
func (n Nodes) Eta(coef []*graph.Node) *graph.Node {
	eta := graph.Einsum("kp,pn->kn", coef[0], n.Dense)
	if n.index == nil {
		return eta
	}
	entries := graph.Gather(coef[1], n.index)
	if n.value != nil {
		entries = graph.Mul(entries, n.value)
	}
	sums := graph.ReduceSum(entries, 1)
	if n.owner != nil {
		sums = graph.Scatter(n.owner, sums, shapes.Make(dtypes.Float64, n.shape.Rows, sums.Shape().Dim(1)), true, false)
	}
	return graph.Add(eta, graph.Transpose(sums, 0, 1))
}
