package backend

import (
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"
	"github.com/gomlx/compute/shapes"
	"github.com/gomlx/gomlx/core/graph"
	"github.com/gomlx/gomlx/core/tensors"

	"github.com/glmx/glmx/internal/parallel"
)

// A Program is a graph, compiled at its first use for one set of shapes and for every device.
type Program struct {
	backend  *Backend
	compiled func() (*graph.Graph, error)
	key      any
}

// keptPrograms bounds the cache. The collector frees a program once it is evicted and idle.
const keptPrograms = 256

// Program returns the program cached under key, which must determine all that build does.
// Build declares the parameters, in the order of Run's inputs, and returns the outputs.
func (b *Backend) Program(key any, build func(g *graph.Graph) []*graph.Node) *Program {
	b.programsMu.Lock()
	defer b.programsMu.Unlock()
	at := slices.IndexFunc(b.programs, func(p *Program) bool { return p.key == key })
	if at < 0 {
		at = min(len(b.programs), keptPrograms-1)
		compiled := sync.OnceValues(func() (*graph.Graph, error) { return b.compile(build) })
		b.programs = append(b.programs[:at], &Program{b, compiled, key})
	}
	p := b.programs[at]
	copy(b.programs[1:], b.programs[:at])
	b.programs[0] = p
	return p
}

func (b *Backend) compile(build func(*graph.Graph) []*graph.Node) (*graph.Graph, error) {
	engine, err := b.engine()
	if err != nil {
		return nil, err
	}
	g := graph.NewGraph(engine, "glmx")
	return g, b.explain(parallel.Guard(func() error { return g.Compile(build(g)...) }))
}

// Precompile starts compiling in the background.
func (p *Program) Precompile() {
	go p.compiled() //nolint:errcheck // Wait and Run report it.
}

// Wait compiles the program if need be, and returns how long the caller was held up.
func (p *Program) Wait() (time.Duration, error) {
	start := time.Now()
	_, err := p.compiled()
	return time.Since(start), err
}

// Run calls the program on the device of the given block. The caller frees the outputs.
func (p *Program) Run(block int, inputs ...Input) ([]Output, error) {
	g, err := p.compiled()
	if err != nil {
		return nil, err
	}
	buffers := make([]compute.Buffer, len(inputs))
	for i, input := range inputs {
		buffer, temporary, err := input.acquire()
		if err != nil {
			return nil, err
		}
		if temporary {
			defer buffer.Finalize() //nolint:errcheck // Nothing can be done about a failure to free.
		}
		buffers[i] = buffer
	}
	var outputs []Output
	err = parallel.Guard(func() error {
		device := compute.DeviceNum(p.backend.Device(block))
		for _, t := range g.RunWithBuffers(buffers, make([]bool, len(buffers)), device) {
			buffer, err := t.Buffer(g.Backend(), device)
			if err != nil {
				return err
			}
			outputs = append(outputs, Output{p.backend, t, buffer})
		}
		return nil
	})
	return outputs, p.backend.explain(err)
}

// An Output is a result of a program. It stays on the device until it is read.
type Output struct {
	backend *Backend
	tensor  *tensors.Tensor
	buffer  compute.Buffer
}

func (o Output) acquire() (compute.Buffer, bool, error) { return o.buffer, false, nil } //nolint:unparam // It implements Input.

// Size is the number of values.
func (o Output) Size() int { return o.tensor.Size() }

// Read copies the values into dst, which has their length.
func (o Output) Read(dst []float64) error { return o.backend.explain(o.buffer.ToFlatData(dst)) }

// Free releases the output. The zero Output is fine.
func (o Output) Free() {
	if o.tensor != nil {
		_ = o.tensor.FinalizeAll() // Nothing can be done about a failure to free.
	}
}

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
