package tally

import (
	"context"
	"reflect"

	"github.com/glmx/glmx/internal/backend"
	"github.com/glmx/glmx/internal/design"
	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/internal/objective"
)

// A View makes other rows out of a part's.
type View interface {
	of(ctx context.Context, p *Part) (*Part, error)
}

type viewed struct {
	View     View
	Question Question
}

func (q viewed) answer(ctx context.Context, p *Part) (Answer, error) {
	if !reflect.DeepEqual(p.seen.through, q.View) {
		part, err := q.View.of(ctx, p)
		if err != nil {
			return Answer{}, err
		}
		p.seen.part.Free()
		p.seen.through, p.seen.part = q.View, part
	}
	p.seen.part.Theta = p.Theta
	return q.Question.answer(ctx, p.seen.part)
}

// Through returns the set as a view shows it. The caller frees it.
func (s *Set) Through(ctx context.Context, v View) (_ *Set, err error) {
	seen := *s
	if seen.sample = nil; s.Resident == nil {
		seen.view = v
	} else if seen.Resident, err = v.of(ctx, s.Resident); err != nil {
		return nil, err
	}
	if _, constant := v.(Constant); constant { // The labels, and so the census, are the same.
		seen.X = design.ConstantLayout(s.X.Rows)
	} else if err := seen.SetTheta(ctx, s.theta); err != nil {
		seen.Free()
		return nil, err
	}
	return &seen, nil
}

// Constant is the view of a null model, whose only column is the intercept's.
type Constant struct{ Unused bool } // Gob needs a field.

func (Constant) of(ctx context.Context, p *Part) (*Part, error) {
	be, err := backend.Open(backend.Go) // It needs no compilation, and one column is little work.
	if err != nil {
		return nil, err
	}
	rows := collapse(p.Rows)
	tallest := min(p.X.Memory.Room()/Lanes/objective.WorkspaceBytes(be, p.Outputs, 0), float64(len(rows.Y)))
	x, err := design.Constant(be, len(rows.Y), design.BlockRows(be, int(tallest), 1, 0, 1))
	if err != nil {
		return nil, err
	}
	return p.On(ctx, x, rows)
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
		if total > 0 || y == 0 { // Never no rows at all.
			merged.Y, merged.Weight = append(merged.Y, float64(y)), append(merged.Weight, total)
		}
	}
	return merged
}

// Augmented is the view of Firth's method: each row has half its leverage added to its events, and
// for a binomial also to its non-events.
type Augmented struct {
	Coef []float64
	Root linalg.Matrix // As for [Part.Leverage].
	Even float64       // Every row's leverage, if there are no coefficients yet.
}

func (v Augmented) of(ctx context.Context, p *Part) (_ *Part, err error) {
	var leverage []float64
	if v.Coef != nil {
		if leverage, err = p.Leverage(ctx, v.Coef, v.Root); err != nil {
			return nil, err
		}
	}
	y, weight, h := make([]float64, len(p.Y)), make([]float64, len(p.Y)), v.Even
	for i, w := range p.Weight {
		if leverage != nil {
			h = leverage[i]
		}
		if weight[i] = w; w > 0 {
			if p.Family.Binary {
				weight[i] += h
			}
			y[i] = (w*p.Y[i] + h/2) / weight[i]
		}
	}
	return p.On(ctx, p.X, objective.Rows{Y: y, Weight: weight, Offset: p.Offset})
}
