package infer

import (
	"context"
	"math"

	"github.com/glmx/glmx/internal/load"
	"github.com/glmx/glmx/internal/objective"
	"github.com/glmx/glmx/internal/optimum"
)

// A Fit is a problem at its optimum.
type Fit struct {
	*optimum.Problem
	Data *load.Data
	At   []float64 // The coefficients, as stored.

	Deviance     float64
	Observations float64
	Dispersion   float64
}

// DFResidual is the residual degrees of freedom.
func (f *Fit) DFResidual() float64 { return f.Observations - float64(len(f.Free)) }

// Reference is the distribution that the fit's statistics follow.
func (f *Fit) Reference() Reference {
	if f.Family.Dispersion {
		return Reference(max(f.DFResidual(), 0))
	}
	return 0
}

// slopesAndCurvatures returns each row's first derivative and expected second, for one output.
func (f *Fit) slopesAndCurvatures(ctx context.Context) (slopes, curvatures []float64, err error) {
	first, err := f.ByRow(ctx, f.At, objective.Slope, 0)
	if err != nil {
		return nil, nil, err
	}
	second, err := f.ByRow(ctx, f.At, objective.Expected, 0)
	if err != nil {
		return nil, nil, err
	}
	return first[0], second[0], nil
}

// EstimateDispersion sets the dispersion: 1, or Pearson's statistic over its degrees of freedom.
// A row's share of that statistic is its slope squared over its curvature.
func (f *Fit) EstimateDispersion(ctx context.Context) error {
	if f.Dispersion = 1; !f.Family.Dispersion {
		return nil
	}
	slopes, curvatures, err := f.slopesAndCurvatures(ctx)
	var pearson, squares, curvature float64
	for i, s := range slopes {
		if s != 0 {
			pearson, squares = pearson+s*s/curvatures[i], squares+s*s/f.Weight[i]
		}
		curvature += curvatures[i]
	}
	if f.Family.Custom { // Its curvature may be zero or negative in a row, so only the sums compare.
		pearson = squares / curvature * f.Total
	}
	if f.Dispersion = math.NaN(); f.DFResidual() > 0 {
		f.Dispersion = pearson / f.DFResidual()
	}
	return err
}

// LogLikelihood follows R's conventions. It is NaN for a family that has none.
func (f *Fit) LogLikelihood(ctx context.Context) (float64, error) {
	density := f.Family.LogDensity
	switch {
	case density == nil:
		return math.NaN(), nil
	case f.Family.Binary:
		return f.binomialLogLikelihood(ctx)
	case f.Family.Multiclass:
		return -f.Deviance / 2, nil
	}
	dispersion := 1.0
	if f.Family.Precision {
		dispersion = f.Deviance / f.Observations
	} else if f.Family.Dispersion {
		dispersion = f.Deviance / f.Total
	}
	sum, err := f.sumRows(ctx, func(i int) float64 {
		times := f.Data.Frequency(i)
		return times * density(f.Y[i], f.Weight[i]/times, dispersion, f.Theta())
	})
	return sum - f.Deviance/(2*dispersion), err
}

// sumRows adds up a value of each row that has weight.
func (f *Fit) sumRows(ctx context.Context, of func(row int) float64) (float64, error) {
	return f.X.SumRows(ctx, func(first, end int) (sum float64) {
		for i := first; i < end; i++ {
			if f.Weight[i] > 0 {
				sum += of(i)
			}
		}
		return sum
	})
}

// binomialLogLikelihood takes a row's weight as its trials when there are none. Like R, it rounds
// the trials and the successes to whole numbers.
func (f *Fit) binomialLogLikelihood(ctx context.Context) (float64, error) {
	trialsOf := func(i int) float64 {
		if f.Data.Trials != nil {
			return f.Data.Trials[i]
		}
		return f.Weight[i] / f.Data.Frequency(i)
	}
	rounded := func(i int) (y, trials float64) {
		trials = math.RoundToEven(trialsOf(i))
		return math.RoundToEven(trialsOf(i)*f.Y[i]) / max(trials, 1), trials
	}
	if r := f.Data.Model.Response; r.Value == nil && r.Weights == "" && r.ClassWeights == nil {
		return -f.Deviance / 2, nil
	}
	y, weight := make([]float64, len(f.Y)), make([]float64, len(f.Y))
	saturated, err := f.sumRows(ctx, func(i int) float64 {
		var trials float64
		y[i], trials = rounded(i)
		copies := f.Weight[i] / trialsOf(i)
		weight[i] = copies * trials
		return copies * f.Family.LogDensity(y[i], trials, 1, 0)
	})
	if err != nil {
		return 0, err
	}
	whole, err := f.With(ctx, y, weight)
	if err != nil {
		return 0, err
	}
	defer whole.Free()
	value, err := f.ValueOn(ctx, whole, f.At)
	return saturated - value*whole.Total, err
}

// Diagnostics are those of R's residuals, hatvalues and cooks.distance. A row that was not fitted has NaN.
type Diagnostics struct{ Deviance, Pearson, Leverage, Cook []float64 }

// Diagnose describes each row, or one copy of it if it has a frequency.
func (f *Fit) Diagnose(ctx context.Context) (*Diagnostics, error) {
	slopes, curvatures, err := f.slopesAndCurvatures(ctx)
	if err != nil {
		return nil, err
	}
	losses, err := f.ByRow(ctx, f.At, objective.Loss, 0)
	if err != nil {
		return nil, err
	}
	eta, err := f.Eta(ctx, f.At)
	if err != nil {
		return nil, err
	}
	d := &Diagnostics{Deviance: losses[0], Pearson: slopes, Cook: curvatures}
	if d.Leverage, err = f.Leverage(ctx, f.At); err != nil {
		return nil, err
	}
	for i, w := range f.Weight {
		if w == 0 {
			d.Deviance[i], d.Pearson[i], d.Leverage[i], d.Cook[i] = math.NaN(), math.NaN(), math.NaN(), math.NaN()
			continue
		}
		times, sign := f.Data.Frequency(i), f.Y[i]-f.Family.Link.Mean(eta[0][i])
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
