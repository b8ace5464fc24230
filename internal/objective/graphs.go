package objective

import (
	"cmp"
	"fmt"

	"github.com/gomlx/compute/dtypes"
	"github.com/gomlx/compute/shapes"
	"github.com/gomlx/gomlx/core/autodiff"
	"github.com/gomlx/gomlx/core/graph"

	"github.com/glmx/glmx/internal/backend"
	"github.com/glmx/glmx/internal/design"
	"github.com/glmx/glmx/model/family"
)

// A Quantity is something that each row has, times its weight.
type Quantity int

// The quantities. All but Loss have a value for each output.
const (
	Loss     Quantity = iota
	Slope             // The loss's derivative in eta.
	Observed          // Its second derivative, in the direction of one output.
	Expected          // The same, averaged over y: R's working weight.

	pass         // The loss and its gradient in the coefficients, summed; and eta.
	product      // The Hessian in the coefficients, times a vector.
	slopeSquares // Σ slope·slopeᵀ / weight, between outputs.
	weight       // The weight alone, of the rows that a graph computes on.
	gram         // X·diag(v)·Xᵀ of the dense part.

	quantities // How many there are.
)

// A layout determines every graph of an objective, and so is the key to the compiled ones.
type layout struct {
	family  string
	shape   design.Shape
	outputs int
	offset  bool
	thinned bool
}

type programKey struct {
	layout
	Quantity
}

func (l layout) program(b *backend.Backend, f *family.Spec, q Quantity) *backend.Program {
	key := programKey{l, q}
	switch q {
	case pass:
		return b.Program(key, func(g *graph.Graph) []*graph.Node { return l.passGraph(g, f) })
	case product:
		key.offset = false
		return b.Program(key, func(g *graph.Graph) []*graph.Node { return []*graph.Node{l.productGraph(g, f)} })
	case weight:
		return b.Program(key, func(g *graph.Graph) []*graph.Node { return []*graph.Node{l.vector(g, "weight")} })
	case gram:
		key.layout = layout{shape: l.shape, thinned: l.thinned}
		return b.Program(key, l.gramGraph)
	case Observed:
		key.Quantity = Expected // One graph gives both, to save a compilation.
	}
	key.shape, key.offset = design.Shape{Rows: l.shape.Rows}, false
	return b.Program(key, func(g *graph.Graph) []*graph.Node { return []*graph.Node{l.rowGraph(g, f, key.Quantity)} })
}

// Programs returns, by name, every graph that a fit can run on blocks of the shape, for a check of what they compile to.
func Programs(b *backend.Backend, f *family.Spec, shape design.Shape, outputs int, offset bool) map[string]*backend.Program {
	names := [quantities]string{"loss", "slope", "observed", "expected", "pass", "product", "slope squares", "weight", "gram"}
	programs, hasGram := map[string]*backend.Program{}, hasDeviceGram(b, shape)
	for q := range quantities {
		l := layout{family: f.Key, shape: shape, outputs: outputs, offset: offset}
		name := cmp.Or(names[q], fmt.Sprint("quantity ", q))
		if hasGram || q != gram {
			programs[name] = l.program(b, f, q)
		}
		if l.thinned = true; hasGram {
			programs[name+", thinned"] = l.program(b, f, q)
		}
	}
	return programs
}

func parameter(g *graph.Graph, name string, dims ...int) *graph.Node {
	return graph.Parameter(g, name, shapes.Make(dtypes.Float64, dims...))
}

// vector declares a parameter with a value for each row.
func (l layout) vector(g *graph.Graph, name string) *graph.Node {
	v := parameter(g, name, 1, l.shape.Rows)
	if l.thinned {
		return design.Thin(v, 1)
	}
	return v
}

// rows is the number of rows that a graph computes on.
func (l layout) rows() int {
	if l.thinned {
		return l.shape.Rows / design.ThinPeriod * design.ThinRun
	}
	return l.shape.Rows
}

// labels are the parameters that every graph of a loss starts with.
type labels struct{ y, weight, theta *graph.Node }

func (l layout) labels(g *graph.Graph) labels {
	return labels{l.vector(g, "y"), l.vector(g, "weight"), parameter(g, "theta")}
}

