package backend

import (
	"fmt"
	"math"
	"slices"

	"github.com/gomlx/compute/dtypes"
	"github.com/gomlx/compute/shapes"
	"github.com/gomlx/gomlx/core/graph"
)

// Prove compiles and runs a small graph, and checks its answer. A GPU can start and still lack the
// compiler, the library of functions or the library of products that this takes.
func (b *Backend) Prove() error {
	const n, entry = 64, 0.125 // Each entry of the square is then 1.
	type key struct{}
	program := b.Program(key{}, func(g *graph.Graph) []*graph.Node {
		x := graph.Parameter(g, "x", shapes.Make(dtypes.Float64, n, n))
		return []*graph.Node{graph.ReduceAllMean(graph.Exp(graph.Einsum("ik,kj->ij", x, x)))}
	})
	x, err := ArrayOf(b, 0, slices.Repeat([]float64{entry}, n*n), n, n)
	if err != nil {
		return err
	}
	defer x.Free()
	outputs, err := program.Run(0, x)
	if err != nil {
		return err
	}
	defer outputs[0].Free()
	var got [1]float64
	if err := outputs[0].Read(got[:]); err != nil {
		return err
	} else if !(math.Abs(got[0]-math.E) < 1e-11) {
		return fmt.Errorf("backend %s computes %v for e", b.Name(), got[0])
	}
	return nil
}
