package path

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/glmx/glmx/internal/cost"
	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/internal/solve"
)

// A Visitor is given the solution at the i-th strength and its mean deviance on held-out rows, if there are any, and says whether to
// go on. The coefficients last until it returns.
type Visitor func(i int, solution solve.Result, heldOut float64) (more bool, err error)

// A stop is a strength, and how exactly to solve there.
type stop struct {
	lambda  float64
	options solve.Options
	isEven  bool // As in [solve.Lasso].
}

// Walk solves at each strength, from the strongest to the weakest, once the problem has started.
func (p *Problem) Walk(ctx context.Context, lambdas []float64, stage string, visit Visitor) error {
	order, stops := linalg.Indices(len(lambdas)), make([]stop, len(lambdas))
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(lambdas[b], lambdas[a]) })
	for turn, i := range order {
		stops[turn] = stop{lambda: lambdas[i], options: p.Spec.Options}
		if turn > 1 {
			last := stops[turn-1].lambda
			stops[turn].isEven = math.Abs(lambdas[i]/last*stops[turn-2].lambda/last-1) < 1e-3
		}
	}
	p.ExactUpTo = float64(len(lambdas)) / 4
	return p.follow(ctx, stops, func(turn int, solution solve.Result, heldOut float64) (bool, error) {
		p.Spec.Progress(stage, turn+1, len(order), solution.Objective)
		return visit(order[turn], solution, heldOut)
	})
}

// MoveTo follows the path down to lambda. If the search gets stuck, the result has its last point.
func (p *Problem) MoveTo(ctx context.Context, lambda float64, options solve.Options) (result solve.Result, err error) {
	err = p.follow(ctx, []stop{{lambda: lambda, options: options}}, func(_ int, solution solve.Result, _ float64) (bool, error) {
		result = solution
		result.Coef, result.Evaluated = slices.Clone(result.Coef), slices.Clone(result.Evaluated)
		return true, nil
	})
	if solve.Stuck(err) {
		result.Coef, _, _ = p.lasso.Point()
		if p.screen != nil {
			result = p.screen.whole(result)
		}
	}
	return result, err
}

// Refit goes back to a point of the path, and solves there again.
func (p *Problem) Refit(ctx context.Context, lambda float64, start []float64, options solve.Options) (solve.Result, error) {
	if _, err := p.startAt(ctx, start); err != nil {
		return solve.Result{}, err
	}
	p.lambda = lambda
	return p.MoveTo(ctx, lambda, options)
}

// follow solves at each stop. In a wide model it goes by easy stages.
func (p *Problem) follow(ctx context.Context, wanted []stop, visit Visitor) error {
	const stage = 0.6
	var stops []stop
	turns := map[int]int{}
	for turn, last := 0, p.lambda; turn < len(wanted); {
		if next := wanted[turn]; p.net.L1Ratio > 0 && p.Cost.IsWide(p.Size()) && last*stage > next.lambda && next.lambda > 0 {
			stops = append(stops, stop{lambda: last * stage, options: solve.Options{Tol: 5e-4, Rough: true}})
		} else {
			turns[len(stops)], stops, turn = turn, append(stops, next), turn+1
		}
		last = min(last, stops[len(stops)-1].lambda)
	}
	p.lasso.Life = cost.HessianLife(len(wanted), wanted[0].lambda/wanted[len(wanted)-1].lambda)
	walk := p.followWhole
	if p.screen != nil {
		walk = p.screen.follow
	}
	return walk(ctx, stops, func(i int, solution solve.Result, heldOut float64) (bool, error) {
		if turn, isWanted := turns[i]; isWanted {
			return visit(turn, solution, heldOut)
		}
		return true, nil
	})
}

// followWhole is for rows whose every pass gives the whole gradient.
func (p *Problem) followWhole(ctx context.Context, stops []stop, visit Visitor) error {
	for i, stop := range stops {
		p.lambda, p.lasso.IsEven = stop.lambda, stop.isEven
		solution, err := p.lasso.Minimize(ctx, p.net.At(stop.lambda), stop.options)
		heldOut := 0.0
		if err = p.CheckBoundary(ctx, solution, err); err == nil && p.isFold {
			heldOut, err = p.HeldOut(ctx, solution.Coef)
		}
		if err != nil {
			return err
		} else if more, err := visit(i, solution, heldOut); !more || err != nil {
			return err
		}
	}
	return nil
}
