package backend

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/gomlx/compute"
	"github.com/gomlx/gomlx/core/graph"
	"github.com/gomlx/gomlx/core/tensors"

	"github.com/glmx/glmx/internal/parallel"
)

// A Program is a graph, compiled at its first use for one set of shapes and for every device.
type Program struct {
	backend  *Backend
	compiled func() (*graph.Graph, error)
	ready    atomic.Bool
	lastUse  int64
}

// keptPrograms bounds the cache. The collector frees a program once it is evicted and idle.
const keptPrograms = 256

type programCache struct {
	mu    sync.Mutex
	clock int64
	byKey map[any]*Program
}

// Program returns the program cached under key, which must determine all that build does.
// Build declares the parameters, in the order of Run's inputs, and returns the outputs.
func (b *Backend) Program(key any, build func(g *graph.Graph) []*graph.Node) *Program {
	c := &b.programs
	c.mu.Lock()
	defer c.mu.Unlock()
	p := c.byKey[key]
	if p == nil {
		p = &Program{backend: b}
		p.compiled = sync.OnceValues(func() (*graph.Graph, error) {
			defer p.ready.Store(true)
			return b.compile(build)
		})
		c.insert(key, p)
	}
	c.clock++
	p.lastUse = c.clock
	return p
}

func (c *programCache) insert(key any, p *Program) {
	if c.byKey == nil {
		c.byKey = map[any]*Program{}
	}
	if len(c.byKey) >= keptPrograms {
		var oldest any
		for k, other := range c.byKey {
			if oldest == nil || other.lastUse < c.byKey[oldest].lastUse {
				oldest = k
			}
		}
		delete(c.byKey, oldest)
	}
	c.byKey[key] = p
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
	if !p.ready.Load() {
		go p.compiled() //nolint:errcheck // Wait and Run report it.
	}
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
