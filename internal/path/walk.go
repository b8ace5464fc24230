package path

import (
	"cmp"
	"context"
	"slices"

	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/internal/solve"
)

// A Visitor is given the solution at lambdas[i] and its mean deviance on held-out rows, if there
// are any, and says whether to go on. If screening proves to have missed a column, it is called
// again for the same i.
type Visitor func(i int, solution solve.Result, heldOut float64) (more bool, err error)

// A walker solves a problem from the strongest penalty to the weakest.
type walker struct {
	problem *Problem
	lambdas []float64
	order   []int
	done    int // Of order.
	stage   string
	visit   Visitor
}

// Walk solves at each strength, once the problem has started.
func (p *Problem) Walk(ctx context.Context, lambdas []float64, stage string, visit Visitor) error {
	w := &walker{problem: p, lambdas: lambdas, order: linalg.Indices(len(lambdas)), stage: stage, visit: visit}
	slices.SortStableFunc(w.order, func(a, b int) int { return cmp.Compare(lambdas[b], lambdas[a]) })
	p.ExactUpTo = float64(len(lambdas)) / 4
	if err := w.screen(ctx); err != nil {
		return err
	}
	for ; w.done < len(w.order); w.done++ {
		solution, err := p.MoveTo(ctx, lambdas[w.order[w.done]], p.Spec.Options)
		if err != nil {
			return err
		}
		if more, err := w.announce(ctx, w.done, solution, p); !more || err != nil {
			return err
		}
	}
	return nil
}

func (w *walker) announce(ctx context.Context, turn int, solution solve.Result, p *Problem) (bool, error) {
	w.problem.Spec.Progress(w.stage, turn+1, len(w.order), solution.Objective)
	if !p.isFold {
		return w.visit(w.order[turn], solution, 0)
	}
	deviance, err := p.HeldOut(ctx, solution.Evaluated)
	if err != nil {
		return false, err
	}
	return w.visit(w.order[turn], solution, deviance)
}
