package closedform

import (
	"context"

	"github.com/gomlx/compute/dtypes"
	"github.com/gomlx/compute/shapes"
	"github.com/gomlx/gomlx/core/graph"

	"github.com/glmx/glmx/internal/backend"
	"github.com/glmx/glmx/internal/design"
	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/internal/parallel"
)

// A Graph computes on the same blocks, devices and workers as a fit does. It needs no weights or
// masks, since the rows of padding are zero in X.
type Graph struct {
	family string
	x      *design.Matrix
	y      []*backend.Array[float64]
}

// NewGraph takes a dense design with no intercept of its own. The caller frees the result.
func NewGraph(family string, x *design.Matrix, y []float64) (*Graph, error) {
	c := &Graph{family: family, x: x}
	for i, b := range x.Blocks {
		array, err := backend.ArrayOf(x.Backend, i, y[b.First:][:b.Rows], 1, x.Shape.Rows)
		if err != nil {
			return nil, err
		}
		c.y = append(c.y, array)
	}
	return c, nil
}

// Free releases the responses.
func (c *Graph) Free() {
	for _, y := range c.y {
		y.Free()
	}
}

// row returns each row's loss, its residual μ-y, and its first output's curvature.
func (c *Graph) row(y, eta *graph.Node) (loss, residual, curvature *graph.Node) {
	switch c.family {
	case Logistic:
		upper, e := graph.IsNonNegative(eta), graph.Exp(graph.Neg(graph.Abs(eta)))
		side, small := graph.Where(upper, graph.OneMinus(y), graph.Neg(y)), graph.Div(e, graph.OnePlus(e))
		return graph.Add(graph.Mul(eta, side), graph.Log1p(e)), graph.Add(side, graph.Where(upper, graph.Neg(small), small)), graph.Div(small, graph.OnePlus(e))
	case Poisson:
		mu := graph.Exp(eta)
		return graph.Sub(mu, graph.Mul(y, eta)), graph.Sub(mu, y), mu
	}
	eta = graph.Sub(eta, graph.ReduceAndKeep(eta, graph.ReduceMax, 0))
	sum, chosen := graph.ReduceAndKeep(graph.Exp(eta), graph.ReduceSum, 0), graph.ConvertDType(graph.Equal(graph.IotaLike(eta, 0), y), dtypes.Float64)
	mu := graph.Div(graph.Exp(eta), sum)
	first := graph.Slice(mu, graph.AxisElem(0))
	return graph.Sub(graph.Log(sum), graph.ReduceAndKeep(graph.Mul(chosen, eta), graph.ReduceSum, 0)), graph.Sub(mu, chosen), graph.Mul(first, graph.OneMinus(first))
}

type programKey struct {
	family  string
	shape   design.Shape
	outputs int
	hessian bool
}

func (c *Graph) program(outputs int, hessian bool) *backend.Program {
	return c.x.Backend.Program(programKey{c.family, c.x.Shape, outputs, hessian}, func(g *graph.Graph) []*graph.Node {
		y := graph.Parameter(g, "y", shapes.Make(dtypes.Float64, 1, c.x.Shape.Rows))
		coef := graph.Parameter(g, "coef", shapes.Make(dtypes.Float64, outputs, c.x.Shape.Dense))
		x := c.x.Shape.Parameters(g, false).Dense
		loss, residual, curvature := c.row(y, graph.Einsum("kp,pn->kn", coef, x))
		if hessian {
			return []*graph.Node{graph.Einsum("pn,qn->pq", graph.Mul(x, curvature), x)}
		}
		gradient := graph.Einsum("kn,pn->kp", residual, x)
		return []*graph.Node{graph.Concatenate([]*graph.Node{graph.Reshape(gradient, -1), graph.Reshape(graph.ReduceAllSum(loss), 1)}, 0)}
	})
}

func (c *Graph) mean(ctx context.Context, coef []float64, hessian bool, length int) ([]float64, error) {
	be, outputs := c.x.Backend, len(coef)/c.x.Columns
	program, coefs, sums := c.program(outputs, hessian), make([]*backend.Array[float64], be.Devices()), linalg.New(2*be.Workers, length+16)
	for device := range coefs {
		var err error
		if coefs[device], err = backend.ArrayOf(be, device, coef, outputs, c.x.Columns); err != nil {
			return nil, err
		}
		defer coefs[device].Free()
	}
	err := parallel.Each(ctx, be.Workers, len(c.x.Blocks), func(worker, i int) error {
		out, err := program.Run(i, c.y[i], coefs[be.Device(i)], c.x.Blocks[i].Dense)
		if err != nil {
			return err
		}
		defer out[0].Free()
		part := sums.Row(2*worker + 1)[:out[0].Size()]
		err = out[0].Read(part)
		linalg.Axpy(sums.Row(2*worker), 1, part)
		return err
	})
	mean := make([]float64, length)
	for worker := range be.Workers {
		linalg.Axpy(mean, 1/float64(c.x.Rows), sums.Row(2 * worker)[:length])
	}
	return mean, err
}

// Gradient is as [Loop.Gradient].
func (c *Graph) Gradient(ctx context.Context, coef []float64) ([]float64, error) {
	return c.mean(ctx, coef, false, len(coef))
}

// Hessian is as [Loop.Hessian].
func (c *Graph) Hessian(ctx context.Context, coef []float64) ([]float64, error) {
	return c.mean(ctx, coef, true, c.x.Columns*c.x.Columns)
}
