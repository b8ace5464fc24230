package backend

import (
	"sync"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"
	"github.com/gomlx/compute/shapes"

	"github.com/glmx/glmx/internal/memory"
	"github.com/glmx/glmx/internal/parallel"
)

// An Input is an argument of a Program: an Array, or the Output of another program.
type Input interface {
	// acquire returns the buffer, and whether it is a copy that the caller must free.
	acquire() (buffer compute.Buffer, temporary bool, err error)
}

// An Array is filled and read through Host. On a CPU that is the backend's own memory. A GPU gets
// a copy at the first use, which stays there while there is room, so a change to Host needs Changed.
type Array[T float64 | int32] struct {
	Host []T

	backend *Backend
	shape   shapes.Shape
	mu      sync.Mutex
	buffer  compute.Buffer
	freed   bool
}

// NewArray returns an array of zeros on the device of the given block.
func NewArray[T float64 | int32](b *Backend, block int, dims ...int) (*Array[T], error) {
	a := &Array[T]{backend: b, shape: shapes.Make(dtypes.FromGenericsType[T](), dims...)}
	if b.Remote() {
		a.Host = make([]T, a.shape.Size())
	} else {
		engine, err := b.engine()
		if err != nil {
			return nil, err
		}
		buffer, flat, err := engine.NewSharedBuffer(compute.DeviceNum(b.Device(block)), a.shape)
		if err != nil {
			return nil, b.explain(err)
		}
		a.buffer, a.Host = buffer, flat.([]T)
	}
	memory.PreferHugePages(a.Host)
	return a, nil
}

// ArrayOf returns an array that starts with a copy of values.
func ArrayOf[T float64 | int32](b *Backend, block int, values []T, dims ...int) (*Array[T], error) {
	a, err := NewArray[T](b, block, dims...)
	if err == nil {
		copy(a.Host, values)
	}
	return a, err
}

// Upload copies the array to a GPU ahead of its first use, if it fits there. After a failure, that use tries again.
func (a *Array[T]) Upload() error {
	if a == nil || !a.backend.Remote() {
		return nil
	}
	_, err := a.resident()
	return err
}

// resident returns the buffer that stays on the device, or nil if there is no room for one.
func (a *Array[T]) resident() (compute.Buffer, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.buffer != nil || a.freed {
		return a.buffer, nil
	} else if err := a.backend.Ready(); err != nil {
		return nil, err
	}
	size := a.shape.ByteSize()
	if a.backend.room.Add(-size) < 0 {
		a.backend.room.Add(size)
		return nil, nil
	}
	var err error
	if a.buffer, err = a.transfer(); err != nil {
		a.backend.room.Add(size)
	}
	return a.buffer, err
}

func (a *Array[T]) acquire() (compute.Buffer, bool, error) {
	buffer, err := a.resident()
	if buffer != nil || err != nil {
		return buffer, false, err
	}
	buffer, err = a.transfer()
	return buffer, err == nil, err
}

func (a *Array[T]) transfer() (compute.Buffer, error) {
	engine, err := a.backend.engine()
	if err != nil {
		return nil, err
	}
	if a.shape.ByteSize() > 1<<24 {
		a.backend.uploads <- struct{}{}
		defer func() { <-a.backend.uploads }()
	}
	var buffer compute.Buffer
	err = parallel.Guard(func() (err error) {
		buffer, err = engine.BufferFromFlatData(0, a.Host, a.shape)
		return err
	})
	if err != nil {
		return nil, a.backend.explain(err)
	}
	return buffer, nil
}

// Changed drops a GPU's copy, so that the next use sees Host as it is then. A nil array is fine.
func (a *Array[T]) Changed() {
	if a != nil && a.backend.Remote() {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.release()
	}
}

// Free releases memory that the garbage collector cannot see. A nil array is fine.
func (a *Array[T]) Free() {
	if a == nil {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.release()
	a.Host, a.freed = nil, true
}

func (a *Array[T]) release() {
	// The Go backend would keep a finalized buffer in its pool for ever.
	if a.buffer != nil && a.backend.Kind != Go {
		_ = a.buffer.Finalize() // Nothing can be done about a failure to free.
		if a.backend.Remote() {
			a.backend.room.Add(a.shape.ByteSize())
		}
	}
	a.buffer = nil
}
