// Package objective evaluates a family's loss over a design, as graphs on a backend. Every
// derivative here comes from autodiff. Its sums add up over blocks, in a fixed order.
package objective

import (
	"context"
	"math"
	"slices"
	"sync/atomic"

	"github.com/glmx/glmx/internal/backend"
	"github.com/glmx/glmx/internal/design"
	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/internal/parallel"
	"github.com/glmx/glmx/model/family"
)

// Rows are what an objective knows of each row besides X. They are only read.
type Rows struct {
	Y, Weight []float64
	Offset    []float64 // Nil means zeros.
}

// A Meter counts the work of all the objectives of one fit.
type Meter struct {
	Passes    atomic.Int64 // Over all rows.
	Compiling atomic.Int64 // Nanoseconds spent waiting for a backend or a compilation.
}

// An Objective is the weighted mean of half the unit deviance. It is for one goroutine at a time.
// Coefficients come as one run of X.Columns values for each output.
type Objective struct {
	Rows
	X       *design.Matrix
	Family  *family.Spec
	Outputs int
	Total   float64 // Of the weights.
	Meter   *Meter

	layout
	arrays              []blockArrays
	borrowed            bool // The arrays are another objective's.
	partial             bool // Its passes are not over all the data.
	theta               float64
	saturated, rounding float64

	eta   []backend.Output // Of each block, from the last pass,
	etaAt []float64        // which was at these coefficients.
}

type blockArrays struct{ y, weight, offset *backend.Array[float64] }

// Precompile starts on the graphs that any fit of blocks of this shape will need.
func Precompile(b *backend.Backend, f *family.Spec, shape design.Shape, outputs int, offset bool) {
	if b.Kind == backend.Go {
		return
	}
	l := layout{family: f.Key, shape: shape, outputs: outputs, offset: offset}
	curvature := Expected
	if outputs > 1 {
		curvature = slopeSquares
	}
	l.program(b, f, pass).Precompile()
	if b.Remote() && shape.Width == 0 {
		l.thinned = true
		for _, q := range []Quantity{pass, weight, gram} {
			l.program(b, f, q).Precompile()
		}
	}
	l.program(b, f, curvature).Precompile()
}

// New returns the objective of a family on the given rows. The caller frees it, and then x.
func New(ctx context.Context, x *design.Matrix, f *family.Spec, outputs int, rows Rows, meter *Meter) (*Objective, error) {
	o := &Objective{
		Rows: rows, X: x, Family: f, Outputs: outputs, Meter: meter, arrays: make([]blockArrays, len(x.Blocks)),
		layout: layout{family: f.Key, shape: x.Shape, outputs: outputs, offset: rows.Offset != nil},
	}
	err := parallel.Each(ctx, x.Backend.Workers, len(x.Blocks), func(_, i int) (err error) {
		a := &o.arrays[i]
		if a.y, err = o.blockArray(i, rows.Y); err == nil {
			a.weight, err = o.blockArray(i, rows.Weight)
		}
		if err == nil && o.offset {
			a.offset, err = o.blockArray(i, rows.Offset)
		}
		return err
	})
	if err == nil {
		err = o.SetTheta(ctx, f.Theta)
	}
	if err != nil {
		o.Free()
		return nil, err
	}
	return o, nil
}

func (o *Objective) blockArray(i int, values []float64) (*backend.Array[float64], error) {
	b := o.X.Blocks[i]
	array, err := backend.ArrayOf(o.X.Backend, i, values[b.First:][:b.Rows], 1, o.shape.Rows)
	if err == nil {
		err = array.Upload()
	}
	return array, err
}

// With returns the same objective with other responses and weights.
func (o *Objective) With(ctx context.Context, y, weight []float64) (*Objective, error) {
	return o.OnRows(ctx, o.X, Rows{y, weight, o.Offset})
}

// OnRows returns the same loss on another design.
func (o *Objective) OnRows(ctx context.Context, x *design.Matrix, rows Rows) (*Objective, error) {
	f := *o.Family
	f.Theta = o.theta
	other, err := New(ctx, x, &f, o.Outputs, rows, o.Meter)
	if err == nil {
		other.partial = o.partial || x != o.X
	}
	return other, err
}

func thinnable(shape design.Shape) bool { return !shape.Ragged && shape.Rows%design.ThinPeriod == 0 }

// Thinned returns the objective on a sixteenth of the rows that needs no copy of them, or nil if
// the blocks do not allow it. It has no values by row.
func (o *Objective) Thinned(ctx context.Context) (*Objective, error) {
	if !thinnable(o.shape) {
		return nil, nil
	}
	t := *o
	t.thinned, t.partial, t.borrowed, t.eta, t.etaAt = true, true, true, nil, nil
	return &t, t.SetTheta(ctx, o.theta)
}

