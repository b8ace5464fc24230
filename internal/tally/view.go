package tally

import (
	"context"
	"reflect"
	"slices"

	"github.com/glmx/glmx/internal/backend"
	"github.com/glmx/glmx/internal/design"
	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/internal/objective"
	"github.com/glmx/glmx/internal/reduce"
)

// A View makes other rows out of some. Like a question, it is plain data.
type View interface {
	of(ctx context.Context, p *Resident) (*Resident, error)
}

type viewed struct {
	View     View
	Question Question
}

func (q viewed) Answer(ctx context.Context, p *Resident) (reduce.Answer, error) {
	if !reflect.DeepEqual(p.seen.through, q.View) {
		rows, err := q.View.of(ctx, p)
		if err != nil {
			return nil, err
		}
		p.seen.rows.Free()
		p.seen.through, p.seen.rows = q.View, rows
	}
	return q.Question.Answer(ctx, p.seen.rows)
}

// Through returns the set as a view shows it. The caller frees it.
func (s *Set) Through(ctx context.Context, v View) (_ *Set, err error) {
	seen := *s
	if seen.sample, seen.views = nil, append(slices.Clip(s.views), v); s.resident != nil {
		if seen.resident, err = v.of(ctx, s.resident); err != nil {
			return nil, err
		}
	}
	switch v := v.(type) {
	case Constant:
		seen.Intercept = true
		return seen.describe(design.ConstantLayout(s.X.Rows), s.Likelihood), nil
	case Conditional:
		seen.sample = s.sample
		seen.describe(s.X, s.Likelihood.Given(v.Scalars))
	}
	return seen.total(ctx)
}

// Conditional is the view in which the likelihood is given its scalars.
type Conditional struct{ Scalars []float64 }

func (v Conditional) of(ctx context.Context, p *Resident) (*Resident, error) {
	return p.derive(ctx, p.X, p.Likelihood.Given(v.Scalars), p.Labels)
}

// Constant is the view of a null model, whose only column is the intercept's.
type Constant struct{ Unused bool } // Gob needs a field.

func (Constant) of(ctx context.Context, p *Resident) (*Resident, error) {
	be, err := backend.Open(backend.Go) // It needs no compilation, and one column is little work.
	if err != nil {
		return nil, err
	}
	rows := p.Collapsed()
	tallest := min(p.X.Memory.Room()/Lanes/objective.WorkspaceBytes(be, p.Params.Outputs, 0), float64(len(rows.Y)))
	x, err := design.Constant(be, len(rows.Y), design.BlockRows(be, int(tallest), 1, 0, 1))
	if err != nil {
		return nil, err
	}
	return p.derive(ctx, x, p.Likelihood, Labels{Rows: rows})
}

// Augmented is the view of Firth's method, in which each row has half its leverage added.
type Augmented struct {
	Coef []float64
	Root linalg.Matrix // As in [Weights].
	Even float64       // Every row's leverage, if there are no coefficients yet.
}

func (v Augmented) of(ctx context.Context, p *Resident) (_ *Resident, err error) {
	leverage := slices.Repeat([]float64{v.Even}, len(p.Y))
	if v.Coef != nil {
		if leverage, err = p.leverage(ctx, v.Coef, v.Root); err != nil {
			return nil, err
		}
	}
	y, weight := make([]float64, len(p.Y)), make([]float64, len(p.Y))
	for i, w := range p.Weight {
		if w > 0 {
			y[i], weight[i] = p.Likelihood.Jeffreys(p.Y[i], w, leverage[i])
		}
	}
	return p.relabelled(ctx, y, weight)
}
