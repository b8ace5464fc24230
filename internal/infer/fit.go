package infer

import (
	"context"
	"math"

	"github.com/glmx/glmx/internal/optimum"
	"github.com/glmx/glmx/internal/solve"
	"github.com/glmx/glmx/internal/tally"
	"github.com/glmx/glmx/model"
)

// A Fit is a problem at its optimum.
type Fit struct {
	*optimum.Problem
	Solution  solve.Result
	Penalised bool
	Held      []int // The coefficients that bounds hold, ascending. They have estimates, and count as known.
	Nuisance  int   // Parameters that were estimated, and are now held.

	deviance, dispersion float64
	summary              *model.Summary
}

// at is where the statistics are taken: the point that passed the test, as stored.
func (f *Fit) at() []float64 { return f.Solution.Evaluated }

func (f *Fit) dfResidual() float64 { return f.Observations - float64(len(f.Free)) }

// estimateDispersion sets it: to 1, or to Pearson's statistic over its degrees of freedom.
func (f *Fit) estimateDispersion(ctx context.Context) error {
	if f.dispersion = 1; !f.Likelihood.Dispersion {
		return nil
	} else if f.dispersion = math.NaN(); f.Penalised || f.dfResidual() <= 0 {
		return nil
	}
	sums, err := f.Pearson(ctx, tally.Pearson{Coef: f.at()})
	if !f.Likelihood.LinearInY { // A row's curvature may be zero or negative, so only the sums compare.
		sums.Statistic = sums.Squares / sums.Curvature * f.Total
	}
	f.dispersion = sums.Statistic / f.dfResidual()
	return err
}

// logLikelihood follows R's conventions, and is NaN if there is none. It says what it will ask the rows, and returns a function that does.
func (f *Fit) logLikelihood() func(context.Context) (float64, error) {
	density, q := f.Likelihood.Density, tally.LogDensity{Dispersion: 1}
	if density == nil {
		return func(context.Context) (float64, error) { return math.NaN(), nil }
	} else if density.Dispersion != nil {
		q.Dispersion = density.Dispersion(f.deviance, f.Totals.Totals)
	}
	rest := -f.deviance / (2 * q.Dispersion)
	if density.Round != nil && f.HasFractions {
		q.Coef, rest = f.at(), 0
	}
	f.Expect(q)
	return func(ctx context.Context) (float64, error) {
		sum, err := f.LogDensity(ctx, q)
		return sum + rest, err
	}
}

// Diagnostics are those of R's residuals, hatvalues and cooks.distance. A row that was not fitted has NaN.
type Diagnostics struct{ Deviance, Pearson, Leverage, Cook []float64 }

// Diagnose describes each row, once the fit has been summarized.
func (f *Fit) Diagnose(ctx context.Context) (*Diagnostics, error) {
	root, err := f.LeverageRoot(ctx, f.at())
	if err != nil {
		return nil, err
	}
	r, err := f.Residuals(ctx, f.at(), root)
	cook := make([]float64, len(r.Leverage))
	for i, leverage := range r.Leverage {
		cook[i] = r.Pearson[i] * r.Pearson[i] * leverage / ((1 - leverage) * (1 - leverage) * f.dispersion * float64(len(f.Free)))
	}
	return &Diagnostics{r.Deviance, r.Pearson, r.Leverage, cook}, err
}
