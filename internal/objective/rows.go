package objective

import (
	"context"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/glmx/glmx/internal/backend"
	"github.com/glmx/glmx/internal/design"
	"github.com/glmx/glmx/internal/likelihood"
	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/internal/memory"
	"github.com/glmx/glmx/internal/parallel"
)

// byBlock passes use a function that computes a quantity for one block, from eta at coef.
func (o *Objective) byBlock(ctx context.Context, coef []float64, q Quantity, predictor int, use func(of func(int) (backend.Output, error)) error) error {
	if err := o.moveTo(ctx, coef); err != nil {
		return err
	}
	direction, expected := make([]float64, len(o.Params.Predictors)), []float64{0}
	direction[predictor] = 1
	if q == Expected && predictor < o.outputs { // The curvature in a scalar is not linear in y.
		expected[0] = 1
	}
	call, err := o.prepare(q, coef, []argument{{direction[:o.outputs], []int{o.outputs, 1}}}, eachAlone(direction[o.outputs:]...), []argument{{values: expected}})
	if err != nil {
		return err
	}
	defer call.free()
	return use(func(i int) (backend.Output, error) {
		return only(call.program.Run(i, append(call.inputs(i), o.eta[i])...))
	})
}

// gather brings values by row to the host, as a vector for each output.
func (o *Objective) gather(ctx context.Context, outputs int, read func(block int, dst []float64) error) ([][]float64, error) {
	rows, padded := make([][]float64, outputs), make([][]float64, o.X.Backend.Workers)
	for k := range rows {
		rows[k] = memory.Vector(o.X.Rows)
	}
	return rows, parallel.Each(ctx, len(padded), len(o.X.Blocks), func(worker, i int) error {
		b := o.X.Blocks[i]
		if outputs == 1 && b.Rows == o.shape.Rows {
			return read(i, rows[0][b.First:][:b.Rows])
		}
		if padded[worker] == nil {
			padded[worker] = make([]float64, outputs*o.shape.Rows)
		}
		err := read(i, padded[worker])
		for k := range rows {
			copy(rows[k][b.First:][:b.Rows], padded[worker][k*o.shape.Rows:])
		}
		return err
	})
}

// Eta returns each output's linear predictor for every row, also for those with no weight.
func (o *Objective) Eta(ctx context.Context, coef []float64) ([][]float64, error) {
	if err := o.moveTo(ctx, coef); err != nil {
		return nil, err
	}
	return o.gather(ctx, o.outputs, func(i int, dst []float64) error { return o.eta[i].Read(dst) })
}

// ByRow returns a quantity for every row, as a vector for each predictor. A second derivative is
// taken in the direction of the given one.
func (o *Objective) ByRow(ctx context.Context, coef []float64, q Quantity, predictor int) (rows [][]float64, err error) {
	outputs := len(o.Params.Predictors)
	if q == Loss {
		outputs = 1
	}
	err = o.byBlock(ctx, coef, q, predictor, func(of func(int) (backend.Output, error)) (err error) {
		rows, err = o.gather(ctx, outputs, func(i int, dst []float64) error {
			out, err := of(i)
			if err != nil {
				return err
			}
			defer out.Free()
			return out.Read(dst)
		})
		return err
	})
	if err == nil && q == Loss {
		err = o.subtractSaturated(ctx, coef, rows[0])
	}
	return rows, err
}

// EachSlopes visits each block's slopes at coef, with a row for each output, so that they never take memory for all rows.
// Visits of one worker come in turn.
func (o *Objective) EachSlopes(ctx context.Context, coef []float64, visit func(worker int, b *design.Block, slopes linalg.Matrix)) error {
	room := make([][]float64, o.X.Backend.Workers)
	return o.byBlock(ctx, coef, Slope, 0, func(of func(int) (backend.Output, error)) error {
		return parallel.Each(ctx, len(room), len(o.X.Blocks), func(worker, i int) error {
			out, err := of(i)
			if err != nil {
				return err
			}
			defer out.Free()
			room[worker] = slices.Grow(room[worker][:0], out.Size())[:out.Size()]
			if err = out.Read(room[worker]); err == nil {
				visit(worker, o.X.Blocks[i], linalg.Matrix{Rows: o.outputs, Cols: o.X.Blocks[i].Rows, Stride: o.rows(), Data: room[worker]})
			}
			return err
		})
	})
}

