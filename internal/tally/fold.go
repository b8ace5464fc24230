package tally

import (
	"context"
	"slices"

	"github.com/glmx/glmx/internal/reduce"
)

// A Fold is the view without some rows, which it can then score. They are numbered among all.
type Fold struct{ Rows []int }

// heldOut are a fold's own rows, on the design of the others.
type heldOut struct {
	*Resident
	total, saturated float64
}

func (v Fold) of(ctx context.Context, p *Resident) (*Resident, error) {
	fitted, held := slices.Clone(p.Weight), make([]float64, len(p.Weight))
	for _, row := range v.Rows {
		if row -= p.First; row >= 0 && row < len(held) {
			fitted[row], held[row] = 0, fitted[row]
		}
	}
	training, err := p.relabelled(ctx, p.Y, fitted)
	if err != nil {
		return nil, err
	}
	own, err := p.relabelled(ctx, p.Y, held)
	var set *Set
	if err == nil {
		set, err = InMemory(ctx, own)
	}
	if err != nil {
		training.Free()
		return nil, err
	}
	training.heldOut = &heldOut{own, set.Total, set.saturated}
	return training, nil
}

type heldOutLoss struct{ Coef []float64 }

func (q heldOutLoss) Answer(ctx context.Context, p *Resident) (reduce.Answer, error) {
	loss, err := p.LossOn(ctx, p.heldOut.Objective, q.Coef)
	return reduce.Sums{Sum: []float64{loss - p.heldOut.saturated, p.heldOut.total}}, err
}

// HeldOut returns the mean deviance of the rows that a [Fold] left out. It takes their eta from the last pass.
func (s *Set) HeldOut(ctx context.Context, coef []float64) (float64, error) {
	a, err := s.ask(ctx, heldOutLoss{coef})
	if err != nil {
		return 0, err
	}
	return 2 * a.Sum[0] / a.Sum[1], nil
}
