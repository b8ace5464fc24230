package train

import (
	"context"
	"fmt"
	"math"

	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/internal/minibatch"
	"github.com/glmx/glmx/internal/optimum"
	"github.com/glmx/glmx/internal/setting"
	"github.com/glmx/glmx/internal/solve"
	"github.com/glmx/glmx/model/head"
)

// sgd is the one solver whose answer is not the optimum. It finds that too, to say how far off it is.
const sgd = "sgd"

func (j *job) trainByMinibatch(ctx context.Context, p *optimum.Problem) (solve.Result, error) {
	exact, err := p.Find(ctx, solve.Options{Tol: j.Tol / 100})
	if err != nil {
		return exact, err
	}
	starts, err := p.NullStarts(ctx)
	if err != nil {
		return exact, err
	}
	coef, epochs, err := minibatch.Train(ctx, p, j.data.Resident, head.Head{Family: j.Family}, starts[0], minibatch.Options{Epochs: j.MaxIter, Seed: j.Seed})
	if err != nil {
		return exact, err
	}
	value, err := p.Eval(ctx, make([]float64, len(coef)), coef)
	if err == nil && !linalg.IsFinite(value) {
		err = setting.Errorf("%w: sgd took some row's mean out of its range; use {Config.Solver auto}", ErrNotConverged)
	}
	j.excess = max(0, value-exact.Objective) / max(math.Abs(exact.Objective), math.SmallestNonzeroFloat64)
	j.notes = append(j.notes, fmt.Sprintf("sgd is not exact: after %d epochs its objective is %.8g, and the optimum is %.8g, "+
		"a relative excess of %.1e; the default solver gives the optimum", epochs, value, exact.Objective, j.excess))
	return solve.Result{Coef: coef, Evaluated: coef, Objective: value, Penalty: p.Penalty.Value(coef), Iterations: epochs}, err
}
