// Package backendtest runs a test on each backend, or on a stand-in for a GPU.
package backendtest

import (
	"cmp"
	"errors"
	"os"
	"slices"
	"sync"
	"testing"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/shapes"

	"github.com/glmx/glmx/internal/backend"
)

// Each runs test on the Go backend, on XLA CPU, and on CUDA where that starts. Without the CPU
// plugin it skips, unless CI or GLMX_REQUIRE_XLA is set, and then it fails.
func Each(t *testing.T, test func(t *testing.T, kind string)) {
	t.Helper()
	for _, kind := range backend.Kinds {
		_, err := backend.Start(kind)
		if err != nil && kind == backend.CUDA {
			continue
		}
		t.Run(kind, func(t *testing.T) {
			if err != nil && backend.HaveXLA && os.Getenv("CI")+os.Getenv("GLMX_REQUIRE_XLA") != "" {
				t.Fatal(err)
			} else if err != nil {
				t.Skip(err)
			}
			test(t, kind)
		})
	}
}

// A Stage is something that a GPU does, and can fail in.
type Stage string

// The stages. A fault in Compute gives no error, but wrong numbers.
const (
	Start    Stage = "start"
	Compile  Stage = "compile"
	Upload   Stage = "upload"
	Run      Stage = "run"
	Download Stage = "download"
	Compute  Stage = "compute"
)

// ErrBroken is how a [GPU] fails.
var ErrBroken = errors.New("the card fell off the bus")

// A GPU is the Go backend in the place of a card, which `auto` then takes for any job. It can break.
type GPU struct {
	mu       sync.Mutex
	counts   map[Stage]int
	breaksIn Stage
	breaksAt int
}

// StandIn gives the process such a GPU, of the least memory, until the test ends. It breaks the nth
// time that it comes to the stage, and stays so. If n is zero, it never does.
func StandIn(t *testing.T, stage Stage, n int) *GPU {
	t.Helper()
	g := &GPU{counts: map[Stage]int{}, breaksIn: stage, breaksAt: n}
	_, restore := backend.StandIn(backend.Card{Name: "stand-in", Memory: 512 << 20}, func() (compute.Backend, error) {
		cpu, err := backend.Open(backend.Go)
		if err := errors.Join(err, g.enter(Start)); err != nil {
			return nil, err
		}
		engine, err := cpu.Engine()
		return &faultyEngine{engine, g}, err
	})
	t.Cleanup(restore)
	return g
}

// Count is how often the GPU has come to a stage.
func (g *GPU) Count(stage Stage) int {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.counts[stage]
}

func (g *GPU) enter(stage Stage) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.counts[stage]++; stage == g.breaksIn && g.breaksAt > 0 && g.counts[stage] >= g.breaksAt {
		return ErrBroken
	}
	return nil
}

type faultyEngine struct {
	compute.Backend
	gpu *GPU
}

// BufferFromFlatData rounds to float32 once the GPU computes wrongly.
func (e *faultyEngine) BufferFromFlatData(device compute.DeviceNum, flat any, shape shapes.Shape) (compute.Buffer, error) {
	if err := e.gpu.enter(Upload); err != nil {
		return nil, err
	}
	if numbers, ok := flat.([]float64); ok && e.gpu.enter(Compute) != nil {
		rounded := make([]float64, len(numbers))
		for i, x := range numbers {
			rounded[i] = float64(float32(x))
		}
		flat = rounded
	}
	return e.Backend.BufferFromFlatData(device, flat, shape)
}

func (e *faultyEngine) Builder(name string) compute.Builder {
	return faultyBuilder{e.Backend.Builder(name), e}
}

type faultyBuilder struct {
	compute.Builder
	engine *faultyEngine
}

func (b faultyBuilder) Compile() (compute.Executable, error) {
	if err := b.engine.gpu.enter(Compile); err != nil {
		return nil, err
	}
	executable, err := b.Builder.Compile()
	return faultyExecutable{executable, b.engine}, err
}

type faultyExecutable struct {
	compute.Executable
	engine *faultyEngine
}

func (e faultyExecutable) Execute(inputs []compute.Buffer, donate []bool, device compute.DeviceNum) ([]compute.Buffer, error) {
	if err := e.engine.gpu.enter(Run); err != nil {
		return nil, err
	}
	inputs = slices.Clone(inputs)
	for i, input := range inputs {
		if output, ok := input.(faultyOutput); ok {
			inputs[i] = output.Buffer
		}
	}
	outputs, err := e.Executable.Execute(inputs, donate, device)
	for i, output := range outputs {
		outputs[i] = faultyOutput{output, e.engine}
	}
	return outputs, err
}

type faultyOutput struct {
	compute.Buffer
	engine *faultyEngine
}

func (o faultyOutput) Backend() compute.Backend { return o.engine }

func (o faultyOutput) ToFlatData(flat any) error {
	return cmp.Or(o.engine.gpu.enter(Download), o.Buffer.ToFlatData(flat))
}
