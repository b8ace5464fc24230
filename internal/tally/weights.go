package tally

import (
	"context"
	"math"
	"slices"

	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/internal/objective"
	"github.com/glmx/glmx/internal/setting"
)

// A Kind of weights is a number that each row has, for each two outputs.
type Kind int

// The kinds.
const (
	// Prior weights are the rows' own. They go with columns, whatever the outputs.
	Prior Kind = iota
	// Steering weights are the expected curvature. A custom loss may curve downwards, and a solver
	// needs it to curve up, so they are its size.
	Steering
	// Observed weights are the curvature as it is.
	Observed
	// ObservedSize weights are its magnitude.
	ObservedSize
	// Minorant weights go with columns, like prior ones. Each row of a multinomial model has the largest
	// multiple of Shares that its probabilities hold, so that its curvature is at least that of the multiple.
	Minorant
	// Live weights are like the curvature, with the row's own weight wherever that has not faded
	// below Faded, and zero where it has.
	Live
	// Scores are the products of the slopes, as in the meat of a sandwich. With a Root they are HC3's.
	Scores
)

// Weights are the W of XᵀWX.
type Weights struct {
	Kind   Kind
	Coef   []float64
	Faded  float64
	Shares []float64
	Root   linalg.Matrix // As for [Part.Leverage].
}

// of returns a function that gives the weights between output l and each output from l on.
func (w Weights) of(ctx context.Context, p *Part) (func(l int) ([][]float64, error), error) {
	switch w.Kind {
	case Prior:
		return func(int) ([][]float64, error) { return [][]float64{p.Weight}, nil }, nil
	case Steering:
		return func(l int) ([][]float64, error) { return p.steering(ctx, w.Coef, l) }, nil
	case ObservedSize:
		return func(l int) ([][]float64, error) { return magnitudes(p.ByRow(ctx, w.Coef, objective.Observed, l)) }, nil
	case Minorant:
		return func(int) ([][]float64, error) { return p.minorant(ctx, w.Coef, w.Shares) }, nil
	case Observed:
		return func(l int) ([][]float64, error) { return p.ByRow(ctx, w.Coef, objective.Observed, l) }, nil
	case Live:
		return w.live(ctx, p)
	}
	return w.scores(ctx, p)
}

// own returns the weights of a model with one output, or those that go with columns.
func (w Weights) own(ctx context.Context, p *Part) ([]float64, error) {
	of, err := w.of(ctx, p)
	if err != nil {
		return nil, err
	}
	weights, err := of(0)
	if err != nil {
		return nil, err
	}
	return weights[0], nil
}

// diagonal returns prior weights, or each output's curvature with itself. A softmax's is p(1-p), which
// follows from its slope, so that many classes need only one call.
func (w Weights) diagonal(ctx context.Context, p *Part) ([][]float64, error) {
	if p.Outputs == 1 || w.Kind == Prior {
		own, err := w.own(ctx, p)
		return [][]float64{own}, err
	}
	slopes, err := p.ByRow(ctx, w.Coef, objective.Slope, 0)
	for _, class := range slopes {
		for i, slope := range class {
			if size := math.Abs(slope); size > 0 {
				class[i] = size * max(0, 1-size/p.Weight[i])
			}
		}
	}
	return slopes, err
}

func (p *Part) steering(ctx context.Context, coef []float64, output int) ([][]float64, error) {
	if p.Family.Custom {
		return magnitudes(p.ByRow(ctx, coef, objective.Observed, output))
	}
	return p.ByRow(ctx, coef, objective.Expected, output)
}

func magnitudes(curvature [][]float64, err error) ([][]float64, error) {
	for i := 0; err == nil && i < len(curvature[0]); i++ {
		curvature[0][i] = math.Abs(curvature[0][i])
	}
	return curvature, err
}

func (w Weights) live(ctx context.Context, p *Part) (func(int) ([][]float64, error), error) {
	if p.Outputs > 1 {
		eta, err := p.Eta(ctx, w.Coef)
		return func(l int) ([][]float64, error) { return p.liveClasses(eta, l, math.Log(w.Faded)), nil }, err
	}
	curvature, err := p.steering(ctx, w.Coef, 0)
	for i := 0; err == nil && i < len(p.Weight); i++ {
		if curvature[0][i] > w.Faded*p.Weight[i] || p.Family.Runaway(p.Y[i]) == 0 {
			curvature[0][i] = p.Weight[i]
		} else {
			curvature[0][i] = 0
		}
	}
	return func(int) ([][]float64, error) { return curvature, nil }, err
}

// liveClasses has each row tie its own class to every other that is not far behind it.
func (p *Part) liveClasses(eta [][]float64, l int, behind float64) [][]float64 {
	weights := make([][]float64, p.Outputs)
	for k := range weights {
		weights[k] = make([]float64, len(p.Y))
		for i, w := range p.Weight {
			switch own := int(p.Y[i]); {
			case k == own || eta[k][i]-eta[own][i] < behind:
			case l == k:
				weights[k][i] = w
			case l == own:
				weights[k][i] = -w
			}
		}
	}
	for i, y := range p.Y {
		for k := range weights {
			if k != int(y) {
				weights[int(y)][i] -= weights[k][i]
			}
		}
	}
	return weights
}

func (w Weights) scores(ctx context.Context, p *Part) (func(int) ([][]float64, error), error) {
	slopes, err := p.ByRow(ctx, w.Coef, objective.Slope, 0)
	if err != nil {
		return nil, err
	}
	leverage := make([]float64, len(p.Y))
	if w.Root.Rows > 0 {
		if leverage, err = p.Leverage(ctx, w.Coef, w.Root); err != nil {
			return nil, err
		}
	}
	divisor := leverage
	for i, weight := range p.Weight {
		if weight == 0 {
			divisor[i] = 1
			continue
		}
		rest := 1 - leverage[i]/p.Frequency(i)
		if rest < 1e-10 {
			return nil, setting.Errorf("a row has leverage 1, as the only row of a level has, so HC3 is not defined; use {Config.Vcov hc1}")
		}
		divisor[i] = p.Frequency(i) * rest * rest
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

// Leverage returns the diagonal of the hat matrix at coef, for one output. Root has a row for each
// column, and times its transpose is the inverse of the information in all the rows.
func (p *Part) Leverage(ctx context.Context, coef []float64, root linalg.Matrix) ([]float64, error) {
	leverage, err := p.X.SquaredNorms(ctx, root)
	if err != nil {
		return nil, err
	}
	curvature, err := p.ByRow(ctx, coef, objective.Expected, 0)
	if err != nil {
		return nil, err
	}
	for i, h := range curvature[0] {
		leverage[i] *= h
	}
	return leverage, nil
}
