package objective

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/glmx/glmx/internal/backend"
	"github.com/glmx/glmx/internal/design"
	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/internal/param"
)

// AgreesWithCPU returns a [backend.Fault] unless the device gives the loss and the gradient of one block
// as the Go backend does. The device runs the fit's own graph on the whole block, with weight on a few
// rows from all over it, so that the CPU has little to do.
func (o *Objective) AgreesWithCPU(ctx context.Context) error {
	const (
		someRows  = 2048
		tolerance = 1e-10 // Rounding gives about 1e-14, and any step in float32 1e-8.
	)
	first := max(0, slices.IndexFunc(o.Weight, func(w float64) bool { return w > 0 }))
	block := o.X.BlockOf(first)
	var taken []int
	masked := Rows{o.Y, make([]float64, block.Rows), o.Offset}
	for row := first; row < block.Rows; row += 1 + (block.Rows-first)/someRows {
		masked.Weight[row], taken = o.Weight[row], append(taken, row)
	}
	cpu, err := backend.Open(backend.Go)
	if err != nil {
		return err
	}
	x, err := o.X.TakeOn(ctx, taken, cpu, o.outputs)
	if err != nil {
		return err
	}
	defer x.Free()
	coef := o.trialPoint()
	want, err := o.passOn(ctx, x, o.Pick(taken), coef)
	if err != nil {
		return err
	}
	got, err := o.passOn(ctx, block, masked, coef)
	if err != nil {
		return err
	}
	if difference := o.difference(want, got); !(difference <= tolerance) {
		return &backend.Fault{Cause: fmt.Errorf("on one block its loss or gradient differs from the CPU's by a relative %.1g; run `glmx backend check cuda`", difference)}
	}
	return nil
}

func (o *Objective) passOn(ctx context.Context, x *design.Matrix, rows Rows, coef []float64) ([]float64, error) {
	other, err := New(ctx, x, o.Likelihood, rows, new(Meter))
	if err != nil {
		return nil, err
	}
	defer other.Free()
	return other.Pass(ctx, coef)
}

// trialPoint uses every column, and keeps eta near 1/2 or -1/2, which is in range for every built-in link.
func (o *Objective) trialPoint() []float64 {
	coef, entries := make([]float64, o.Params.Size()), float64(o.shape.Dense+o.shape.Width*max(1, o.shape.Longest))
	for i := range coef {
		if j := o.Params.Column(i); j == param.NoColumn || o.Params.IsIntercept(i) {
			coef[i] = cmp.Or(o.Likelihood.Side, 1) / 2
		} else if o.X.Extent[j] > 0 {
			coef[i] = 0.4 * math.Sin(float64(i)) / entries / o.X.Extent[j]
		}
	}
	return coef
}

// difference compares two passes, in units in which all columns are of one size. What is not finite
// on the CPU is not compared: the trial point may be out of range, as with no intercept.
func (o *Objective) difference(want, got []float64) float64 {
	worst, size := 0.0, 0.0
	for i, extent := range append([]float64{1}, o.Params.Spread(o.X.Extent, 1)...) {
		unit := cmp.Or(extent, 1)
		if linalg.IsFinite(want[i]) {
			worst, size = max(worst, math.Abs(got[i]-want[i])/unit), max(size, math.Abs(want[i])/unit)
		}
	}
	return worst / cmp.Or(size, 1)
}
