package tally

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/glmx/glmx/internal/likelihood"
	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/internal/objective"
	"github.com/glmx/glmx/internal/setting"
)

// A Kind of weights is a number that each row has, for each two predictors.
type Kind int

// The kinds.
const (
	// Prior weights are the rows' own. They go with columns, whatever the predictors.
	Prior Kind = iota
	// Fisher weights are those of Fisher scoring: the expected curvature or, where that is not known, the observed.
	// A solver needs it to curve up, so that of a linear predictor with itself is a magnitude.
	Fisher
	// Observed weights are the curvature as it is.
	Observed
	// ObservedSize weights are the same, with magnitudes as for Fisher's.
	ObservedSize
	// Minorant weights go with columns, like prior ones. They are from [likelihood.Coupling], for the given Shares.
	Minorant
	// Margins weights tie together the predictors of each margin of a row, unless it has run so far
	// that their curvature is below Vanished.
	Margins
	// Scores are the products of the slopes, as in the meat of a sandwich. With a Root they are HC3's.
	Scores
)

// Weights are the W of XᵀWX.
type Weights struct {
	Kind     Kind
	Coef     []float64
	Vanished float64
	Shares   []float64
	// Root has a row for each column, and times its transpose is the inverse of the information in all the rows.
	Root linalg.Matrix
}

// A weightsBy gives the weights between predictor l and each predictor from l on.
type weightsBy func(l int) ([][]float64, error)

func (w Weights) of(ctx context.Context, p *Resident) (weightsBy, error) {
	switch w.Kind {
	case Prior:
		return func(int) ([][]float64, error) { return [][]float64{p.Weight}, nil }, nil
	case Minorant:
		return func(int) ([][]float64, error) { return p.minorant(ctx, w.Coef, w.Shares) }, nil
	case Margins:
		return w.margins(ctx, p)
	case Scores:
		return w.scores(ctx, p)
	}
	quantity := objective.Observed
	if w.Kind == Fisher {
		quantity = objective.Expected
	}
	return func(l int) ([][]float64, error) {
		curvature, err := p.ByRow(ctx, w.Coef, quantity, l)
		if err == nil && w.Kind != Observed && l < p.Params.Outputs {
			for i, h := range curvature[l] {
				curvature[l][i] = math.Abs(h)
			}
		}
		return curvature, err
	}, nil
}

// goWithColumns reports whether there is only one weight for each row.
func (w Weights) goWithColumns(p *Resident) bool {
	return len(p.Params.Predictors) == 1 || w.Kind == Prior || w.Kind == Minorant
}

// own returns weights that go with columns.
func (w Weights) own(ctx context.Context, p *Resident) ([]float64, error) {
	diagonal, err := w.diagonal(ctx, p)
	if err != nil {
		return nil, err
	}
	return diagonal[0], nil
}

// diagonal returns those, or each predictor's curvature with itself.
func (w Weights) diagonal(ctx context.Context, p *Resident) (diagonal [][]float64, err error) {
	count := len(p.Params.Predictors)
	if coupling := p.Likelihood.Coupling; w.goWithColumns(p) {
		count = 1
	} else if coupling != nil {
		diagonal, err = p.ByRow(ctx, w.Coef, objective.Slope, 0)
		for _, slopes := range diagonal {
			for i, slope := range slopes {
				if slope != 0 {
					slopes[i] = p.Weight[i] * coupling.OwnCurvature(slope/p.Weight[i])
				}
			}
		}
		return diagonal, err
	}
	of, err := w.of(ctx, p)
	for l := 0; err == nil && l < count; l++ {
		var weights [][]float64
		if weights, err = of(l); err == nil {
			diagonal = append(diagonal, weights[l])
		}
	}
	return diagonal, err
}

