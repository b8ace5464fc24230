package train

import (
	"context"
	"math"
	"slices"
	"strconv"

	"github.com/glmx/glmx/internal/infer"
	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/internal/optimum"
	"github.com/glmx/glmx/internal/solve"
	"github.com/glmx/glmx/model"
)

// summarize fills in m.Summary and the covariance. Coef is in the data's units.
func (j *job) summarize(ctx context.Context, m *model.Model, fit *infer.Fit, coef []float64, solution solve.Result) (err error) {
	s := &model.Summary{
		Family: m.Family, Link: string(m.Link), Backend: j.data.Backend, Target: m.Response.Label, Classes: m.Classes,
		Rows: j.data.Count, Deviance: fit.Deviance, DFNull: fit.Observations, Vcov: j.Vcov, Statistic: "z", Level: j.Level,
		Profiled: j.Profile, Firth: j.Firth, Lambda: j.Lambda, L1Ratio: j.L1Ratio, Objective: solution.Objective,
		Iterations: solution.Iterations, Excess: j.excess, Notes: j.data.Notes,
	}
	if m.Summary = s; j.family.Dispersion {
		s.Statistic = "t"
	}
	if j.family.HasTheta {
		s.Theta = &m.Theta
	}
	j.listCoefficients(s, fit, coef)
	if fit.ExpectStatistics(!j.penalised); j.Vcov != infer.None {
		fit.ExpectInformation(fit.At)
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
	if j.Vcov != infer.None && s.Dispersion != nil {
		if err := j.addStandardErrors(ctx, m, fit); err != nil {
			return err
		}
	}
	if j.TestTerms {
		s.Terms, err = fit.TestTerms(ctx, j.whole)
	}
	return err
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

func (j *job) addStandardErrors(ctx context.Context, m *model.Model, fit *infer.Fit) error {
	root, err := fit.CovarianceRoot(ctx, j.Vcov)
	if err != nil {
		return err
	}
	limits := make([][2]float64, len(fit.Free))
	for a := 0; j.Profile && a < len(limits); a++ {
		if limits[a], err = fit.Profile(ctx, root, a, infer.Reference(0).Quantile(j.Level)); err != nil {
			return err
		}
	}
	fit.Unshift(root)
	listed, first, quantile := m.Summary.Coefficients, j.firstListed(), fit.Reference().Quantile(j.Level)
	for a, at := range fit.Free {
		c := &listed[at-first]
		if fit.Reference().Fill(c, math.Sqrt(linalg.Dot(root.Row(a), root.Row(a))), quantile); j.Profile {
			c.ConfLow, c.ConfHigh = infer.Number(*c.Estimate+limits[a][0]), infer.Number(*c.Estimate+limits[a][1])
		}
	}
	if len(listed) > model.MaxSavedCovariance {
		return nil
	}
	m.CovarianceRoot = make([][]float64, root.Cols)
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
