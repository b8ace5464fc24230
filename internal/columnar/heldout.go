package columnar

import (
	"context"
	"slices"

	"github.com/glmx/glmx/internal/design"
	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/internal/objective"
)

// heldOut are rows to score, gathered so that they cost only their number.
type heldOut struct {
	Rows
	taken   []int
	offsets []float64
	runs    []design.Stretch
	local   *objective.Local
}

func newHeldOut(rows Rows) (h *heldOut, err error) {
	h = &heldOut{Rows: rows}
	for i, weight := range rows.Weight {
		if weight > 0 {
			h.taken = append(h.taken, i)
		}
	}
	for first := 0; first < len(h.taken); first += rows.LocalRows() {
		h.runs = append(h.runs, design.Stretch{Index: len(h.runs), First: first, End: min(first+rows.LocalRows(), len(h.taken))})
	}
	labels := rows.Pick(h.taken)
	h.offsets = labels.Offset
	h.local, err = rows.Local(labels, h.runs)
	return h, err
}

// HeldOut returns the mean deviance at coef of the rows that are to be scored.
func (l *Loss) HeldOut(ctx context.Context, coef []float64) (float64, error) {
	h, sum, eta := l.held, 0.0, l.eta
	if !slices.Equal(l.at, coef) {
		eta = l.moves
		if err := l.times(ctx, coef); err != nil {
			return 0, err
		}
	}
	eta = linalg.Pick(eta, h.taken)
	linalg.Axpy(eta, 1, h.offsets)
	for _, run := range h.runs {
		loss, _, _, err := h.local.At(run, run.Of(eta), nil)
		if err != nil {
			return 0, err
		}
		sum += loss
	}
	return 2 * (sum - h.Saturated) / h.Total, nil
}
