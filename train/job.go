package train

import (
	"context"
	"sync"
	"time"

	"github.com/glmx/glmx/internal/backend"
	"github.com/glmx/glmx/internal/infer"
	"github.com/glmx/glmx/internal/load"
	"github.com/glmx/glmx/internal/optimum"
	"github.com/glmx/glmx/internal/parallel"
	"github.com/glmx/glmx/internal/setting"
	"github.com/glmx/glmx/internal/solve"
	"github.com/glmx/glmx/model"
	"github.com/glmx/glmx/model/family"
	"github.com/glmx/glmx/table"
)

// A job is a table that is loaded on a backend, for one call of Fit, FitPath or CrossValidate.
type job struct {
	Config
	family         family.Spec
	penalised      bool
	crossValidates bool
	folds          string  // The column that gives them.
	passes         float64 // About how many it will take.

	mu         sync.Mutex // Folds share Progress.
	started    time.Time
	data       *load.Data
	whole      *optimum.Problem
	dependence []float64 // The stored form of the model's.
	excess     float64   // Over the optimum, where sgd stopped.
}

// run loads the source, calls work, and releases the rows. No panic gets past it.
func (j *job) run(ctx context.Context, source table.Source, work func(context.Context) error) error {
	if source == nil {
		return errNoSource
	}
	if err := j.complete(j.penalised); err != nil {
		return err
	}
	j.started, j.family = time.Now(), j.Family.Spec()
	err := parallel.Guard(func() (err error) {
		if j.data, err = load.Read(ctx, source, j.spec()); err != nil {
			return err
		}
		defer j.data.Free()
		return j.data.Use(ctx, func() error {
			j.whole = optimum.NewProblem(j.data.Rows, j.penalised)
			j.whole.Exact = j.Solver == string(solve.Newton)
			return work(ctx)
		})
	})
	return j.explain(err)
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
	return load.Spec{
		Family: j.family, Formula: j.Formula, Target: j.Target, Features: j.Features, Categorical: j.Categorical,
		References: j.Reference, NoIntercept: j.NoIntercept, Classes: j.Classes, Positive: j.Positive,
		Weights: j.Weights, Freq: j.Freq, Trials: j.Trials, Offset: j.Offset, Exposure: j.Exposure,
		ClassWeights: j.ClassWeights, Balanced: j.Balanced, Clusters: j.Clusters, FoldColumn: j.folds,
		Holdout: j.Holdout, Seed: j.Seed, CheckLevels: !j.penalised && !j.Firth, DropSeparated: j.DropSeparated,
		Memory: j.Memory, InMemory: j.needsMemory(), Backend: j.Backend, Work: backend.Work{Passes: j.passes, Lasso: j.L1Ratio > 0},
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
	const cheapPass = 1 << 20 // Numbers: about a millisecond.
	return solve.Options{
		Method: solve.Method(j.Solver), Tol: j.Tol, MaxIter: j.MaxIter,
		Polish: j.Vcov != infer.None || j.Residuals || j.TestTerms || j.whole.X.Numbers()*float64(j.whole.Outputs) < cheapPass,
	}
}

func (j *job) seconds() model.Seconds {
	return model.Seconds{
		Read: j.data.ReadAt.Sub(j.started).Seconds(), Fit: time.Since(j.data.ReadAt).Seconds(),
		Compile: time.Duration(j.whole.Meter.Compiling.Load()).Seconds(),
	}
}

// unshifted returns coefficients in the data's own units. A penalised multinomial model has an
// intercept for every class, and only their differences matter, so they are made to sum to zero.
func (j *job) unshifted(stored []float64) []float64 {
	x, coef := j.whole.X, append([]float64(nil), stored...)
	x.Unshift(coef)
	if outputs := j.whole.Outputs; j.penalised && outputs > 1 && x.Intercept {
		mean := 0.0
		for k := range outputs {
			mean += coef[k*x.Columns] / float64(outputs)
		}
		for k := range outputs {
			coef[k*x.Columns] -= mean
		}
	}
	return coef
}

// withCoef returns a copy of the model that has the given coefficients, intercepts among them.
func withCoef(skeleton *model.Model, outputs int, coef []float64) *model.Model {
	m, columns := *skeleton, len(coef)/outputs
	m.Intercept, m.Coef = make([]float64, outputs), make([]float64, 0, len(coef))
	for k := range outputs {
		own := coef[k*columns:][:columns]
		if !m.NoIntercept {
			m.Intercept[k], own = own[0], own[1:]
		}
		m.Coef = append(m.Coef, own...)
	}
	return &m
}
