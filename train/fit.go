package train

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/glmx/glmx/internal/infer"
	"github.com/glmx/glmx/internal/optimum"
	"github.com/glmx/glmx/internal/solve"
	"github.com/glmx/glmx/internal/words"
	"github.com/glmx/glmx/model"
	"github.com/glmx/glmx/score"
	"github.com/glmx/glmx/table"
)

// A Result is a fitted model and what was asked for with it.
type Result struct {
	Model     *model.Model   // Its Summary holds the statistics.
	Holdout   *score.Metrics // With [Config.Holdout].
	Residuals *Residuals     // With [Config.Residuals].
	Advice    string         // How to make a job like this faster, if it could be much faster.
}

// Residuals describe every row of the source, as R's residuals, hatvalues and cooks.distance do.
// A row that was not fitted has NaN.
type Residuals struct{ Deviance, Pearson, Leverage, Cook []float64 }

// Fit finds the coefficients that minimize the mean loss of config.Family over the source, plus
// any penalty. They are on the scale of the source's columns, and the result keeps no rows.
//
// It returns a model only when an optimality test has passed. If there is no finite optimum, the
// error is a [*SeparationError]. Any number of fits may run at once, and they share compiled graphs.
func Fit(ctx context.Context, source table.Source, config Config) (result *Result, err error) {
	j := &job{Config: config, penalised: config.penalised(), passes: 7}
	if f := config.Family.Spec(); f.Multiclass || f.HasTheta || j.L1Ratio > 0 || j.Firth || j.Profile || j.TestTerms || j.Solver == "lbfgs" || j.Solver == "gd" {
		j.passes = 30
	}
	err = j.run(ctx, source, func(ctx context.Context) (err error) {
		result, err = j.fit(ctx)
		return err
	})
	if err != nil {
		return nil, err
	}
	return result, nil
}

func (j *job) fit(ctx context.Context) (*Result, error) {
	if j.C > 0 {
		j.Lambda = 1 / (j.C * j.whole.Total)
	}
	options := j.options()
	options.Trace = func(iteration int, objective float64) {
		j.report(Progress{Stage: "fitting", Done: iteration, Objective: objective})
	}
	if j.penalised {
		return j.fitPenalised(ctx, options)
	}
	problem, err := j.withoutAliased(ctx, j.whole)
	if err == nil {
		err = infer.CheckRoom(ctx, problem, j.Vcov, j.data.Clusters)
	}
	if err != nil {
		return nil, err
	}
	solution, err := j.withTheta(ctx, problem, func(start []float64) (solve.Result, error) {
		if j.Firth {
			return problem.Firth(ctx, options)
		}
		return j.minimize(ctx, problem, start, options)
	})
	if err != nil {
		return nil, err
	}
	return j.conclude(ctx, problem, solution, 0)
}

func (j *job) minimize(ctx context.Context, p *optimum.Problem, start []float64, options solve.Options) (solve.Result, error) {
	if j.Solver == sgd {
		return j.trainByMinibatch(ctx, p)
	} else if start == nil {
		return p.Find(ctx, options)
	}
	return p.From(ctx, start, options)
}

// withTheta calls refit once, or as often as it takes to estimate the family's shape.
func (j *job) withTheta(ctx context.Context, p *optimum.Problem, refit func(start []float64) (solve.Result, error)) (solve.Result, error) {
	if j.estimatesTheta() {
		return p.WithTheta(ctx, refit)
	}
	return refit(nil)
}

func (j *job) estimatesTheta() bool { return j.family.HasTheta && j.family.Theta == 0 }

// withoutAliased holds at zero the columns that earlier ones determine, and notes them.
func (j *job) withoutAliased(ctx context.Context, p *optimum.Problem) (*optimum.Problem, error) {
	aliased, err := p.Aliased(ctx)
	if len(aliased) == 0 {
		return p, err
	}
	all, names := j.data.ColumnNames(), make([]string, len(aliased))
	for a, column := range aliased {
		names[a] = all[column]
	}
	note := fmt.Sprintf("no estimate for %s: constant, or determined by earlier columns", words.List(names, 20))
	j.mu.Lock()
	defer j.mu.Unlock()
	if !slices.Contains(j.data.Notes, note) {
		j.data.Notes = append(j.data.Notes, note)
	}
	return p.WithoutColumns(aliased), nil
}

// conclude turns an optimum into a result. Penalty is the penalty's share of its objective.
func (j *job) conclude(ctx context.Context, p *optimum.Problem, solution solve.Result, penalty float64) (*Result, error) {
	fit := &infer.Fit{
		Problem: p, Data: j.data, At: solution.Evaluated,
		Deviance: 2 * p.Total * (solution.Objective - penalty),
	}
	if !j.family.Custom {
		fit.Deviance = max(fit.Deviance, 0) // Rounding can take an exact fit below.
	}
	coef := j.unshifted(solution.Coef)
	result := &Result{Model: withCoef(j.data.Model, p.Outputs, coef), Advice: j.data.Advice}
	if j.family.HasTheta {
		result.Model.Theta = p.Theta()
	}
	if err := j.summarize(ctx, result.Model, fit, coef, solution); err != nil {
		return nil, err
	}
	if err := cmp.Or(j.recordRecipe(result.Model), result.Model.Prepare()); err != nil {
		return nil, err
	}
	if j.Residuals {
		diagnostics, err := fit.Diagnose(ctx)
		if err != nil {
			return nil, err
		}
		result.Residuals = (*Residuals)(diagnostics)
	}
	if j.data.Held != nil {
		eta, err := p.Resident.Eta(ctx, solution.Coef)
		if err != nil {
			return nil, err
		}
		scored := score.Scored{Model: result.Model, Family: j.Family, Eta: eta, Y: p.Resident.Y, Weight: j.data.Held}
		if result.Holdout, err = scored.Metrics(ctx, 0.5); err != nil {
			return nil, err
		}
	}
	result.Model.Summary.Passes, result.Model.Summary.Seconds = int(j.whole.Meter.Passes.Load()), j.seconds()
	return result, nil
}
