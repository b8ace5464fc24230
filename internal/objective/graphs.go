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
	"github.com/glmx/glmx/internal/likelihood"
)

// A Quantity is something that each row has, times its weight.
type Quantity int

// The quantities. All but Loss have a value for each predictor.
const (
	Loss     Quantity = iota
	Slope             // The loss's derivative in each.
	Observed          // Its second derivative, in the direction of one of them.
	Expected          // The same, averaged over y where that is known: R's working weight.

	pass         // The loss and its gradient in the coefficients, summed; and eta.
	product      // The Hessian in the coefficients, times a vector.
	slopeSquares // Σ slope·slopeᵀ / weight, between outputs.
	weight       // The weight alone, of the rows that a graph computes on.
	gram         // X·diag(v)·Xᵀ of the dense part.
	local        // For one predictor: the sum of the losses, the slopes and the observed curvatures, end to end.
)

// A signature determines every graph of an objective, and so is the key to the compiled ones.
type signature struct {
	likelihood string
	shape      design.Shape
	outputs    int
	offset     bool
	thinned    bool
}

// graphs builds those of one signature.
type graphs struct {
	signature
	of *likelihood.Likelihood
}

func newGraphs(l *likelihood.Likelihood, shape design.Shape, offset bool) graphs {
	return graphs{signature{likelihood: l.Key, shape: shape, outputs: l.Outputs(), offset: offset}, l}
}

func (l graphs) program(b *backend.Backend, q Quantity) *backend.Program {
	key := struct {
		signature
		Quantity
	}{l.signature, q}
	switch q {
	case pass:
		return b.Program(key, l.passGraph)
	case product:
		key.offset = false
		return b.Program(key, func(g *graph.Graph) []*graph.Node { return []*graph.Node{l.productGraph(g)} })
	case weight:
		return b.Program(key, func(g *graph.Graph) []*graph.Node { return []*graph.Node{l.vector(g, "weight")} })
	case gram:
		key.signature = signature{shape: l.shape, thinned: l.thinned}
		return b.Program(key, l.gramGraph)
	case local:
		key.shape, key.offset = design.Shape{Rows: l.shape.Rows}, false
		return b.Program(key, l.localGraph)
	case Observed:
		key.Quantity = Expected // One graph gives both, to save a compilation.
	}
	key.shape, key.offset = design.Shape{Rows: l.shape.Rows}, false
	return b.Program(key, func(g *graph.Graph) []*graph.Node { return []*graph.Node{l.rowGraph(g, key.Quantity)} })
}

// Programs returns, by name, every graph that a fit can run on blocks of the shape, for a check of what they compile to.
func Programs(b *backend.Backend, of *likelihood.Likelihood, shape design.Shape, offset bool) map[string]*backend.Program {
	names := [local]string{"loss", "slope", "observed", "expected", "pass", "product", "slope squares", "weight", "gram"}
	programs, hasGram := map[string]*backend.Program{}, hasDeviceGram(b, shape)
	for q := range local { // That one never runs on a GPU.
		l, name := newGraphs(of, shape, offset), cmp.Or(names[q], fmt.Sprint("quantity ", q))
		if hasGram || q != gram {
			programs[name] = l.program(b, q)
		}
		if l.thinned = true; hasGram {
			programs[name+", thinned"] = l.program(b, q)
		}
	}
	return programs
}

func parameter(g *graph.Graph, name string, dims ...int) *graph.Node {
	return graph.Parameter(g, name, shapes.Make(dtypes.Float64, dims...))
}

// vector declares a parameter with a value for each row.
func (l graphs) vector(g *graph.Graph, name string) *graph.Node {
	v := parameter(g, name, 1, l.shape.Rows)
	if l.thinned {
		return design.Thin(v, 1)
	}
	return v
}

// rows is the number of rows that a graph computes on.
func (l graphs) rows() int {
	if l.thinned {
		return l.shape.Rows / design.ThinPeriod * design.ThinRun
	}
	return l.shape.Rows
}

// operands are the parameters that every graph of a loss starts with.
type operands struct {
	y, weight          *graph.Node
	scalars, constants []*graph.Node
}

func (l graphs) operands(g *graph.Graph) operands {
	return operands{l.vector(g, "y"), l.vector(g, "weight"), l.scalars(g, "scalar"), numbers(g, "constant", len(l.of.Constants))}
}

func (l graphs) scalars(g *graph.Graph, name string) []*graph.Node {
	return numbers(g, name, len(l.of.Predictors)-l.outputs)
}

// numbers declares so many parameters of one number each.
func numbers(g *graph.Graph, name string, count int) (each []*graph.Node) {
	for i := range count {
		each = append(each, parameter(g, fmt.Sprint(name, i), 1, 1))
	}
	return each
}

