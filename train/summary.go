package train

import (
	"context"
	"math"
	"slices"
	"strconv"

	"github.com/glmx/glmx/internal/infer"
	"github.com/glmx/glmx/internal/layout"
	"github.com/glmx/glmx/internal/optimum"
	"github.com/glmx/glmx/internal/solve"
	"github.com/glmx/glmx/internal/tally"
	"github.com/glmx/glmx/internal/words"
	"github.com/glmx/glmx/model"
)

// summarize fills in m.Summary and the covariance. Coef is in the data's units.
func (j *job) summarize(ctx context.Context, m *model.Model, fit *infer.Fit, coef []float64, solution solve.Result) (err error) {
	s := &model.Summary{
		Family: m.Family, Link: string(m.Link), Backend: j.data.Backend, Target: m.Response.Label, Classes: m.Classes,
		Rows: j.data.Count, Deviance: fit.Deviance, DFNull: fit.Observations, Vcov: j.Vcov, Statistic: "z", Level: j.Level,
		Profiled: j.Profile, Firth: j.Firth, Lambda: j.Lambda, L1Ratio: j.L1Ratio, Objective: solution.Objective,
		Iterations: solution.Iterations, Excess: j.excess, Notes: j.data.Notes, Clusters: j.data.Clusters,
	}
	m.Summary = s
	if j.family.Dispersion || s.Clusters != nil {
		s.Statistic = "t"
	}
	if j.family.HasTheta {
		s.Theta = &m.Theta
	}
	j.listCoefficients(s, fit, coef)
	if fit.ExpectStatistics(!j.penalised); j.Vcov != infer.None {
		fit.ExpectInformation(fit.At)
	}
	if j.sketches() {
		fit.Expect(tally.Sketch{})
	}
	if err := j.compareWithNull(ctx, s, fit); err != nil {
		return err
	}
	logLikelihood, err := fit.LogLikelihood(ctx)
	if s.LogLikelihood = infer.Number(logLikelihood); err != nil {
		return err
	}
	if j.penalised {
		if !j.family.Dispersion {
			s.Dispersion = infer.Number(1)
		}
		return nil
	}
	parameters := float64(len(fit.Free))
	if j.family.Dispersion || j.estimatesTheta() {
		parameters++
	}
	s.AIC = infer.Number(2*parameters - 2*logLikelihood)
	s.BIC = infer.Number(math.Log(fit.Observations)*parameters - 2*logLikelihood)
	if err := fit.EstimateDispersion(ctx); err != nil {
		return err
	}
	s.DFResidual, s.Dispersion = infer.Number(fit.DFResidual()), infer.Number(fit.Dispersion)
	if err := j.addSketch(ctx, m); err != nil {
		return err
	}
	if j.Vcov == infer.None || s.Dispersion == nil {
		return j.testTerms(ctx, s, fit, nil)
	}
	root, err := fit.CovarianceRoot(ctx, j.Vcov)
	if err != nil {
		return err
	}
	if err := j.testTerms(ctx, s, fit, &root); err != nil {
		return err
	}
	return j.addStandardErrors(ctx, m, fit, root)
}

// sketches says whether a trip through X to identify the rows is small beside the rest of the job.
func (j *job) sketches() bool {
	return !j.penalised && (j.Vcov != infer.None || j.whole.X.Numbers() < 1<<22)
}

func (j *job) addSketch(ctx context.Context, m *model.Model) (err error) {
	m.Sketch = &model.Sketch{Order: strconv.FormatUint(j.whole.Order, 16)}
	if j.sketches() {
		m.Sketch.Means, m.Sketch.Sizes, err = j.whole.Sketch(ctx)
	}
	return err
}

func (j *job) testTerms(ctx context.Context, s *model.Summary, fit *infer.Fit, root *infer.Root) error {
	if !j.TestTerms {
		return nil
	} else if !infer.IsRobust(j.Vcov) {
		root = nil
	}
	return fit.TestTerms(ctx, s, j.whole, root)
}

// firstListed is the first coefficient that a summary lists: a reference class has none.
func (j *job) firstListed() int {
	if j.whole.Outputs > 1 && !j.penalised {
		return j.whole.X.Columns
	}
	return 0
}

func (j *job) listCoefficients(s *model.Summary, fit *infer.Fit, coef []float64) {
	names, first := j.data.ColumnNames(), j.firstListed()
	s.Coefficients = make([]model.Coefficient, len(coef)-first)
	for i := range s.Coefficients {
		c, at := &s.Coefficients[i], first+i
		if c.Name = names[at%len(names)]; fit.Outputs > 1 {
			c.Class = s.Classes[at/len(names)]
		}
		if _, free := slices.BinarySearch(fit.Free, at); free || j.penalised {
			c.Estimate = &coef[at]
		}
	}
}

func (j *job) compareWithNull(ctx context.Context, s *model.Summary, fit *infer.Fit) error {
	if fit.X.Intercept {
		s.DFNull -= float64(max(1, fit.Outputs-1))
	}
	deviance, err := optimum.NullDeviance(ctx, fit.Set)
	s.NullDeviance, s.Fingerprint = infer.Number(deviance), strconv.FormatUint(fit.Fingerprint, 16)
	return err
}

func (j *job) addStandardErrors(ctx context.Context, m *model.Model, fit *infer.Fit, root infer.Root) (err error) {
	limits := make([][2]float64, len(fit.Free))
	for a := 0; j.Profile && a < len(limits); a++ {
		if limits[a], err = fit.Profile(ctx, root.Matrix, a, infer.Reference(0).Quantile(j.Level)); err != nil {
			return err
		}
	}
	fit.Unshift(root.Matrix)
	listed, first, reference := m.Summary.Coefficients, j.firstListed(), infer.ReferenceOf(m.Summary)
	quantile := reference.Quantile(j.Level)
	for a, at := range fit.Free {
		c := &listed[at-first]
		reference.Fill(c, root.StdError(root.Row(a)), quantile)
		if j.Profile {
			c.ConfLow, c.ConfHigh = infer.Number(*c.Estimate+limits[a][0]), infer.Number(*c.Estimate+limits[a][1])
		}
	}
	noteGaps(m.Summary)
	if len(listed) > model.MaxSavedCovariance {
		return nil
	}
	m.CovarianceRoot, m.Subtracted = make([][]float64, root.Cols), root.Subtracted
	for k := range m.CovarianceRoot {
		row, end := make([]float64, len(listed)), 0
		for a, at := range fit.Free {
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
		case c.Estimate == nil:
		case c.StdError == nil && len(s.Clusters) > 1:
			noError = append(noError, layout.Label(c))
		case s.Profiled && (c.ConfLow == nil || c.ConfHigh == nil):
			noLimit = append(noLimit, layout.Label(c))
		}
	}
	if noError != nil {
		s.Notes = append(s.Notes, "no standard error for "+words.List(noError, 20)+": clustering in several ways gave a variance below zero, as it can with few clusters")
	}
	if noLimit != nil {
		s.Notes = append(s.Notes, "a profile limit is missing for "+words.List(noLimit, 20)+": the deviance levels off, or a mean reaches the end of its range, before it")
	}
}
