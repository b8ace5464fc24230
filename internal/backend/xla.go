//go:build cgo

package backend

import (
	"cmp"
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
	} else if b.Kind == CUDA {
		return b.startCUDA(path)
	}
	b.devices = b.Workers
	b.engine = parallel.Start(func() (compute.Backend, error) {
		engine, err := loadPlugin(CPU, path, "shared_buffers", pjrt.NamedValuesMap{"cpu_device_count": int64(b.Workers)})
		if err != nil {
			return nil, fmt.Errorf("backend cpu cannot start: %w", err)
		}
		return engine, nil
	})
	return nil
}

func loadPlugin(kind, path, config string, options pjrt.NamedValuesMap) (engine *xla.Backend, err error) {
	err = parallel.Guard(func() (err error) {
		engine, err = xla.NewWithOptions(path+",tf32=false,"+config, options)
		return err
	})
	if err != nil && strings.Contains(err.Error(), "No visible GPU") {
		return nil, errors.New("XLA sees no GPU; check CUDA_VISIBLE_DEVICES, and that NVIDIA's driver is version 580 or later")
	} else if err != nil {
		return nil, fmt.Errorf("the plugin %s does not load (%s); run `glmx backend install %s`", path, firstLine(err), kind)
	}
	return engine, nil
}

func (b *Backend) startCUDA(path string) error {
	toolkit, err := plugin.CUDAToolkit(path)
	if err = cmp.Or(plugin.CheckCUDALibraries(path), err); err != nil {
		return err
	}
	// XLA takes this from the environment only. A flag that the user set comes later, and wins.
	flags := strings.TrimSpace("--xla_gpu_cuda_data_dir=" + toolkit + " " + os.Getenv("XLA_FLAGS"))
	// Go-xla's warning is about a layout that JAX no longer uses.
	if err := errors.Join(os.Setenv("XLA_FLAGS", flags), os.Setenv("GOPJRT_CUDA_CHECKS", "0")); err != nil {
		return err
	}
	b.runOnGPU(func() (compute.Backend, Card, error) {
		// Without visible_devices, XLA would open every card, and take memory on each.
		engine, err := loadPlugin(CUDA, path, "noshared_buffers,preallocate=false,memory_fraction=0.95,visible_devices=0", nil)
		if err != nil {
			return nil, Card{}, err
		}
		// The plugin's memory is a share of the whole, so the driver is asked what other programs have left of it.
		card, _ := ratedCard()
		name, limit := askPlugin(engine)
		card.Name, card.Memory = cmp.Or(name, card.Name), freeOf(cmp.Or(limit, card.Memory))
		return engine, card, nil
	})
	return nil
}
