// Package objective evaluates a likelihood's loss over a design, as graphs on a backend. Every
// derivative here comes from autodiff. Its sums add up over blocks, in a fixed order.
package objective

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/glmx/glmx/internal/backend"
	"github.com/glmx/glmx/internal/cost"
	"github.com/glmx/glmx/internal/design"
	"github.com/glmx/glmx/internal/likelihood"
	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/internal/parallel"
	"github.com/glmx/glmx/internal/param"
)

// Rows are what an objective knows of each row besides X. They are only read.
type Rows struct {
	Y, Weight []float64
	Offset    []float64 // Nil means zeros.
}

// Pick returns some of the rows.
func (rows Rows) Pick(taken []int) Rows {
	picked := Rows{Y: linalg.Pick(rows.Y, taken), Weight: linalg.Pick(rows.Weight, taken)}
	if rows.Offset != nil {
		picked.Offset = linalg.Pick(rows.Offset, taken)
	}
	return picked
}

// Collapsed merges rows with the same response, where those are a few whole numbers.
func (rows Rows) Collapsed() Rows {
	if rows.Offset != nil {
		return rows
	}
	var totals [1024]float64
	for i, y := range rows.Y {
		whole := int(y)
		if float64(whole) != y || uint(whole) >= uint(len(totals)) {
			return rows
		}
		totals[whole] += rows.Weight[i]
	}
	var merged Rows
	for y, total := range totals[:] {
		if total > 0 || y == 0 { // Never no rows at all.
			merged.Y, merged.Weight = append(merged.Y, float64(y)), append(merged.Weight, total)
		}
	}
	return merged
}

// A Meter counts the work of all the objectives of one fit.
type Meter struct {
	Passes    atomic.Int64 // Over all rows.
	Compiling atomic.Int64 // Nanoseconds spent waiting for a backend or a compilation.
}

// An Objective is the weighted sum of a loss over rows in memory. It is for one goroutine at a time.
type Objective struct {
	Rows
	X          *design.Matrix
	Likelihood *likelihood.Likelihood
	Params     param.Map
	Meter      *Meter
	Partial    bool // Its passes are not over all the data, so they are not counted.

	graphs
	arrays   []blockArrays
	borrowed bool // The arrays are another objective's.

	eta   []backend.Output // Of each block, from the last pass,
	etaAt []float64        // which was at these coefficients.
}

type blockArrays struct{ y, weight, offset *backend.Array[float64] }

// Precompile starts on the graphs that any fit of blocks of this shape will need.
func Precompile(b *backend.Backend, of *likelihood.Likelihood, shape design.Shape, offset bool) {
	if b.Kind == backend.Go {
		return
	}
	l, curvature := newGraphs(of, shape, offset), Expected
	if of.Coupling != nil {
		curvature = Slope
	}
	l.program(b, pass).Precompile()
	if l.thinned = b.Remote() && shape.Width == 0; l.thinned {
		for _, q := range []Quantity{pass, weight, gram} {
			l.program(b, q).Precompile()
		}
	}
	l.program(b, curvature).Precompile()
	if of.Coupling != nil && l.outputs <= cost.MostCoupled {
		l.program(b, slopeSquares).Precompile()
	}
	if of.Given != nil {
		Precompile(b, of.Given(make([]float64, len(of.Predictors)-l.outputs)), shape, offset)
	}
}

// New returns the objective of a likelihood on the given rows. The caller frees it, and then x.
func New(ctx context.Context, x *design.Matrix, l *likelihood.Likelihood, rows Rows, meter *Meter) (*Objective, error) {
	o := &Objective{
		Rows: rows, X: x, Likelihood: l, Params: param.New(&x.Layout, l), Meter: meter,
		graphs: newGraphs(l, x.Shape, rows.Offset != nil), arrays: make([]blockArrays, len(x.Blocks)),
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
		_ = array.Upload() // The first pass reports a fault, where the fit can still move to the CPU.
	}
	return array, err
}

