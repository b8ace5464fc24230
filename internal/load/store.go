package load

import (
	"context"

	"github.com/glmx/glmx/internal/backend"
	"github.com/glmx/glmx/internal/design"
	"github.com/glmx/glmx/internal/frame"
	"github.com/glmx/glmx/internal/objective"
	"github.com/glmx/glmx/internal/reduce"
	"github.com/glmx/glmx/internal/watch"
)

// A store holds the rows of one table, or of one shard, from their scan until they are encoded. They are in memory
// until the budget sends them to the disk. It implements [frame.Rows].
type store struct {
	plan    *frame.Plan
	spec    Spec
	meter   *objective.Meter
	outputs int // The predictors that have columns, as far as the classes are known.

	on      backend.Choice
	budget  budget
	height  int       // Of a block.
	stretch int       // The height of the runs that a lasso's graph was compiled for.
	shifts  []float64 // Of the dense columns. Nil lets the first rows choose them.
	sampler *sampler
	watch   watch.Files

	rows          int // So far.
	builder       *design.Builder
	inHand        *frame.Window
	spilled       *spilledColumns // Nil while all rows are in hand.
	sparseColumns int
}

func newStore(plan *frame.Plan, spec Spec) *store {
	return &store{
		plan: plan, spec: spec, meter: new(objective.Meter), outputs: max(1, spec.Likelihood.Of(spec.Classes).Outputs()),
		inHand: &frame.Window{Plan: plan, Columns: plan.Gather(plan.Header.Rows), Copied: plan.NoneCopied()},
	}
}

// free releases what encoding has not taken over.
func (s *store) free() {
	if s.builder != nil {
		s.builder.Abandon()
	}
	if s.spilled != nil {
		s.spilled.file.Close()
	}
}

func (s *store) canStream() bool { return s.spec.InMemory == "" }

// residentRows counts the rows that have been read and that stay in memory.
func (s *store) residentRows() int {
	if s.spilled != nil {
		return 0
	}
	return s.rows
}

func (s *store) windows() int {
	if s.spilled == nil {
		return 1
	}
	return len(s.spilled.windows)
}

// window puts one in hand, in the memory of the last.
func (s *store) window(k int) (*frame.Window, error) {
	if s.spilled == nil {
		return s.inHand, nil
	}
	return s.spilled.windows[k].read(s.inHand)
}

func (s *store) Ask(ctx context.Context, questions ...frame.Question) ([]reduce.Answer, error) {
	return reduce.Over(ctx, questions, s.windows(), 1, func(_, k int, use func(*frame.Window) error) error {
		w, err := s.window(k)
		if err != nil {
			return err
		}
		return use(w)
	})
}
