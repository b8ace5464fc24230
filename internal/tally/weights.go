package tally

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/glmx/glmx/internal/design"
	"github.com/glmx/glmx/internal/likelihood"
	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/internal/objective"
	"github.com/glmx/glmx/internal/parallel"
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

// weightsBy gives the weights between two predictors, of which k is not before l. Those of one l are best asked for together.
type weightsBy struct {
	between func(k, l int) ([]float64, error)
	// If roots is not nil, those of two different predictors are the product of their roots and the scale.
	roots [][]float64
	scale []float64
}

// byPredictor is for weights that come between one predictor and all.
func byPredictor(of func(l int) ([][]float64, error)) weightsBy {
	var weights [][]float64
	last := -1
	return weightsBy{between: func(k, l int) (_ []float64, err error) {
		if l != last {
			if weights, err = of(l); err != nil {
				return nil, err
			}
		}
		last = l
		return weights[k], nil
	}}
}

// byRoots is for weights that are such products, and, if own is nil, also those of a predictor with itself.
func byRoots(roots [][]float64, scale []float64, own [][]float64) weightsBy {
	return weightsBy{roots: roots, scale: scale, between: func(k, l int) ([]float64, error) {
		if k == l && own != nil {
			return own[k], nil
		}
		product := floats.MulTo(make([]float64, len(scale)), roots[k], roots[l])
		floats.Mul(product, scale)
		return product, nil
	}}
}

func (w Weights) coupled(ctx context.Context, p *Resident) (weightsBy, error) {
	shares, err := p.ByRow(ctx, w.Coef, objective.Slope, 0)
	if err != nil {
		return weightsBy{}, err
	}
	own := make([][]float64, len(shares))
	err = parallel.For(ctx, len(shares), func(_, k int) {
		own[k] = slices.Clone(shares[k])
		p.Likelihood.Coupling.OwnCurvatures(own[k], p.Weight)
		p.Likelihood.Coupling.Shares(shares[k], p.Weight)
	})
	return byRoots(shares, floats.ScaleTo(make([]float64, len(p.Weight)), -1, p.Weight), own), err
}

func (w Weights) of(ctx context.Context, p *Resident) (weightsBy, error) {
	switch w.Kind {
	case Prior:
		return weightsBy{between: func(_, _ int) ([]float64, error) { return p.Weight, nil }}, nil
	case Minorant:
		return weightsBy{between: func(_, _ int) ([]float64, error) { return p.minorant(ctx, w.Coef, w.Shares) }}, nil
	case Margins:
		return w.margins(ctx, p)
	case Scores:
		return w.scores(ctx, p)
	}
	if p.Likelihood.Coupling != nil {
		return w.coupled(ctx, p)
	}
	quantity := objective.Observed
	if w.Kind == Fisher {
		quantity = objective.Expected
	}
	return byPredictor(func(l int) ([][]float64, error) {
		curvature, err := p.ByRow(ctx, w.Coef, quantity, l)
		if err == nil && w.Kind != Observed && l < p.Params.Outputs {
			for i, h := range curvature[l] {
				curvature[l][i] = math.Abs(h)
			}
		}
		return curvature, err
	}), nil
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
	if w.goWithColumns(p) {
		count = 1
	}
	of, err := w.of(ctx, p)
	for l := 0; err == nil && l < count; l++ {
		var weights []float64
		weights, err = of.between(l, l)
		diagonal = append(diagonal, weights)
	}
	return diagonal, err
}

func (w Weights) margins(ctx context.Context, p *Resident) (weightsBy, error) {
	curvature, err := Weights{Kind: Fisher, Coef: w.Coef}.diagonal(ctx, p)
	hasVanished := func(k, row int) bool { return k != likelihood.Zero && !(curvature[k][row] > w.Vanished*p.Weight[row]) }
	return byPredictor(func(l int) ([][]float64, error) {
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
	}), err
}

// minorant gives each row the largest c for which its every share is at least c times the given one. Its curvature is a
// variance under its shares, and so is too. It leaves out rows that would add little, which keeps it a lower bound.
func (p *Resident) minorant(ctx context.Context, coef, given []float64) ([]float64, error) {
	const rounding = 4e-16
	multiples := slices.Repeat([]float64{math.Inf(1)}, p.X.Rows)
	err := p.EachSlopes(ctx, coef, func(_ int, b *design.Block, slopes linalg.Matrix) {
		own, weights := multiples[b.First:][:b.Rows], p.Weight[b.First:][:b.Rows]
		for k, share := range given {
			p.Likelihood.Coupling.Shares(slopes.Row(k), weights)
			for i, actual := range slopes.Row(k) {
				if actual -= rounding; actual < own[i]*share {
					own[i] = actual / share
				}
			}
		}
		for i, weight := range weights {
			own[i] = weight * max(0, own[i])
		}
	})
	if err == nil && !p.X.HasRareRows() && p.X.Rows > 200*p.X.Columns {
		for i, least := 0, floats.Sum(multiples)/float64(2*len(multiples)); i < len(multiples); i++ {
			if multiples[i] < least {
				multiples[i] = 0
			}
		}
	}
	return multiples, err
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
		return weightsBy{}, err
	}
	leverage := make([]float64, len(p.Y))
	if w.Root.Rows > 0 {
		if leverage, err = p.leverage(ctx, w.Coef, w.Root); err != nil {
			return weightsBy{}, err
		}
	}
	scale := leverage
	for i, weight := range p.Weight {
		if weight == 0 {
			scale[i] = 0
			continue
		}
		rest := 1 - leverage[i]/p.frequency(i)
		if rest < 1e-10 {
			return weightsBy{}, setting.Errorf("a row has leverage 1, as the only row of a level has, so HC3 is not defined; use {Config.Vcov hc1}")
		}
		scale[i] = 1 / (p.frequency(i) * rest * rest)
	}
	return byRoots(slopes, scale, nil), nil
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
