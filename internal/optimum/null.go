package optimum

import (
	"context"
	"errors"
	"math"

	"github.com/glmx/glmx/internal/backend"
	"github.com/glmx/glmx/internal/design"
	"github.com/glmx/glmx/internal/objective"
	"github.com/glmx/glmx/internal/solve"
	"github.com/glmx/glmx/model/family"
)

// NullDeviance returns the deviance of the model with only an intercept, if there is one, and the
// offset. It is NaN if that model has no optimum.
func NullDeviance(ctx context.Context, f *family.Spec, outputs int, rows objective.Rows, intercept bool) (float64, error) {
	rows = collapse(rows)
	be, err := backend.Open(backend.Go) // It needs no compilation, and one column is little work.
	if err != nil {
		return 0, err
	}
	x, err := design.Constant(be, len(rows.Y))
	if err != nil {
		return 0, err
	}
	o, err := objective.New(ctx, x, f, outputs, rows, new(objective.Meter))
	if err != nil {
		return 0, err
	}
	defer o.Free()
	p, starts := NewProblem(o, false), [][]float64{make([]float64, outputs)}
	if intercept {
		starts, _ = p.NullStarts(ctx) // With none, the result is NaN.
	}
	// With no offset, every built-in family's best constant is the mean.
	if !intercept || rows.Offset == nil && !f.Custom {
		p.Free = nil
	}
	for _, start := range starts {
		result, err := p.From(ctx, start, solve.Options{Tol: 1e-10})
		if err == nil {
			return 2 * o.Total * result.Objective, nil
		} else if !errors.Is(err, solve.ErrStart) {
			break
		}
	}
	return math.NaN(), ctx.Err()
}

// collapse merges rows with the same response, where those are a few whole numbers.
func collapse(rows objective.Rows) objective.Rows {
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
	var merged objective.Rows
	for y, total := range totals[:] {
		if total > 0 {
			merged.Y, merged.Weight = append(merged.Y, float64(y)), append(merged.Weight, total)
		}
	}
	return merged
}
