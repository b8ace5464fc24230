package design

import (
	"slices"

	"github.com/gomlx/compute/dtypes"
	"github.com/gomlx/compute/shapes"
	"github.com/gomlx/gomlx/core/autodiff"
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
	byColumn, byRow            []*graph.Node // If the shape is Sorted.
}

// Parameters declares a block's arrays, in the order of [Matrix.Inputs].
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
		shape: s,
		Dense: declare(true, "x", dtypes.Float64, 1, s.Dense, s.Rows),
		index: declare(s.Width > 0, "index", dtypes.Int32, 0, s.Segments, s.Width, 1),
		value: declare(s.Valued, "value", dtypes.Float64, 0, s.Segments, s.Width, 1),
		owner: declare(s.Ragged, "owner", dtypes.Int32, 0, s.Segments, 1),
	}
	if s.Sorted {
		n.byColumn = s.byColumn().parameters(g, "column")
	}
	if s.Sorted && s.Ragged {
		n.byRow = s.byRow().parameters(g, "row")
	}
	n.shape.Rows = n.Dense.Shape().Dim(1)
	return n
}

// byColumn groups a block's entries. The spare column is no group.
func (s Shape) byColumn() grouping {
	return grouping{items: s.Segments * s.Width, groups: s.Columns, largest: s.Segments * s.Width}
}

// byRow groups the segments of a ragged block.
func (s Shape) byRow() grouping {
	return grouping{items: s.Segments, groups: s.Rows, largest: s.Longest}
}

// Inputs appends a block's arrays.
func (m *Matrix) Inputs(inputs []backend.Input, block int) ([]backend.Input, error) {
	b := m.Blocks[block]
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
	if !m.Shape.Sorted {
		return inputs, nil
	}
	b.sorting.Lock() // Folds share a matrix.
	defer b.sorting.Unlock()
	if b.sorted == nil {
		if err := m.sort(block); err != nil {
			b.forgetOrder()
			return nil, err
		}
	}
	for _, index := range b.sorted {
		inputs = append(inputs, index)
	}
	return inputs, nil
}

func (m *Matrix) sort(block int) (err error) {
	b := m.Blocks[block]
	if b.sorted, err = m.Shape.byColumn().sort(m.Backend, block, b.Index.Host); err != nil || !m.Shape.Ragged {
		return err
	}
	byRow, err := m.Shape.byRow().sort(m.Backend, block, b.Owner.Host[:b.start[b.Rows]])
	b.sorted = append(b.sorted, byRow...)
	return err
}

// forgetOrder is for a block whose entries have changed.
func (b *Block) forgetOrder() {
	for _, index := range b.sorted {
		index.Free()
	}
	b.sorted = nil
}

// CoefDims gives the shapes in which a graph takes coefficients: those of the dense part, and, if
// there is an indexed part, a table with a row for every column and for the spare one.
func (s Shape) CoefDims(outputs int) [][]int {
	if s.Width == 0 {
		return [][]int{{outputs, s.Dense}}
	}
	return [][]int{{outputs, s.Dense}, {s.Columns + 1, outputs}}
}

// Eta returns X·coef as [outputs, rows]. The indexed part is a Gather.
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
	if n.byRow != nil {
		sums = sumByGroup(n.byRow, rowsOf(sums))
	} else if n.owner != nil {
		sums = graph.Scatter(n.owner, sums, shapes.Make(dtypes.Float64, n.shape.Rows, sums.Shape().Dim(1)), true, false)
	}
	return graph.Add(eta, graph.Transpose(sums, 0, 1))
}

// Gradient differentiates a value that depends on coef through eta, as [Nodes.Eta] returned it, and on the scalars. In
// a sorted block, autodiff gives the slope in eta, and the table's gradient is X's indexed part times that.
func (n Nodes) Gradient(value, eta *graph.Node, coef, scalars []*graph.Node) []*graph.Node {
	if n.byColumn == nil {
		return autodiff.Gradient(value, slices.Concat(coef, scalars)...)
	}
	gradients := autodiff.Gradient(value, append([]*graph.Node{coef[0], eta}, scalars...)...)
	slope := graph.Transpose(gradients[1], 0, 1)
	table := sumByGroup(n.byColumn, func(entry *graph.Node) *graph.Node {
		row := graph.Div(entry, graph.Scalar(entry.Graph(), entry.DType(), n.shape.Width))
		if n.owner != nil {
			row = graph.Gather(n.owner, row)
		}
		if n.value == nil {
			return graph.Gather(slope, row)
		}
		return graph.Mul(graph.Gather(slope, row), graph.Gather(graph.Reshape(n.value, -1, 1), entry))
	})
	spare := graph.Zeros(table.Graph(), shapes.Make(table.DType(), 1, table.Shape().Dim(1)))
	gradients[1] = graph.Concatenate([]*graph.Node{table, spare}, 0)
	return gradients
}