// SlopeSquares returns the sum of the products of the slopes of each two outputs, which near the
// optimum estimates their curvature.
func (o *Objective) SlopeSquares(ctx context.Context, coef []float64) ([]float64, error) {
	return o.sumByBlock(ctx, coef, slopeSquares)
}

func (o *Objective) sumByBlock(ctx context.Context, coef []float64, q Quantity) (sums []float64, err error) {
	err = o.byBlock(ctx, coef, q, 0, func(of func(int) (backend.Output, error)) (err error) {
		sums, err = o.sum(ctx, of)
		return err
	})
	return sums, err
}

// GramOnDevice reports whether [Objective.DeviceGram] serves this design. On a CPU the host's product is faster.
func (o *Objective) GramOnDevice() bool { return hasDeviceGram(o.X.Backend, o.shape) }

func hasDeviceGram(b *backend.Backend, shape design.Shape) bool {
	return b.Remote() && shape.Width == 0 && shape.Rows%design.ThinPeriod == 0
}

// DeviceGram returns XᵀWX without moving rows. W holds the size of each row's expected
// curvature at coef, or its weight if coef is nil.
func (o *Objective) DeviceGram(ctx context.Context, coef []float64) (m linalg.Matrix, err error) {
	program, err := o.compiled(gram)
	if err != nil {
		return m, err
	}
	m = linalg.Matrix{Rows: o.shape.Dense, Cols: o.shape.Dense, Stride: o.shape.Dense}
	multiply := func(of func(int) (backend.Output, error)) (err error) {
		m.Data, err = o.sum(ctx, func(i int) (backend.Output, error) {
			weights, err := of(i)
			if err != nil {
				return weights, err
			}
			defer weights.Free()
			return only(program.Run(i, weights, o.X.Blocks[i].Dense))
		})
		return err
	}
	if coef != nil {
		err = o.byBlock(ctx, coef, Expected, 0, multiply)
		return m, err
	}
	weights, err := o.compiled(weight)
	if err != nil {
		return m, err
	}
	err = multiply(func(i int) (backend.Output, error) { return only(weights.Run(i, o.arrays[i].weight)) })
	return m, err
}

// LossOn returns the loss of another objective on the same design at coef, from this one's eta: no pass is
// needed to score held-out rows.
func (o *Objective) LossOn(ctx context.Context, other *Objective, coef []float64) (float64, error) {
	view, err := o.lendEta(ctx, other, coef)
	if err != nil {
		return 0, err
	}
	losses, err := view.sumByBlock(ctx, coef, Loss)
	return floats.Sum(losses), err
}

// LossesOn is likewise the other's [Objective.ByRow] of [Loss].
func (o *Objective) LossesOn(ctx context.Context, other *Objective, coef []float64) ([]float64, error) {
	view, err := o.lendEta(ctx, other, coef)
	if err != nil {
		return nil, err
	}
	losses, err := view.ByRow(ctx, coef, Loss, 0)
	if err != nil {
		return nil, err
	}
	return losses[0], nil
}

func (o *Objective) lendEta(ctx context.Context, other *Objective, coef []float64) (*Objective, error) {
	err := o.moveTo(ctx, coef)
	view := *other
	view.eta, view.etaAt = o.eta, o.etaAt
	return &view, err
}

// OnEta returns a quantity for rows whose eta is given, as a vector for each output. Of a quantity
// that has a value for each predictor, it gives the first. The likelihood has no scalars.
func OnEta(ctx context.Context, be *backend.Backend, l *likelihood.Likelihood, q Quantity, eta [][]float64, y, weight []float64) ([]float64, error) {
	// Eta is a design with a column for each output, and the identity for coefficients.
	outputs, builder := len(eta), design.NewBuilder(be, design.BlockRows(be, len(y), len(eta), 0, len(eta)), len(eta), false)
	columns, identity := make([]int, outputs), make([]float64, outputs*outputs)
	for k := range eta {
		columns[k], identity[k*outputs+k] = k, 1
		if _, err := builder.Run(0, len(y)).Put(k, eta[k], func(int) {}); err != nil {
			return nil, err
		}
	}
	builder.Arrange(outputs, columns, 0, false)
	x, err := builder.Finish(len(y), make([]design.Stats, outputs))
	if err != nil {
		return nil, err
	}
	defer x.Free()
	o, err := New(ctx, x, l, Rows{Y: y, Weight: weight}, new(Meter))
	if err != nil {
		return nil, err
	}
	defer o.Free()
	values, err := o.ByRow(ctx, identity, q, 0)
	if err != nil {
		return nil, err
	}
	return values[0], nil
}
