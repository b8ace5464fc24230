package infer_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/glmx/glmx/internal/infer"
	"github.com/glmx/glmx/model"
)

func TestCovariancesMatchTheDenseFormulas(t *testing.T) {
	d := newData(4)
	for _, f := range textbooks {
		r := d.irls(f, nil)
		for _, s := range []model.Summary{
			{Vcov: infer.Model}, {Vcov: infer.HC0}, {Vcov: infer.HC1}, {Vcov: infer.HC3},
			{Vcov: infer.Cluster, Clusters: ways[:1]}, {Vcov: infer.Cluster, Clusters: ways[:2]}, {Vcov: infer.Cluster, Clusters: ways},
		} {
			t.Run(fmt.Sprint(f.Name(), " ", s.Vcov, " ", len(s.Clusters)), func(t *testing.T) {
				_, m := d.summarize(t, f.Family, s)
				want, null := d.covariance(r, s), distuv.StudentsT{Sigma: 1, Nu: rows - 4}
				requireClose(t, "the covariance", slices.Concat(m.Covariance()...), want.RawMatrix().Data, 1e-6)
				survival, quantile := null.Survival, null.Quantile(0.975)
				if s.Clusters != nil {
					null.Nu = float64(s.Clusters[len(s.Clusters)-1].Count - 1)
					survival, quantile = null.Survival, null.Quantile(0.975)
				} else if !f.dispersed {
					survival, quantile = distuv.UnitNormal.Survival, 1.959963984540054
				}
				for j, c := range m.Summary.Coefficients {
					estimate, se := r.coef[j], math.Sqrt(want.At(j, j))
					if want.At(j, j) < 0 {
						if c.StdError != nil || !strings.Contains(fmt.Sprint(m.Summary.Notes), c.Name) {
							t.Errorf("%s has a variance below zero, but an error, or no note in %q", c.Name, m.Summary.Notes)
						}
						continue
					}
					requireClose(t, c.Name,
						[]float64{*c.Estimate, *c.StdError, *c.Statistic, *c.PValue, *c.ConfLow, *c.ConfHigh},
						[]float64{estimate, se, estimate / se, 2 * survival(math.Abs(estimate/se)), estimate - quantile*se, estimate + quantile*se}, 1e-5)
				}
			})
		}
	}
}

func TestFitStatisticsMatchTheirDefinitions(t *testing.T) {
	d := newData(4)
	for _, f := range textbooks {
		r, total, logLikelihood, parameters := d.irls(f, nil), 0.0, 0.0, 5.0
		for _, w := range d.weight {
			total += w
		}
		for i, w := range d.weight {
			switch mu, shape := r.mu[i], total/r.deviance; f.Name() {
			case "gaussian":
				logLikelihood += distuv.Normal{Mu: mu, Sigma: math.Sqrt(r.deviance / rows / w)}.LogProb(d.y[i])
			case "gamma":
				logLikelihood += w * distuv.Gamma{Alpha: shape, Beta: shape / mu}.LogProb(d.y[i])
			default:
				logLikelihood, parameters = logLikelihood+w*distuv.Poisson{Lambda: mu}.LogProb(d.y[i]), 4
			}
		}
		_, m := d.summarize(t, f.Family, model.Summary{Vcov: infer.None})
		s := m.Summary
		requireClose(t, f.Name(),
			[]float64{s.Deviance, *s.NullDeviance, *s.Dispersion, *s.DFResidual, s.DFNull, *s.LogLikelihood, *s.AIC, *s.BIC},
			[]float64{
				r.deviance, newData(1).irls(f, nil).deviance, r.dispersion, rows - 4, rows - 1,
				logLikelihood, 2*parameters - 2*logLikelihood, math.Log(rows)*parameters - 2*logLikelihood,
			}, 1e-7)
	}
}

func TestDiagnosticsMatchTheirDefinitions(t *testing.T) {
	d := newData(4)
	for _, f := range textbooks {
		fit, _ := d.summarize(t, f.Family, model.Summary{Vcov: infer.Model})
		got, r := must(fit.Diagnose(t.Context())), d.irls(f, nil)
		for i, h := range r.leverage {
			deviance := math.Copysign(math.Sqrt(d.weight[i]*f.deviance(d.y[i], r.mu[i])), r.residuals[i])
			requireClose(t, fmt.Sprint(f.Name(), " row ", i),
				[]float64{got.Deviance[i], got.Pearson[i], got.Leverage[i], got.Cook[i]},
				[]float64{deviance, r.residuals[i], h, r.residuals[i] * r.residuals[i] * h / ((1 - h) * (1 - h) * r.dispersion * 4)}, 1e-5)
		}
	}
}

func TestAtAProfileLimitTheDevianceHasRisenByTheQuantile(t *testing.T) {
	d := newData(3)
	for _, f := range textbooks {
		_, m := d.summarize(t, f.Family, model.Summary{Vcov: infer.Model, Profiled: true})
		best := d.irls(f, nil)
		for j, c := range m.Summary.Coefficients {
			for sign, limit := range map[float64]float64{-1: *c.ConfLow, 1: *c.ConfHigh} {
				rise := (d.irls(f, map[int]float64{j: limit}).deviance - best.deviance) / best.dispersion
				requireClose(t, f.Name()+" "+c.Name, []float64{math.Copysign(rise, limit-*c.Estimate)}, []float64{sign * 3.841458820694124}, 1e-5)
			}
		}
	}
}

func TestHC3IsRefusedForARowWithAllTheLeverage(t *testing.T) {
	d := newData(3)
	d.x.SetCol(2, append([]float64{1}, make([]float64, rows-1)...))
	fit, m := d.summarize(t, gaussian.Family, model.Summary{Vcov: infer.HC1})
	m.Summary.Vcov = infer.HC3
	if err := fit.Summarize(t.Context(), m, fit.Solution.Coef, nil); err == nil || !strings.Contains(err.Error(), "leverage 1") {
		t.Errorf("error %v", err)
	}
}
