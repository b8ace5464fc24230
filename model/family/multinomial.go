package family

import (
	"math"

	"github.com/gomlx/gomlx/core/graph"
	"gonum.org/v1/gonum/floats"

	"github.com/glmx/glmx/internal/likelihood"
	"github.com/glmx/glmx/model/link"
)

// Multinomial is softmax regression, for any number of classes.
func Multinomial() Family { return multinomial("") }

func multinomial(l link.Link) Family {
	g := exponential("multinomial", l, []link.Link{link.Logit}, NonNegative, func(mu mean, in likelihood.Operands) *node {
		eta := graph.Sub(mu.eta, graph.StopGradient(graph.ReduceAndKeep(mu.eta, graph.ReduceMax, 0)))
		chosen := graph.Where(graph.Equal(graph.IotaLike(eta, 0), in.Y), eta, graph.ZerosLike(eta))
		return graph.Sub(graph.Log(graph.ReduceAndKeep(graph.Exp(eta), graph.ReduceSum, 0)), graph.ReduceAndKeep(chosen, graph.ReduceSum, 0))
	})
	g.Response.Kind, g.Canonical, g.Invariant, g.Coupling = likelihood.Class, true, true, softmax{}
	g.Mean = func(eta *node) *node { return graph.Softmax(eta, 0) }
	g.Density = repeated(func(_, _ float64) float64 { return 0 })
	g.Predictors, g.Recession, g.Start = nil, nil, logOdds
	g.ForClasses = func(classes []string) *likelihood.Likelihood {
		l := g.Likelihood
		for _, class := range classes {
			l.Predictors = append(l.Predictors, likelihood.Predictor{Name: class})
		}
		l.Recession = func(dst []likelihood.Margin, y float64) []likelihood.Margin {
			for k := range classes {
				if k != int(y) {
					dst = append(dst, likelihood.Margin{Up: int(y), Down: k})
				}
			}
			return dst
		}
		return &l
	}
	return g.family()
}

// logOdds are those of each class against the first.
func logOdds(t likelihood.Totals) [][]float64 {
	eta := make([]float64, len(t.Classes))
	for k := 1; k < len(eta) && t.Intercept; k++ {
		eta[k] = math.Log(t.Classes[k] / t.Classes[0])
	}
	return [][]float64{eta}
}

// softmax implements [likelihood.Coupling]. A row's curvature along a move is the move's variance under its probabilities p.
type softmax struct{}

// Shares are the probabilities. The slope is p, or p-1 for the row's own class.
func (softmax) Shares(slopes, weights []float64) {
	for i, slope := range slopes {
		if slope < 0 {
			slopes[i] = max(0, 1+slope/weights[i])
		} else if slope > 0 {
			slopes[i] = slope / weights[i]
		}
	}
}

// OwnCurvatures are p(1-p).
func (softmax) OwnCurvatures(slopes, weights []float64) {
	for i, slope := range slopes {
		if size := math.Abs(slope); size < weights[i] {
			slopes[i] = size * (1 - size/weights[i])
		} else {
			slopes[i] = 0
		}
	}
}

// toProbabilities overwrites eta.
func toProbabilities(eta []float64) []float64 {
	top := floats.Max(eta)
	for k, own := range eta {
		eta[k] = math.Exp(own - top)
	}
	floats.Scale(1/floats.Sum(eta), eta)
	return eta
}

// DualCost takes the probabilities as the dual variables. The conjugate is their entropy, whose curvature is 1/p.
func (softmax) DualCost(then, now, move []float64) (quadratic, squares, largest float64) {
	shares, now := toProbabilities(then), toProbabilities(now)
	mean := floats.Dot(shares, move)
	for k, share := range shares {
		if change := share * (move[k] - mean); math.Abs(change) > 1e-300 { // Less has underflowed, as it may have now too.
			ratio := change / now[k]
			if quadratic, squares = quadratic+change*ratio, squares+change*change; math.Abs(ratio) > largest {
				largest = math.Abs(ratio)
			}
		}
	}
	return quadratic, squares, largest
}
