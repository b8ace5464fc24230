package family

import (
	"math"
	"slices"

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

// OwnCurvature is p(1-p). The slope is p, or p-1 for the row's own class.
func (softmax) OwnCurvature(slope float64) float64 {
	return math.Abs(slope) * max(0, 1-math.Abs(slope))
}

// DualCost takes the probabilities as the dual variables. The conjugate is their entropy, whose curvature is 1/p.
func (softmax) DualCost(then, now, move []float64) (quadratic, squares, largest float64) {
	thenTotal, nowTotal := floats.LogSumExp(then), floats.LogSumExp(now)
	shares, ratios := then, now
	for k := range shares {
		shares[k], ratios[k] = math.Exp(then[k]-thenTotal), math.Exp(then[k]-thenTotal-(now[k]-nowTotal))
	}
	mean := floats.Dot(shares, move)
	for k, share := range shares {
		if centred := move[k] - mean; share > 0 && centred != 0 {
			change, ratio := share*centred, ratios[k]*centred
			quadratic, squares, largest = quadratic+change*ratio, squares+change*change, max(largest, math.Abs(ratio))
		}
	}
	return quadratic, squares, largest
}

// Minorant is the largest c for which every probability is at least c times its share, so that the variance is too.
func (softmax) Minorant(eta, logShares []float64) float64 {
	total := floats.LogSumExp(eta)
	floats.Sub(eta, logShares)
	return math.Exp(slices.Min(eta) - total)
}
