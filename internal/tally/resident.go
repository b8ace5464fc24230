package tally

import (
	"context"

	"github.com/glmx/glmx/internal/columnar"
	"github.com/glmx/glmx/internal/design"
	"github.com/glmx/glmx/internal/likelihood"
	"github.com/glmx/glmx/internal/objective"
)

// Labels are what each row has besides X.
type Labels struct {
	objective.Rows
	Freq, Trials []float64 // Nil means ones.
	Clusters     [][]int32 // For each way of clustering, the group of each row.
}

// Resident is some rows that are in memory: all of a fit's, or a window of them. Questions are asked of it.
type Resident struct {
	*objective.Objective
	Labels Labels
	First  int // Its first row's place among all.

	ownsX       bool
	heldOut     *heldOut // Of a [Fold].
	rarity      func() ([]float64, error)
	thinned     *objective.Objective
	lastHessian weighting // Kept for the [Dual] that will follow it.
	seen        struct {  // The last view of the rows.
		through View
		rows    *Resident
	}
}

// NewResident puts labels beside X. The caller frees the result, and then X.
func NewResident(ctx context.Context, x *design.Matrix, l *likelihood.Likelihood, labels Labels, meter *objective.Meter) (*Resident, error) {
	o, err := objective.New(ctx, x, l, labels.Rows, meter)
	if err != nil {
		return nil, err
	}
	return &Resident{Objective: o, Labels: labels}, nil
}

// derive returns other rows in the place of these. It takes over x, unless that is theirs.
func (p *Resident) derive(ctx context.Context, x *design.Matrix, l *likelihood.Likelihood, labels Labels) (*Resident, error) {
	other, err := NewResident(ctx, x, l, labels, p.Meter)
	if err == nil {
		other.First, other.ownsX, other.Partial = p.First, x != p.X, p.Partial || x != p.X
	} else if x != p.X {
		x.Free()
	}
	return other, err
}

// relabelled returns the same rows with other responses and weights.
func (p *Resident) relabelled(ctx context.Context, y, weight []float64) (*Resident, error) {
	return p.derive(ctx, p.X, p.Likelihood, Labels{Rows: objective.Rows{Y: y, Weight: weight, Offset: p.Offset}})
}

// Free releases what the rows hold on the backend. Nil ones are fine.
func (p *Resident) Free() {
	if p == nil {
		return
	}
	if p.heldOut != nil {
		p.heldOut.Free()
	}
	p.seen.rows.Free()
	p.thinned.Free()
	if p.Objective.Free(); p.ownsX {
		p.X.Free()
	}
}

// ByColumns returns the set's loss as a lasso wants it, on a few columns at a time, or nil if that takes rows in a CPU's memory, and one
// predictor, that it lacks. Unit is as in [columnar.Rows]. The caller frees it.
func (s *Set) ByColumns(ctx context.Context, unit float64) (*columnar.Loss, error) {
	p := s.resident
	if p == nil || p.X.Backend.Remote() || len(s.Params.Predictors) > 1 || !columnar.Fits(p.X) {
		return nil, nil
	}
	rows := columnar.Rows{Objective: p.Objective, Total: s.Total, Saturated: s.saturated, Rounding: s.rounding, Unit: unit}
	if held := p.heldOut; held != nil {
		return columnar.New(ctx, rows, &columnar.Rows{Objective: held.Objective, Total: held.total, Saturated: held.saturated})
	}
	return columnar.New(ctx, rows, nil)
}

// frequency is the number of identical rows that row i stands for.
func (p *Resident) frequency(i int) float64 {
	if p.Labels.Freq == nil {
		return 1
	}
	return p.Labels.Freq[i]
}