func (w Weights) margins(ctx context.Context, p *Resident) (weightsBy, error) {
	curvature, err := Weights{Kind: Fisher, Coef: w.Coef}.diagonal(ctx, p)
	hasVanished := func(k, row int) bool { return k != likelihood.Zero && !(curvature[k][row] > w.Vanished*p.Weight[row]) }
	return func(l int) ([][]float64, error) {
		weights := make([][]float64, len(curvature))
		for k := range weights {
			weights[k] = make([]float64, len(p.Y))
		}
		var margins []likelihood.Margin
		for i, weight := range p.Weight {
			margins = p.Likelihood.Recession(margins[:0], p.Y[i])
			for _, m := range margins {
				if m.Up != l && m.Down != l || !m.Fixed && (hasVanished(m.Up, i) || hasVanished(m.Down, i)) {
					continue
				}
				weights[l][i] += weight
				if other := m.Up + m.Down - l; other != likelihood.Zero {
					weights[other][i] -= weight
				}
			}
		}
		return weights, nil
	}, err
}

// minorant leaves out rows that would add little, which keeps it a lower bound.
func (p *Resident) minorant(ctx context.Context, coef, shares []float64) ([][]float64, error) {
	eta, err := p.Eta(ctx, coef)
	if err != nil {
		return nil, err
	}
	multiples, logShares := make([]float64, p.X.Rows), make([]float64, len(shares))
	for k, share := range shares {
		logShares[k] = math.Log(share)
	}
	sum, err := p.SumRows(ctx, 1, func(sum []float64, first, end int) {
		own := make([]float64, len(shares))
		for i := first; i < end; i++ {
			if p.Weight[i] > 0 {
				multiples[i] = p.Weight[i] * p.Likelihood.Coupling.Minorant(rowOf(own, eta, i), logShares)
			}
		}
		sum[0] += floats.Sum(multiples[first:end])
	})
	if err == nil && !p.X.HasRareRows() && p.X.Rows > 200*p.X.Columns {
		for i, least := 0, sum[0]/float64(2*len(multiples)); i < len(multiples); i++ {
			if multiples[i] < least {
				multiples[i] = 0
			}
		}
	}
	return [][]float64{multiples}, err
}

// rowOf gathers one row's value in each vector.
func rowOf(dst []float64, vectors [][]float64, row int) []float64 {
	for k := range dst {
		dst[k] = vectors[k][row]
	}
	return dst
}

func (w Weights) scores(ctx context.Context, p *Resident) (weightsBy, error) {
	slopes, err := p.ByRow(ctx, w.Coef, objective.Slope, 0)
	if err != nil {
		return nil, err
	}
	leverage := make([]float64, len(p.Y))
	if w.Root.Rows > 0 {
		if leverage, err = p.leverage(ctx, w.Coef, w.Root); err != nil {
			return nil, err
		}
	}
	divisor := leverage
	for i, weight := range p.Weight {
		if weight == 0 {
			divisor[i] = 1
			continue
		}
		rest := 1 - leverage[i]/p.frequency(i)
		if rest < 1e-10 {
			return nil, setting.Errorf("a row has leverage 1, as the only row of a level has, so HC3 is not defined; use {Config.Vcov hc1}")
		}
		divisor[i] = p.frequency(i) * rest * rest
	}
	return func(l int) ([][]float64, error) {
		products := make([][]float64, len(slopes))
		for k := l; k < len(slopes); k++ {
			products[k] = slices.Clone(slopes[k])
			for i, s := range slopes[l] {
				products[k][i] *= s / divisor[i]
			}
		}
		return products, nil
	}, nil
}

// leverage returns the diagonal of the hat matrix at coef, for one predictor.
func (p *Resident) leverage(ctx context.Context, coef []float64, root linalg.Matrix) ([]float64, error) {
	leverage, err := p.X.SquaredNorms(ctx, root)
	if err != nil {
		return nil, err
	}
	curvature, err := p.ByRow(ctx, coef, objective.Expected, 0)
	if err != nil {
		return nil, err
	}
	floats.Mul(leverage, curvature[0])
	return leverage, nil
}