// weighted returns weight·loss. A row with no weight is masked both before and after the loss:
// its loss may be NaN, and zero times that is NaN again, in the value and in the gradient.
func (l graphs) weighted(in operands, eta *graph.Node) *graph.Node {
	used := graph.IsPositive(in.weight)
	zero := graph.ScalarZero(eta.Graph(), eta.DType())
	mask := func(x *graph.Node) *graph.Node {
		dims := []int{x.Shape().Dim(0), l.rows()}
		return graph.Where(graph.BroadcastToDims(used, dims...), graph.BroadcastToDims(x, dims...), zero)
	}
	own := likelihood.Operands{Y: in.y, Eta: mask(eta)}
	for _, scalar := range in.scalars {
		own.Scalars = append(own.Scalars, mask(scalar))
	}
	own.Scalars = append(own.Scalars, in.constants...)
	return graph.Where(used, graph.Mul(in.weight, l.of.Loss(own)), zero)
}

// byRow returns the loss, and eta and each scalar as nodes with a value for each row, to differentiate it by.
func (l graphs) byRow(in operands, eta *graph.Node) (loss *graph.Node, predictors []*graph.Node) {
	predictors = []*graph.Node{eta}
	for _, scalar := range in.scalars {
		predictors = append(predictors, graph.BroadcastToDims(scalar, 1, l.rows()))
	}
	in.scalars = predictors[1:]
	return l.weighted(in, eta), predictors
}

// inner is the sum over all rows of the products of two lists.
func inner(a, b []*graph.Node) *graph.Node {
	sum := graph.ReduceAllSum(graph.Mul(a[0], b[0]))
	if len(a) == 1 {
		return sum
	}
	return graph.Add(sum, inner(a[1:], b[1:]))
}

// coefficients declares the parameters that [param.Map.Pack] fills.
func (l graphs) coefficients(g *graph.Graph) (coef []*graph.Node) {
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

func (l graphs) passGraph(g *graph.Graph) []*graph.Node {
	in, coef := l.operands(g), l.coefficients(g)
	x := l.shape.Parameters(g, l.thinned)
	eta := x.Eta(coef)
	if l.offset {
		eta = graph.Add(eta, l.vector(g, "offset"))
	}
	loss := graph.ReduceAllSum(l.weighted(in, eta))
	return []*graph.Node{withGradient(loss, x.Gradient(loss, eta, coef, in.scalars)), eta}
}

// productGraph returns vᵀHv and Hv, for the Hessian H at a given eta.
func (l graphs) productGraph(g *graph.Graph) *graph.Node {
	in, v, scalarMoves := l.operands(g), l.coefficients(g), l.scalars(g, "move")
	x := l.shape.Parameters(g, l.thinned)
	moves := append([]*graph.Node{x.Eta(v)}, scalarMoves...)
	loss, predictors := l.byRow(in, parameter(g, "eta", l.outputs, l.rows()))
	slopes := autodiff.Gradient(graph.ReduceAllSum(loss), predictors...)
	changes := autodiff.Gradient(inner(slopes, moves), predictors...)
	for k := range changes {
		changes[k] = graph.StopGradient(changes[k])
	}
	curvature := inner(changes, moves)
	return withGradient(curvature, x.Gradient(curvature, moves[0], v, scalarMoves))
}

// rowGraph returns a quantity as [predictors, rows].
func (l graphs) rowGraph(g *graph.Graph, q Quantity) *graph.Node {
	in := l.operands(g)
	direction := append([]*graph.Node{parameter(g, "direction", l.outputs, 1)}, l.scalars(g, "direction")...)
	expected, eta := parameter(g, "expected"), parameter(g, "eta", l.outputs, l.rows())
	if q == Expected && l.of.LinearInY && !l.of.Canonical {
		in.y = graph.StopGradient(graph.Where(graph.IsPositive(expected), l.of.Mean(eta), in.y))
	}
	loss, predictors := l.byRow(in, eta)
	if q == Loss {
		return loss
	}
	slopes := autodiff.Gradient(graph.ReduceAllSum(loss), predictors...)
	switch q {
	case Slope:
		return graph.Concatenate(slopes, 0)
	case slopeSquares:
		divisor := graph.Where(graph.IsPositive(in.weight), in.weight, graph.OnesLike(in.weight))
		return graph.Einsum("kn,ln->kl", graph.Div(slopes[0], divisor), slopes[0])
	}
	return graph.Concatenate(autodiff.Gradient(inner(slopes, direction), predictors...), 0)
}

func (l graphs) localGraph(g *graph.Graph) []*graph.Node {
	in, eta := l.operands(g), parameter(g, "eta", 1, l.rows())
	loss := graph.ReduceAllSum(l.weighted(in, eta))
	slopes := autodiff.Gradient(loss, eta)[0]
	return []*graph.Node{withGradient(loss, []*graph.Node{slopes, autodiff.Gradient(graph.ReduceAllSum(slopes), eta)[0]})}
}

func (l graphs) gramGraph(g *graph.Graph) []*graph.Node {
	v := graph.Abs(parameter(g, "v", 1, l.rows()))
	x := l.shape.Parameters(g, l.thinned).Dense
	// In batches, since one long product leaves most of a GPU idle.
	batched := func(x *graph.Node) *graph.Node { return graph.Reshape(x, l.shape.Dense, design.ThinRun, -1) }
	return []*graph.Node{graph.ReduceSum(graph.Einsum("pbn,qbn->bpq", batched(graph.Mul(x, v)), batched(x)), 0)}
}
