package head

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/gomlx/compute/dtypes/bfloat16"
	"github.com/gomlx/compute/dtypes/float16"
	"github.com/gomlx/gomlx/core/tensors"
	mltrain "github.com/gomlx/gomlx/ml/train"

	"github.com/glmx/glmx/internal/memory"
	"github.com/glmx/glmx/table"
)

// Tensors are rows for train.Fit, such as embeddings to probe. Axes of X after the first are flattened.
type Tensors struct {
	X, Y    *tensors.Tensor
	Weights *tensors.Tensor // Nil means ones.
}

// Open implements [table.Source].
func (t Tensors) Open(ctx context.Context) (table.Reader, error) {
	var rows table.Slices
	if err := t.appendTo(&rows); err != nil {
		return nil, err
	}
	return rows.Open(ctx)
}

func (t Tensors) appendTo(rows *table.Slices) error {
	if t.X == nil || t.Y == nil || t.X.Rank() == 0 || t.X.Size() == 0 {
		return errors.New("the rows need tensors X, which is [rows, features], and Y")
	}
	x, err := numbers(t.X)
	if err != nil {
		return err
	}
	rows.X = slices.AppendSeq(rows.X, slices.Chunk(x, len(x)/t.X.Shape().Dim(0)))
	y, err := numbers(t.Y)
	if rows.Y = append(rows.Y, y...); err != nil || t.Weights == nil {
		return err
	}
	weights, err := numbers(t.Weights)
	rows.Weights = append(rows.Weights, weights...)
	return err
}

// Dataset is the rows of one epoch of a GoMLX dataset, for train.Fit. A batch's first input is X, its
// first label Y, and its second label, if it has one, the weights. The dataset must end.
type Dataset struct{ mltrain.Dataset }

// Open implements [table.Source].
func (d Dataset) Open(ctx context.Context) (table.Reader, error) {
	if d.Dataset == nil {
		return nil, errors.New("the dataset is nil")
	}
	var rows table.Slices
	checked := 0
	for batch, err := range d.Iter() {
		if err != nil {
			return nil, err
		}
		labels := append(slices.Clip(batch.Labels), nil, nil)
		err = Tensors{append(slices.Clip(batch.Inputs), nil)[0], labels[0], labels[1]}.appendTo(&rows)
		if err := errors.Join(err, batch.Finalize(), ctx.Err()); err != nil {
			return nil, fmt.Errorf("dataset %q: %w", d.Name(), err)
		}
		if size := 8 * len(rows.X) * (len(rows.X[0]) + 4); size > checked+checked/8 {
			if err := (memory.Limit{}).Check(float64(size), "fitting the rows so far", "use a dataset that ends sooner"); err != nil {
				return nil, err
			}
			checked = size
		}
	}
	return rows.Open(ctx)
}

type number interface {
	float32 | float64 | int8 | uint8 | int32 | int64
}

func convert[To, From number](values []From) []To {
	converted := make([]To, len(values))
	for i, v := range values {
		converted[i] = To(v)
	}
	return converted
}

func widen[T interface{ Float32() float32 }](values []T) []float64 {
	widened := make([]float64, len(values))
	for i, v := range values {
		widened[i] = float64(v.Float32())
	}
	return widened
}

// numbers copies a tensor's values.
func numbers(t *tensors.Tensor) (values []float64, err error) {
	err = t.ConstFlatData(func(flat any) {
		switch flat := flat.(type) {
		case []float64:
			values = slices.Clone(flat)
		case []float32:
			values = convert[float64](flat)
		case []float16.Float16:
			values = widen(flat)
		case []bfloat16.BFloat16:
			values = widen(flat)
		case []int64:
			values = convert[float64](flat)
		case []int32:
			values = convert[float64](flat)
		case []int8:
			values = convert[float64](flat)
		case []uint8:
			values = convert[float64](flat)
		}
	})
	if err == nil && values == nil {
		err = fmt.Errorf("a tensor of %s cannot be read as numbers; convert it to float32", t.DType())
	}
	return values, err
}
