package train

import (
	"cmp"
	"context"
	"slices"

	"github.com/glmx/glmx/internal/cost"
	"github.com/glmx/glmx/internal/infer"
	"github.com/glmx/glmx/internal/optimum"
	"github.com/glmx/glmx/internal/path"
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
func Fit(ctx context.Context, source table.Source, config Config) (*Result, error) {
	j := &job{Config: config, penalised: config.penalised(), proximal: config.L1Ratio > 0 || config.bounded(), passes: cost.NewtonPasses}
	if len(config.Family.Likelihood().Predictors) != 1 || j.proximal || j.Firth || j.Profile || j.TestTerms || solve.Method(j.Solver).IsFirstOrder() {
		j.passes = cost.LongPasses
	}
	return run(ctx, j, source, func() (*Result, error) { return j.fit(ctx) })
}

func (j *job) fit(ctx context.Context) (*Result, error) {
	if j.C > 0 {
		j.Lambda = 1 / (j.C * j.whole.Total)
	}
	options := j.options()
	options.Trace = func(iteration int, objective float64) {
		j.report(Progress{Stage: "fitting", Done: iteration, Objective: objective})
	}
	solver := j.solvePlain
	if j.penalised {
		solver = j.solvePenalised
	} else if j.bounded() {
		solver = j.solveBounded
	}
	problem, solution, err := solver(ctx, options)
	if err != nil {
		return nil, err
	}
	return j.conclude(ctx, problem, solution)
}

func (j *job) solvePlain(ctx context.Context, options solve.Options) (p *optimum.Problem, solution solve.Result, err error) {
	aliased, err := j.whole.Aliased(ctx)
	if err != nil {
		return nil, solution, err
	}
	p = j.whole.WithoutColumns(aliased.Columns)
	if err := cmp.Or(j.recordAliased(ctx, aliased), j.checkCounts(p), infer.CheckRoom(p, j.Vcov, len(j.Clusters))); err != nil {
		return nil, solution, err
	}
	solution, err = j.minimize(ctx, p, options)
	return p, solution, err
}

func (j *job) penalise(ctx context.Context) (*path.Problem, error) {
	held := j.whole.Size() - len(j.whole.Free) // A reference class's.
	shape, err := path.Named{Factors: j.PenaltyFactors, Lower: j.Lower, Upper: j.Upper, Grouped: j.GroupLasso}.Of(j.model, j.whole.Params, held)
	if err != nil {
		return nil, err
	}
	if !j.penalised {
		clear(shape.Factors)
	}
	j.penalty, err = path.New(ctx, j.whole, path.Spec{
		Shape: shape, L1Ratio: j.L1Ratio, Standardize: j.Standardize && j.penalised, Options: j.options(),
		Progress: func(stage string, done, total int, objective float64) {
			j.report(Progress{stage, done, total, objective})
		},
	})
	return j.penalty, err
}

func (j *job) solvePenalised(ctx context.Context, options solve.Options) (_ *optimum.Problem, solution solve.Result, err error) {
	p, err := j.penalise(ctx)
	switch {
	case err != nil:
	case j.proximal:
		err = p.Start(ctx)
	case j.PenaltyFactors != nil:
		_, err = p.FitExempt(ctx)
	}
	if err != nil {
		return nil, solution, err
	} else if err := j.recordAliased(ctx, p.Aliased); err != nil {
		return nil, solution, err
	}
	if j.proximal {
		solution, err = p.MoveTo(ctx, j.Lambda, options)
	} else {
		solution, err = j.minimize(ctx, p.Ridge(j.Lambda), options)
	}
	return p.Problem, solution, err
}

// checkCounts refuses too few observations or clusters for any inference.
func (j *job) checkCounts(p *optimum.Problem) error {
	for _, cluster := range j.data.Clusters {
		if cluster.Count < 2 {
			return setting.Errorf("column %s has one value, and clustered errors need at least two clusters; check {Config.Clusters|--cluster}", words.Quote(cluster.Name))
		}
	}
	coefficients := len(p.Free) - len(p.Params.Predictors) + p.Params.Outputs
	if j.Freq != "" && p.Observations < float64(coefficients)*(1-1e-12) {
		return setting.Errorf("the frequencies in column %s total %.6g, which is fewer rows than the %s; {Config.Freq} counts identical rows, so for shares use {Config.Weights}",
			words.Quote(j.Freq), p.Observations, words.Count(coefficients, "coefficient"))
	}
	return nil
}

func (j *job) minimize(ctx context.Context, p *optimum.Problem, options solve.Options) (solve.Result, error) {
	switch {
	case j.Solver == sgd:
		return j.trainByMinibatch(ctx, p)
	case j.Firth:
		return p.Firth(ctx, options)
	}
	return p.Find(ctx, options)
}

// conclude turns an optimum into a result.
func (j *job) conclude(ctx context.Context, p *optimum.Problem, solution solve.Result) (_ *Result, err error) {
	if err := j.markIndicators(ctx); err != nil {
		return nil, err
	}
	fit := &infer.Fit{Problem: p, Solution: solution, Penalised: j.penalised, Held: j.held}
	if p.Likelihood.Given != nil {
		if fit.Problem, fit.Solution, err = p.Given(ctx, solution); err != nil {
			return nil, err
		}
		defer fit.Set.Free()
		fit.Nuisance = len(p.Free) - len(fit.Free)
	}
	coef := j.unshift(fit.Set, slices.Clone(fit.Solution.Coef))
	m := withCoef(j.model, fit.Params, coef)
	m.Summary = &model.Summary{
		Family: m.Family, Link: string(m.Link), Backend: j.data.Backend, Target: m.Response.Label, Classes: m.Classes,
		Rows: j.data.Count, Vcov: j.Vcov, Clusters: j.data.Clusters, Level: j.Level, Profiled: j.Profile, Firth: j.Firth,
		Lambda: j.Lambda, L1Ratio: j.L1Ratio, GroupLasso: j.GroupLasso, Excess: j.excess, Notes: j.notes,
	}
	if m.Theta = fit.Likelihood.Theta; m.Theta > 0 {
		m.Summary.Theta = &m.Theta
	}
	var tested func(term int) bool
	if j.TestTerms {
		tested = func(term int) bool { return m.Sparse || j.data.Formula.Droppable(term) }
	}
	if err := fit.Summarize(ctx, m, coef, tested); err != nil {
		return nil, err
	}
	if err := cmp.Or(j.recordRecipe(m), m.Prepare()); err != nil {
		return nil, err
	}
	result := &Result{Model: m, Advice: j.data.Advice}
	if j.Residuals {
		diagnostics, err := fit.Diagnose(ctx)
		if err != nil {
			return nil, err
		}
		result.Residuals = (*Residuals)(diagnostics)
	}
	if j.data.Held != nil {
		if result.Holdout, err = j.scoreHoldout(ctx, m, fit); err != nil {
			return nil, err
		}
	}
	m.Summary.Passes, m.Summary.Seconds = int(p.Meter.Passes.Load()), j.seconds()
	return result, nil
}