// Thinned returns the objective on a sixteenth of the rows that needs no copy of them. It has no
// values by row, and is only for an objective whose Gram matrix is made on the device.
func (o *Objective) Thinned() *Objective {
	t := *o
	t.thinned, t.Partial, t.borrowed, t.eta, t.etaAt = true, true, true, nil, nil
	return &t
}

// IsThinned reports whether the objective came from [Objective.Thinned].
func (o *Objective) IsThinned() bool { return o.thinned }

// SumRows is [design.Matrix.SumRows] on the rows that the objective sums over.
func (o *Objective) SumRows(ctx context.Context, length int, add func(sum []float64, first, end int)) ([]float64, error) {
	if !o.thinned {
		return o.X.SumRows(ctx, length, add)
	}
	return o.X.SumRows(ctx, length, func(sum []float64, first, end int) {
		for run := first / design.ThinPeriod * design.ThinPeriod; run < end; run += design.ThinPeriod {
			add(sum, max(run, first), max(first, min(run+design.ThinRun, end)))
		}
	})
}

// Free releases what the objective holds on the backend. A nil one is fine.
func (o *Objective) Free() {
	if o == nil {
		return
	}
	for _, eta := range o.eta {
		eta.Free()
	}
	o.eta, o.etaAt = nil, nil
	for _, a := range o.arrays {
		if !o.borrowed {
			a.y.Free()
			a.weight.Free()
			a.offset.Free()
		}
	}
}

// Pass returns the loss at coef, and then its gradient.
func (o *Objective) Pass(ctx context.Context, coef []float64) ([]float64, error) {
	if o.etaAt = nil; o.eta == nil {
		o.eta = make([]backend.Output, len(o.X.Blocks))
	}
	call, err := o.prepare(pass, coef, o.packed(coef))
	if err != nil {
		return nil, err
	}
	defer call.free()
	sums, err := o.sum(ctx, func(i int) (backend.Output, error) {
		inputs, err := o.X.Inputs(call.inputs(i), i)
		if err != nil {
			return backend.Output{}, err
		}
		if o.offset {
			inputs = append(inputs, o.arrays[i].offset)
		}
		o.eta[i].Free() // Only now, so that the new one takes its memory while the system still has it mapped.
		o.eta[i] = backend.Output{}
		outputs, err := call.program.Run(i, inputs...)
		if err != nil {
			return backend.Output{}, err
		}
		o.eta[i] = outputs[1]
		return outputs[0], nil
	})
	if err != nil {
		return nil, err
	}
	if o.etaAt = slices.Clone(coef); !o.Partial {
		o.Meter.Passes.Add(1)
	}
	return append(sums[:1], o.Params.Unpack(sums[1:])...), nil
}

// ExpectProducts starts to compile what [Objective.HessianTimes] needs.
func (o *Objective) ExpectProducts() { o.program(o.X.Backend, product).Precompile() }

// HessianTimes multiplies v by the exact Hessian at coef, which it never forms. It costs about a pass.
func (o *Objective) HessianTimes(ctx context.Context, coef, v []float64) ([]float64, error) {
	if err := o.moveTo(ctx, coef); err != nil {
		return nil, err
	}
	call, err := o.prepare(product, coef, o.packed(v), eachAlone(o.Params.Scalars(v)...))
	if err != nil {
		return nil, err
	}
	defer call.free()
	sums, err := o.sum(ctx, func(i int) (backend.Output, error) {
		inputs, err := o.X.Inputs(call.inputs(i), i)
		if err != nil {
			return backend.Output{}, err
		}
		return only(call.program.Run(i, append(inputs, o.eta[i])...))
	})
	if err != nil {
		return nil, err
	}
	if !o.Partial {
		o.Meter.Passes.Add(1)
	}
	return o.Params.Unpack(sums[1:]), nil
}

// moveTo makes a pass unless the last was at coef.
func (o *Objective) moveTo(ctx context.Context, coef []float64) (err error) {
	if o.etaAt == nil || !slices.Equal(o.etaAt, coef) {
		_, err = o.Pass(ctx, coef)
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
