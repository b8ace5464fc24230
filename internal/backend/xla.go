//go:build cgo

package backend

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/gomlx/compute"
	"github.com/gomlx/go-xla/compute/xla"
	"github.com/gomlx/go-xla/pjrt"

	"github.com/glmx/glmx/internal/parallel"
	"github.com/glmx/glmx/internal/plugin"
)

// HaveXLA reports whether this build can load a plugin.
const HaveXLA = true

func (b *Backend) startXLA() error {
	path, err := plugin.Find(b.Kind)
	if err != nil {
		return err
	}
	config := path + ",tf32=false,shared_buffers"
	options := pjrt.NamedValuesMap{"cpu_device_count": int64(b.Workers)}
	b.devices = b.Workers
	if b.Kind == CUDA {
		if err := b.prepareGPU(path); err != nil {
			return err
		}
		config, options = path+",tf32=false,noshared_buffers,preallocate=false,memory_fraction=0.95", nil
	}
	b.engine = parallel.Start(func() (compute.Backend, error) {
		var engine *xla.Backend
		err := parallel.Guard(func() (err error) {
			engine, err = xla.NewWithOptions(config, options)
			return err
		})
		if err != nil && strings.Contains(err.Error(), "No visible GPU") {
			return nil, errors.New("backend cuda cannot start: XLA sees no GPU; check CUDA_VISIBLE_DEVICES, and that NVIDIA's driver is version 580 or later")
		} else if err != nil {
			return nil, fmt.Errorf("backend %s cannot start: the plugin %s does not load (%s); run `glmx backend install %s`",
				b.Kind, path, firstLine(err), b.Kind)
		}
		return engine, nil
	})
	return nil
}

func (b *Backend) prepareGPU(path string) error {
	free, err := freeGPUMemory()
	if err != nil {
		return err
	}
	toolkit, err := plugin.CUDAToolkit(path)
	if err != nil {
		return err
	}
	b.Workers, b.devices = 10, 1
	b.uploads = make(chan struct{}, 4)
	b.capacity = free / 2 // The rest is for intermediate results and for blocks that stream.
	b.room.Store(b.capacity)

	// XLA takes these from the environment only. Flags that the user set come later, and win.
	flags := []string{"--xla_gpu_deterministic_ops=true", "--xla_gpu_cuda_data_dir=" + toolkit, os.Getenv("XLA_FLAGS")}
	if err := os.Setenv("XLA_FLAGS", strings.TrimSpace(strings.Join(flags, " "))); err != nil {
		return err
	}
	return os.Setenv("GOPJRT_CUDA_CHECKS", "0") // Its warning is about a layout that JAX no longer uses.
}
