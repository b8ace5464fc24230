package infer

import (
	"context"
	"math"

	"github.com/glmx/glmx/internal/load"
	"github.com/glmx/glmx/internal/objective"
	"github.com/glmx/glmx/internal/optimum"
	"github.com/glmx/glmx/internal/tally"
)

// A Fit is a problem at its optimum.
type Fit struct {
	*optimum.Problem
	Data *load.Data
	At   []float64 // The coefficients, as stored.

	Deviance   float64
	Dispersion float64
}

// DFResidual is the residual degrees of freedom.
func (f *Fit) DFResidual() float64 { return f.Observations - float64(len(f.Free)) }

// ExpectStatistics says that the likelihood, and perhaps the dispersion, will soon be wanted.
func (f *Fit) ExpectStatistics(dispersion bool) {
	if q, _ := f.likelihood(); q != nil {
		f.Expect(*q)
	}
	if dispersion && f.Family.Dispersion {
		f.Expect(tally.Pearson{Coef: f.At})
	}
}

// EstimateDispersion sets the dispersion: 1, or Pearson's statistic over its degrees of freedom.
func (f *Fit) EstimateDispersion(ctx context.Context) error {
	if f.Dispersion = 1; !f.Family.Dispersion {
		return nil
	}
	sums, err := f.Pearson(ctx, tally.Pearson{Coef: f.At})
	if f.Family.Custom { // Its curvature may be zero or negative in a row, so only the sums compare.
		sums.Statistic = sums.Squares / sums.Curvature * f.Total
	}
	if f.Dispersion = math.NaN(); f.DFResidual() > 0 {
		f.Dispersion = sums.Statistic / f.DFResidual()
	}
	return err
}

// LogLikelihood follows R's conventions. It is NaN for a family that has none.
func (f *Fit) LogLikelihood(ctx context.Context) (float64, error) {
	q, known := f.likelihood()
	if q == nil {
		return known, nil
	}
	sum, err := f.Likelihood(ctx, *q)
	return sum + known, err
}

// likelihood splits the log-likelihood into what the rows must be asked, if anything, and the rest.
func (f *Fit) likelihood() (*tally.Likelihood, float64) {
	r, dispersion := f.Data.Model.Response, 1.0
	switch {
	case f.Family.LogDensity == nil:
		return nil, math.NaN()
	case f.Family.Multiclass || f.Family.Binary && r.Value == nil && r.Weights == "" && r.ClassWeights == nil:
		return nil, -f.Deviance / 2
	case f.Family.Binary:
		return &tally.Likelihood{Coef: f.At}, 0
	case f.Family.Precision:
		dispersion = f.Deviance / f.Observations
	case f.Family.Dispersion:
		dispersion = f.Deviance / f.Total
	}
	return &tally.Likelihood{Dispersion: dispersion}, -f.Deviance / (2 * dispersion)
}

// Diagnostics are those of R's residuals, hatvalues and cooks.distance. A row that was not fitted has NaN.
type Diagnostics struct{ Deviance, Pearson, Leverage, Cook []float64 }

// Diagnose describes each row, or one copy of it if it has a frequency. The rows must be in memory.
func (f *Fit) Diagnose(ctx context.Context) (*Diagnostics, error) {
	rows := f.Resident
	slopes, curvatures, err := rows.SlopesAndCurvatures(ctx, f.At)
	if err != nil {
		return nil, err
	}
	losses, err := rows.ByRow(ctx, f.At, objective.Loss, 0)
	if err != nil {
		return nil, err
	}
	eta, err := rows.Eta(ctx, f.At)
	if err != nil {
		return nil, err
	}
	d := &Diagnostics{Deviance: losses[0], Pearson: slopes, Cook: curvatures}
	root, err := f.LeverageRoot(ctx, f.At)
	if err != nil {
		return nil, err
	}
	if d.Leverage, err = rows.Leverage(ctx, f.At, root); err != nil {
		return nil, err
	}
	for i, w := range rows.Weight {
		if w == 0 {
			d.Deviance[i], d.Pearson[i], d.Leverage[i], d.Cook[i] = math.NaN(), math.NaN(), math.NaN(), math.NaN()
			continue
		}
		times, sign := rows.Frequency(i), rows.Y[i]-f.Family.Link.Mean(eta[0][i])
		pearson, leverage := 0.0, d.Leverage[i]/times
		if slopes[i] != 0 {
			pearson = math.Copysign(slopes[i]/math.Sqrt(curvatures[i]*times), sign)
		}
		d.Deviance[i] = math.Copysign(math.Sqrt(max(0, 2*losses[0][i]/times)), sign)
		d.Pearson[i], d.Leverage[i] = pearson, leverage
		d.Cook[i] = pearson * pearson * leverage / ((1 - leverage) * (1 - leverage) * f.Dispersion * float64(len(f.Free)))
	}
	return d, nil
}
