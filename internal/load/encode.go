package load

import (
	"context"
	"math"
	"slices"

	"github.com/glmx/glmx/internal/cost"
	"github.com/glmx/glmx/internal/design"
	"github.com/glmx/glmx/internal/frame"
	"github.com/glmx/glmx/internal/likelihood"
	"github.com/glmx/glmx/internal/objective"
	"github.com/glmx/glmx/internal/tally"
)

// encode completes the rows by their frame, and hands them over: as the data's Resident, or else as its stream.
func (s *store) encode(ctx context.Context, f *frame.Frame, d *Data) error {
	l := s.spec.Likelihood.Of(f.Model.Classes)
	d.Frame, s.outputs = *f, l.Outputs()
	if err := s.makeRoom(s.rows, true); err != nil {
		return err
	}
	encoder, err := frame.NewEncoder(s.plan, f, s.builder)
	if err != nil {
		return err
	}
	if s.spilled == nil {
		err = s.encodeInMemory(ctx, encoder, l, d)
	} else {
		d.stream, err = s.encodeOnDisk(ctx, encoder, l)
	}
	if err == nil {
		s.shifts, s.builder = s.builder.Shifts(), nil
		d.Backend, d.Advice = s.on.Name(), s.on.Advice
	}
	return err
}

func (s *store) encodeInMemory(ctx context.Context, encoder *frame.Encoder, l *likelihood.Likelihood, d *Data) error {
	rows, err := encoder.Encode(ctx, s.inHand)
	if err != nil {
		return err
	}
	if fold := s.inHand.Values(s.plan.Fold); fold != nil {
		d.Fold = new(fold.Values)
	}
	if err := s.reconsider(); err != nil {
		return err
	}
	d.Held, d.Notes = rows.Held, slices.Concat(d.Notes, rows.Notes)
	var x *design.Matrix
	if s.plan.Header.Sparse > 0 {
		x, d.Model, err = encoder.EncodeSparse(ctx, s.inHand, s.on.Backend, s.outputs)
	} else if x, err = s.builder.Finish(s.rows, s.inHand.Copied.Stats); err == nil {
		err = x.Recut(s.on.Backend, s.finalHeight(x.Backend != s.on.Backend))
	}
	if err != nil {
		return err
	}
	s.height, s.inHand.Sparse = x.Shape.Rows, nil
	if err = s.makeRoom(s.rows, true); err == nil { // Sparse rows have only now shown the height of their blocks.
		x.Memory, x.Stretch = s.spare(), s.stretch
		if !s.takesColumns(l) {
			objective.Precompile(x.Backend, l, x.Shape, rows.Offset != nil)
		}
		d.Resident, err = tally.NewResident(ctx, x, l, rows.Labels, s.meter)
	}
	if err != nil {
		x.Free()
	}
	return err
}

// rowsWithin is how many rows a workspace holds, and at least one.
func rowsWithin(workspace, rowBytes float64) int {
	return int(max(1, min(workspace/rowBytes, math.MaxInt32)))
}

// finalHeight is that of the blocks of the scan, unless the model has proved too large for them, or they have moved to another backend.
func (s *store) finalHeight(moved bool) int {
	bytes := s.workspaceBytes()
	if s.spilled != nil { // A window has a block for each worker.
		bytes += float64(s.on.Workers) * s.budget.rowBytes
	}
	tallest := rowsWithin(s.budget.workspace(s.residentRows()), bytes)
	if s.height <= tallest && !s.on.Remote() && !moved {
		return s.heightFor(s.outputs)
	}
	return min(s.height, s.blockRows(min(s.height, tallest)))
}

// heightFor is that of the present blocks, unless they are too tall for a CPU's cache with so many outputs.
func (s *store) heightFor(outputs int) int {
	if s.on.Remote() || outputs == 1 || outputs*s.height <= cost.BlockPredictors {
		return s.height
	}
	return min(s.height, design.BlockRows(s.on.Backend, s.height, s.plan.Places+1, s.plan.Indexed, outputs))
}