// weighted returns weight·loss. A row with no weight is masked both before and after the loss:
// its loss may be NaN, and zero times that is NaN again, in the value and in the gradient.
func (in labels) weighted(f *family.Spec, eta *graph.Node) *graph.Node {
	used := graph.IsPositive(in.weight)
	zero := graph.ScalarZero(eta.Graph(), eta.DType())
	masked := graph.Where(graph.BroadcastToDims(used, eta.Shape().Dimensions...), eta, zero)
	return graph.Where(used, graph.Mul(in.weight, f.Loss(in.y, masked, in.theta)), zero)
}

// coefficients declares the parameters that [design.Layout.Pack] fills.
func (l layout) coefficients(g *graph.Graph) (coef []*graph.Node) {
	for i, dims := range l.shape.CoefDims(l.outputs) {
		coef = append(coef, parameter(g, []string{"dense", "table"}[i], dims...))
	}
	return coef
}

// withGradient lays a scalar and its gradient end to end.
func withGradient(value *graph.Node, gradients []*graph.Node) *graph.Node {
	sums := []*graph.Node{graph.Reshape(value, 1)}
	for _, gradient := range gradients {
		sums = append(sums, graph.Reshape(gradient, -1))
	}
	return graph.Concatenate(sums, 0)
}

func (l layout) passGraph(g *graph.Graph, f *family.Spec) []*graph.Node {
	in, coef := l.labels(g), l.coefficients(g)
	x := l.shape.Parameters(g, l.thinned)
	eta := x.Eta(coef)
	if l.offset {
		eta = graph.Add(eta, l.vector(g, "offset"))
	}
	loss := graph.ReduceAllSum(in.weighted(f, eta))
	return []*graph.Node{withGradient(loss, x.Gradient(loss, eta, coef)), eta}
}

// productGraph returns vᵀHv and Hv, for the Hessian H at a given eta.
func (l layout) productGraph(g *graph.Graph, f *family.Spec) *graph.Node {
	in, v := l.labels(g), l.coefficients(g)
	x := l.shape.Parameters(g, l.thinned)
	move := x.Eta(v)
	eta := parameter(g, "eta", l.outputs, l.rows())
	slope := autodiff.Gradient(graph.ReduceAllSum(in.weighted(f, eta)), eta)[0]
	change := autodiff.Gradient(graph.ReduceAllSum(graph.Mul(slope, move)), eta)[0]
	curvature := graph.ReduceAllSum(graph.Mul(graph.StopGradient(change), move))
	return withGradient(curvature, x.Gradient(curvature, move, v))
}

func (l layout) rowGraph(g *graph.Graph, f *family.Spec, q Quantity) *graph.Node {
	in := l.labels(g)
	direction, expected := parameter(g, "direction", l.outputs, 1), parameter(g, "expected")
	eta := parameter(g, "eta", l.outputs, l.rows())
	if q == Expected && !f.Custom && !f.Canonical() {
		// The curvature is linear in y, so its mean is its value at the mean of y.
		in.y = graph.StopGradient(graph.Where(graph.IsPositive(expected), family.Mean(f.Link, eta), in.y))
	}
	loss := in.weighted(f, eta)
	if q == Loss {
		return loss
	}
	slope := autodiff.Gradient(graph.ReduceAllSum(loss), eta)[0]
	switch q {
	case Slope:
		return slope
	case slopeSquares:
		divisor := graph.Where(graph.IsPositive(in.weight), in.weight, graph.OnesLike(in.weight))
		return graph.Einsum("kn,ln->kl", graph.Div(slope, divisor), slope)
	}
	return autodiff.Gradient(graph.ReduceAllSum(graph.Mul(slope, direction)), eta)[0]
}

func (l layout) gramGraph(g *graph.Graph) []*graph.Node {
	v := graph.Abs(parameter(g, "v", 1, l.rows()))
	x := l.shape.Parameters(g, l.thinned).Dense
	// In batches, since one long product leaves most of a GPU idle.
	batched := func(x *graph.Node) *graph.Node { return graph.Reshape(x, l.shape.Dense, design.ThinRun, -1) }
	return []*graph.Node{graph.ReduceSum(graph.Einsum("pbn,qbn->bpq", batched(graph.Mul(x, v)), batched(x)), 0)}
}
