package optimum

import (
	"context"
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/glmx/glmx/internal/cost"
	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/internal/solve"
	"github.com/glmx/glmx/internal/tally"
)

// NullStarts returns coefficients that give every row the predictors that the likelihood starts from, the best first.
func (p *Problem) NullStarts(ctx context.Context) (starts [][]float64, err error) {
	candidates := p.Likelihood.Start(p.Totals.Totals)
	if candidates == nil {
		return nil, &Separation{}
	}
	isZero := func(values []float64) bool { return floats.Norm(values[:p.Params.Outputs], 1) == 0 }
	if zero := slices.IndexFunc(candidates, isZero); zero >= 0 && !p.X.Intercept && len(p.Free) > cost.LargestForAStart {
		candidates = candidates[zero : zero+1]
	}
	var constant []float64
	for _, values := range candidates {
		if constant == nil && !isZero(values) {
			if constant, err = p.constant(ctx); err != nil {
				return nil, err
			}
		}
		start := make([]float64, p.Size())
		for k := range p.Params.Outputs {
			linalg.Axpy(p.Params.Of(start, k), values[k], constant)
		}
		copy(p.Params.Scalars(start), values[p.Params.Outputs:])
		starts = append(starts, start)
	}
	return starts, nil
}

// constant returns the leading coefficients of a predictor that is as near to 1 as the free columns can put it.
func (p *Problem) constant(ctx context.Context) ([]float64, error) {
	if p.X.Intercept {
		return []float64{1}, nil
	}
	columns := p.Params.ColumnsOf(p.Free)
	if err := p.CheckMatrix(len(columns), 1.2, "a start with no intercept", "keep the intercept"); err != nil {
		return nil, err
	}
	norms := linalg.Pick(p.X.MeanSquare, columns)
	for a, square := range norms {
		norms[a] = math.Sqrt(square)
	}
	factor, err := p.factorColumns(ctx, columns, norms)
	if err != nil {
		return nil, err
	}
	means, _, err := p.Moments(ctx, tally.Weights{})
	if err != nil {
		return nil, err
	}
	own, constant := linalg.Pick(means, columns), make([]float64, p.X.Columns)
	factor.SolveOnStrong(own)
	linalg.Place(constant, columns, own)
	return constant, nil
}

// sampleOptimum returns a start that is as near the optimum as a sample can tell, or nil; and the sample's objective at the given one.
func (p *Problem) sampleOptimum(ctx context.Context, start []float64) (warm []float64, atStart float64, err error) {
	size, columns := len(p.Free), p.Params.ColumnsOf(p.Free)
	if size <= len(p.Params.Predictors) {
		return nil, 0, nil
	}
	// A GPU's sample has no values by row, so its factor must come whole from the device.
	comesWhole := len(columns) <= cost.LargestOnGPU && (len(p.Params.Predictors) == 1 || p.allowsKronecker(columns) && p.Params.Outputs <= cost.MostCoupled)
	if p.Cost.GramOnGPU && !comesWhole {
		return nil, 0, nil
	}
	wanted, least := p.Cost.StartSample(size)
	sample, rows, err := p.Sample(ctx, wanted, least)
	if sample == nil {
		return nil, 0, err
	}
	defer sample.Free()
	rough := p.On(sample)
	rough.rough = true
	// The sample's own optimum is off by about coefficients/rows, so there is no use in going nearer.
	result, err := solve.Minimize(ctx, rough, start, solve.Options{Tol: 0.05 * float64(size) / float64(rows), MaxIter: 30, Rough: true})
	p.cache.overshot = p.cache.overshot || rough.cache.overshot
	if _, ranOff := errors.AsType[runsOff](err); ranOff || solve.Failed(err) {
		return nil, 0, nil
	}
	return result.Coef, result.First, err
}
