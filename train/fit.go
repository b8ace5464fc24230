package train

import (
	"cmp"
	"context"

	"github.com/glmx/glmx/internal/infer"
	"github.com/glmx/glmx/internal/optimum"
	"github.com/glmx/glmx/internal/setting"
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
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(j.checkCounts(problem), infer.CheckRoom(problem, j.Vcov, len(j.Clusters))); err != nil {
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

// checkCounts refuses too few observations or clusters for any inference.
func (j *job) checkCounts(p *optimum.Problem) error {
	for _, cluster := range j.data.Clusters {
		if cluster.Count < 2 {
			return setting.Errorf("column %s has one value, and clustered errors need at least two clusters; check {Config.Clusters|--cluster}", words.Quote(cluster.Name))
		}
	}
	if j.Freq != "" && p.Observations < float64(len(p.Free))*(1-1e-12) {
		return setting.Errorf("the frequencies in column %s total %.6g, which is fewer rows than the %s; {Config.Freq} counts identical rows, so for shares use {Config.Weights}",
			words.Quote(j.Freq), p.Observations, words.Count(len(p.Free), "coefficient"))
	}
	return nil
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

// conclude turns an optimum into a result. Penalty is the penalty's share of its objective.
func (j *job) conclude(ctx context.Context, p *optimum.Problem, solution solve.Result, penalty float64) (*Result, error) {
	if err := j.data.MarkIndicators(ctx); err != nil {
		return nil, err
	}
	deviance, err := p.Deviance(ctx, solution.Coef, solution.Objective-penalty)
	if err != nil {
		return nil, err
	}
	if !j.family.Custom || j.family.Saturated == nil {
		deviance = max(deviance, 0) // Rounding can take an exact fit below.
	}
	fit := &infer.Fit{Problem: p, Data: j.data, At: solution.Evaluated, Deviance: deviance}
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
		if result.Holdout, err = j.scoreHoldout(ctx, result.Model, solution.Coef); err != nil {
			return nil, err
		}
	}
	result.Model.Summary.Passes, result.Model.Summary.Seconds = int(j.whole.Meter.Passes.Load()), j.seconds()
	return result, nil
}
