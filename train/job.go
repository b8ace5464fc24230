package train

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/glmx/glmx/internal/cost"
	"github.com/glmx/glmx/internal/frame"
	"github.com/glmx/glmx/internal/infer"
	"github.com/glmx/glmx/internal/load"
	"github.com/glmx/glmx/internal/optimum"
	"github.com/glmx/glmx/internal/parallel"
	"github.com/glmx/glmx/internal/param"
	"github.com/glmx/glmx/internal/path"
	"github.com/glmx/glmx/internal/setting"
	"github.com/glmx/glmx/internal/solve"
	"github.com/glmx/glmx/internal/tally"
	"github.com/glmx/glmx/model"
	"github.com/glmx/glmx/table"
)

// A job is a table that is loaded on a backend, for one call of Fit, FitPath or CrossValidate.
type job struct {
	Config
	penalised      bool
	proximal       bool // It takes the lasso's solver: for an L1 part, for bounds, or along a path.
	crossValidates bool
	folds          string  // The column that gives them.
	passes         float64 // About how many it will take.

	mu         sync.Mutex // Folds share Progress.
	started    time.Time
	data       *load.Data
	whole      *optimum.Problem
	penalty    *path.Problem // On the same rows, if there is one.
	model      *model.Model  // The data's, with what the fit learns besides coefficients.
	notes      []string
	held       []int     // The coefficients that bounds hold, in a fit with no penalty.
	dependence []float64 // The stored form of the model's.
	excess     float64   // Over the optimum, where sgd stopped.
}

// run loads the source, calls work, and releases the rows. No panic gets past it.
func run[T any](ctx context.Context, j *job, source table.Source, work func() (*T, error)) (result *T, err error) {
	if source == nil {
		return nil, errors.New("the source is nil")
	} else if err := j.complete(j.penalised); err != nil {
		return nil, err
	}
	j.started = time.Now()
	err = parallel.Guard(func() (err error) {
		if j.data, err = load.Read(ctx, source, j.spec()); err != nil {
			return err
		}
		defer j.data.Free()
		return j.data.Use(ctx, func() (err error) {
			j.model, j.notes = new(*j.data.Model), slices.Clip(j.data.Notes)
			j.model.Inputs = slices.Clone(j.model.Inputs)
			j.whole = optimum.NewProblem(j.data.Rows, j.penalised)
			j.whole.Exact = j.Solver == string(solve.Newton)
			defer func() { j.penalty.Close() }()
			result, err = work()
			return err
		})
	})
	if err != nil {
		return nil, j.explain(err)
	}
	return result, nil
}

// needsMemory names the setting, if any, that cannot work on rows that stream.
func (j *job) needsMemory() setting.Phrase {
	switch {
	case j.crossValidates:
		return "cross-validation"
	case j.Holdout > 0:
		return "{Config.Holdout}"
	case j.Residuals:
		return "{Config.Residuals}"
	case j.Solver == sgd:
		return "{Config.Solver sgd}"
	}
	return ""
}

func (j *job) spec() load.Spec {
	roles := frame.Spec{
		Likelihood: j.Family.Likelihood(), Formula: j.Formula, Target: j.Target, Features: j.Features, Categorical: j.Categorical,
		References: j.Reference, NoIntercept: j.NoIntercept, Classes: j.Classes, Positive: j.Positive,
		Weights: j.Weights, Freq: j.Freq, Trials: j.Trials, Offset: j.Offset, Exposure: j.Exposure,
		ClassWeights: j.ClassWeights, Balanced: j.Balanced, Clusters: j.Clusters, FoldColumn: j.folds,
		Holdout: j.Holdout, Seed: j.Seed, CheckLevels: !j.penalised && !j.Firth && (!j.bounded() || j.DropSeparated), DropSeparated: j.DropSeparated,
	}
	return load.Spec{
		Spec: roles, Memory: j.Memory, InMemory: j.needsMemory(), Backend: j.Backend, Work: cost.Work{Passes: j.passes, Lasso: j.L1Ratio > 0, Proximal: j.proximal},
		Progress: func(rows, expected int) { j.report(Progress{Stage: "reading", Done: rows, Total: expected}) },
	}
}

func (j *job) report(p Progress) {
	if j.Progress != nil {
		j.mu.Lock()
		defer j.mu.Unlock()
		j.Progress(p)
	}
}

func (j *job) options() solve.Options {
	return solve.Options{
		Method: solve.Method(j.Solver), Tol: j.Tol, MaxIter: j.MaxIter,
		Polish: j.Vcov != infer.None || j.Residuals || j.TestTerms || j.whole.Cost.IsSmall() || j.whole.Likelihood.Given != nil,
	}
}

func (j *job) seconds() model.Seconds {
	return model.Seconds{
		Read: j.data.ReadAt.Sub(j.started).Seconds(), Fit: time.Since(j.data.ReadAt).Seconds(),
		Compile: time.Duration(j.whole.Meter.Compiling.Load()).Seconds(),
	}
}

// unshift puts coefficients in the data's own units, and returns them. Where only the differences of the intercepts matter,
// and none is the reference, they are made to sum to zero.
func (j *job) unshift(rows *tally.Set, coef []float64) []float64 {
	params := rows.Params
	if params.Unshift(coef); j.penalised && rows.Redundant() > 0 && rows.Intercept {
		mean := 0.0
		for k := range params.Outputs {
			mean += coef[params.First(k)] / float64(params.Outputs)
		}
		for k := range params.Outputs {
			coef[params.First(k)] -= mean
		}
	}
	return coef
}

// withCoef returns a copy of the model that has the given coefficients, intercepts among them.
func withCoef(skeleton *model.Model, params param.Map, coef []float64) *model.Model {
	m := *skeleton
	m.Intercept, m.Coef = make([]float64, params.Outputs), make([]float64, 0, len(coef))
	for k := range m.Intercept {
		own := params.Of(coef, k)
		if !m.NoIntercept {
			m.Intercept[k], own = own[0], own[1:]
		}
		m.Coef = append(m.Coef, own...)
	}
	return &m
}