// Theta is the family's shape parameter.
func (o *Objective) Theta() float64 { return o.theta }

// SetTheta changes the shape parameter, and sums what does not depend on eta.
func (o *Objective) SetTheta(ctx context.Context, theta float64) error {
	sums := make([][3]float64, len(o.X.Blocks))
	err := parallel.For(ctx, len(sums), func(_, k int) {
		b := o.X.Blocks[k]
		var total, saturated, size float64
		for i := 0; i < b.Rows; i++ {
			w, y := o.Weight[b.First+i], o.Y[b.First+i]
			if total += w; w > 0 && o.Family.Saturated != nil && (!o.Family.Binary || y*(1-y) != 0) {
				least := w * o.Family.Saturated(y, theta)
				saturated, size = saturated+least, size+math.Abs(least)
			}
			if o.thinned && i%design.ThinRun == design.ThinRun-1 {
				i += design.ThinPeriod - design.ThinRun
			}
		}
		sums[k] = [3]float64{total, saturated, size}
	})
	var sum [3]float64
	for _, part := range sums {
		linalg.Axpy(sum[:], 1, part[:])
	}
	o.theta, o.Total, o.saturated, o.rounding = theta, sum[0], sum[1], 1e-15*sum[2]/sum[0]
	return err
}

// Rounding is the absolute error that the objective carries from terms that cancel.
func (o *Objective) Rounding() float64 { return o.rounding }

// Size is the number of coefficients.
func (o *Objective) Size() int { return o.Outputs * o.X.Columns }

// Free releases what the objective holds on the backend. A nil one is fine.
func (o *Objective) Free() {
	if o == nil {
		return
	}
	o.freeEta()
	for _, a := range o.arrays {
		if !o.borrowed {
			a.y.Free()
			a.weight.Free()
			a.offset.Free()
		}
	}
}

func (o *Objective) freeEta() {
	for _, eta := range o.eta {
		eta.Free()
	}
	o.eta, o.etaAt = nil, nil
}

// Eval returns the objective at coef, and overwrites grad.
func (o *Objective) Eval(ctx context.Context, grad, coef []float64) (float64, error) {
	o.freeEta()
	o.eta = make([]backend.Output, len(o.X.Blocks))
	call, err := o.prepare(pass, o.X.Pack(coef), o.shape.CoefDims(o.Outputs))
	if err != nil {
		return 0, err
	}
	defer call.free()
	sums, err := o.sum(ctx, func(i int) (backend.Output, error) {
		inputs := o.X.Blocks[i].Inputs(call.inputs(i))
		if o.offset {
			inputs = append(inputs, o.arrays[i].offset)
		}
		outputs, err := call.program.Run(i, inputs...)
		if err != nil {
			return backend.Output{}, err
		}
		o.eta[i] = outputs[1]
		return outputs[0], nil
	})
	if err != nil {
		return 0, err
	}
	if o.etaAt = slices.Clone(coef); !o.partial {
		o.Meter.Passes.Add(1)
	}
	for j := range sums[1:] {
		sums[1+j] /= o.Total
	}
	o.X.Unpack(grad, sums[1:])
	return (sums[0] - o.saturated) / o.Total, nil
}

// Value returns the objective at coef.
func (o *Objective) Value(ctx context.Context, coef []float64) (float64, error) {
	return o.Eval(ctx, make([]float64, len(coef)), coef)
}

// moveTo makes a pass unless the last was at coef.
func (o *Objective) moveTo(ctx context.Context, coef []float64) (err error) {
	if o.etaAt == nil || !slices.Equal(o.etaAt, coef) {
		_, err = o.Value(ctx, coef)
	}
	return err
}

// sum adds up what each block gives. Each worker has its own device and its own blocks.
func (o *Objective) sum(ctx context.Context, of func(block int) (backend.Output, error)) ([]float64, error) {
	workers := o.X.Backend.Workers
	sums, parts := make([][]float64, workers), make([][]float64, workers)
	err := parallel.Each(ctx, workers, len(o.X.Blocks), func(worker, i int) error {
		out, err := of(i)
		if err != nil {
			return err
		}
		defer out.Free()
		if sums[worker] == nil {
			sums[worker] = make([]float64, out.Size())
			return out.Read(sums[worker])
		}
		if parts[worker] == nil {
			parts[worker] = make([]float64, out.Size())
		}
		err = out.Read(parts[worker])
		linalg.Axpy(sums[worker], 1, parts[worker])
		return err
	})
	if err != nil {
		return nil, err
	}
	for _, sum := range sums[1:] {
		linalg.Axpy(sums[0], 1, sum)
	}
	return sums[0], nil
}
