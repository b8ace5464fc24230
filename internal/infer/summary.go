package infer

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/glmx/glmx/internal/optimum"
	"github.com/glmx/glmx/internal/param"
	"github.com/glmx/glmx/internal/tally"
	"github.com/glmx/glmx/internal/words"
	"github.com/glmx/glmx/model"
)

// Summarize completes a model's summary, which has the settings of the fit, and adds its covariance. Coef is in the data's units.
// Tested, if not nil, says which terms to test.
func (f *Fit) Summarize(ctx context.Context, m *model.Model, coef []float64, tested func(term int) bool) (err error) {
	s := m.Summary
	f.summary, s.Objective, s.Iterations, s.Statistic = s, f.Solution.Objective, f.Solution.Iterations, "z"
	if f.deviance, err = f.Deviance(ctx, f.Solution.Coef, f.Solution.Objective-f.Solution.Penalty); err != nil {
		return err
	}
	if f.Likelihood.LinearInY || f.Likelihood.Saturated == nil { // Rounding can take an exact fit below the least loss.
		f.deviance = max(f.deviance, 0)
	}
	parameters := float64(len(f.Free) + f.Nuisance)
	if f.Likelihood.Dispersion {
		s.Statistic, parameters = "t", parameters+1
		f.Expect(tally.Pearson{Coef: f.at()})
	} else if s.Clusters != nil {
		s.Statistic = "t"
	}
	f.listCoefficients(m, coef)
	logLikelihood := f.logLikelihood()
	if s.Vcov != None {
		f.ExpectInformation(f.at())
	}
	if f.sketches() {
		f.Expect(tally.Sketch{})
	}
	if err := f.compareWithNull(ctx); err != nil {
		return err
	}
	value, err := logLikelihood(ctx)
	if err := cmp.Or(err, f.estimateDispersion(ctx)); err != nil {
		return err
	}
	if s.Deviance, s.LogLikelihood, s.Dispersion = f.deviance, Number(value), Number(f.dispersion); f.Penalised {
		return nil
	}
	s.AIC, s.BIC, s.DFResidual = Number(2*parameters-2*value), Number(math.Log(f.Observations)*parameters-2*value), Number(f.dfResidual())
	if m.Sketch = (&model.Sketch{Order: strconv.FormatUint(f.Order, 16)}); f.sketches() {
		if m.Sketch.Means, m.Sketch.Sizes, err = f.Sketch(ctx); err != nil {
			return err
		}
	}
	if s.Vcov == None || s.Dispersion == nil {
		return f.testTerms(ctx, m.Terms, tested, nil)
	}
	root, err := f.covarianceRoot(ctx, s.Vcov)
	if err != nil {
		return err
	}
	if err := f.testTerms(ctx, m.Terms, tested, &root); err != nil {
		return err
	}
	return f.addStandardErrors(ctx, m, root)
}

// sketches says whether a pass to identify the rows is small beside the rest of the job.
func (f *Fit) sketches() bool { return !f.Penalised && (f.summary.Vcov != None || f.Cost.IsModest()) }

// firstListed is the first coefficient that a summary lists: a reference class has none.
func (f *Fit) firstListed() int {
	if f.Penalised {
		return 0
	}
	return f.Redundant()
}

// Names returns a function that names each coefficient of a model, and its class if there is a predictor for each.
func Names(m *model.Model, params param.Map) func(j int) (class, name string) {
	columns := m.ColumnNames()
	if !m.NoIntercept {
		columns = append([]string{model.InterceptName}, columns...)
	}
	return func(j int) (class, name string) {
		predictor, column := params.Locate(j)
		if column == param.NoColumn {
			return "", params.Predictors[predictor].Name
		} else if params.Outputs > 1 {
			class = params.Predictors[predictor].Name
		}
		return class, columns[column]
	}
}

func (f *Fit) listCoefficients(m *model.Model, coef []float64) {
	name, first := Names(m, f.Params), f.firstListed()
	m.Summary.Coefficients = make([]model.Coefficient, len(coef)-first)
	for j := first; j < len(coef); j++ {
		c := &m.Summary.Coefficients[j-first]
		_, c.Held = slices.BinarySearch(f.Held, j)
		if c.Class, c.Name = name(j); f.Penalised || f.IsFree(j) || c.Held {
			c.Estimate = &coef[j]
		}
	}
}

func (f *Fit) compareWithNull(ctx context.Context) error {
	s := f.summary
	s.DFNull = f.Observations
	for k := range f.Params.Outputs {
		if j := f.Params.First(k); j >= f.Redundant() && f.Params.IsIntercept(j) {
			s.DFNull--
		}
	}
	deviance, err := optimum.NullDeviance(ctx, f.Set)
	s.NullDeviance, s.Fingerprint = Number(deviance), strconv.FormatUint(f.Fingerprint, 16)
	return err
}

func (f *Fit) addStandardErrors(ctx context.Context, m *model.Model, root Root) (err error) {
	limits := make([][2]float64, len(f.Free))
	for a := 0; m.Summary.Profiled && a < len(limits); a++ {
		if limits[a], err = f.profile(ctx, root.Matrix, a, Reference(0).Quantile(m.Summary.Level)); err != nil {
			return err
		}
	}
	f.unshift(root.Matrix)
	listed, first, reference := m.Summary.Coefficients, f.firstListed(), ReferenceOf(m.Summary)
	quantile := reference.Quantile(m.Summary.Level)
	for a, at := range f.Free {
		c := &listed[at-first]
		reference.Fill(c, root.StdError(root.Row(a)), quantile)
		if m.Summary.Profiled {
			c.ConfLow, c.ConfHigh = Number(*c.Estimate+limits[a][0]), Number(*c.Estimate+limits[a][1])
		}
	}
	noteGaps(m.Summary)
	if len(listed) > model.MaxSavedCovariance {
		return nil
	}
	m.CovarianceRoot, m.Subtracted = make([][]float64, root.Cols), root.Subtracted
	for k := range m.CovarianceRoot {
		row, end := make([]float64, len(listed)), 0
		for a, at := range f.Free {
			if v := *root.At(a, k); v != 0 {
				row[at-first], end = v, at-first+1
			}
		}
		m.CovarianceRoot[k] = row[:end]
	}
	return nil
}

// noteGaps says why an estimate has no error, or no limit.
func noteGaps(s *model.Summary) {
	var noError, noLimit []string
	for _, c := range s.Coefficients {
		switch {
		case c.Estimate == nil || c.Held:
		case c.StdError == nil && len(s.Clusters) > 1:
			noError = append(noError, label(c))
		case s.Profiled && (c.ConfLow == nil || c.ConfHigh == nil):
			noLimit = append(noLimit, label(c))
		}
	}
	if noError != nil {
		s.Notes = append(s.Notes, "no standard error for "+words.List(noError, 20)+": clustering in several ways gave a variance below zero, as it can with few clusters")
	}
	if noLimit != nil {
		s.Notes = append(s.Notes, "a profile limit is missing for "+words.List(noLimit, 20)+": the deviance levels off, or a mean reaches the end of its range, before it")
	}
}

func label(c model.Coefficient) string { return strings.TrimPrefix(c.Class+":", ":") + c.Name }
