package family

import (
	"fmt"
	"math"

	"github.com/gomlx/gomlx/core/graph"

	"github.com/glmx/glmx/internal/likelihood"
	"github.com/glmx/glmx/internal/setting"
	"github.com/glmx/glmx/model/link"
)

// NegativeBinomial is for counts with variance mu + mu²/theta. A theta of zero is estimated.
func NegativeBinomial(l link.Link, theta float64) Family {
	g := exponential("negative-binomial", l, positiveLinks, NonNegative, func(mu mean, in likelihood.Operands) *node {
		return countLoss(in.Y, in.Scalars[0], graph.Sub(mu.log(), graph.Log(in.Scalars[0])))
	})
	if !(theta >= 0) || math.IsInf(theta, 1) {
		g.Err = fmt.Errorf("theta is %g: give a positive number, or none to estimate it", theta)
	} else if theta == 0 {
		return withUnknownTheta(g)
	}
	g.Theta, g.Constants = theta, []float64{theta}
	g.Saturated = func(y float64) float64 {
		if y == 0 {
			return 0
		}
		return y*math.Log1p(theta/y) + theta*math.Log1p(y/theta)
	}
	g.Density = repeated(func(y, _ float64) float64 {
		return stirling(y+theta) - stirling(theta) - stirling(y) - math.Log1p(y/theta)
	})
	return g.family()
}

// countLoss is the logistic loss of y successes and theta failures, in which no large terms cancel.
func countLoss(y, theta, logOdds *node) *node {
	upper := graph.IsNonNegative(logOdds)
	linear := graph.Mul(logOdds, graph.Where(upper, graph.BroadcastToShape(theta, y.Shape()), graph.Neg(y)))
	return graph.Add(linear, graph.Mul(graph.Add(y, theta), softplusRest(upper, logOdds)))
}

// countDeviance is half the unit deviance. As countLoss less its least value, it would lose as many digits as the lesser
// of y and theta has. In terms of log(mu/y) it does not, and the two swap places when that changes sign.
func countDeviance(y, theta, logMean *node) *node {
	const knee = 300 // Beyond it the deviance is a straight line, and the exponential would go on to overflow.
	positive, fewer, total := graph.IsPositive(y), graph.LessThan(y, theta), graph.Add(y, theta)
	lesser, one := graph.Where(fewer, y, graph.BroadcastToShape(theta, y.Shape())), graph.OnesLike(y)
	off := graph.Sub(logMean, graph.Log(graph.Where(positive, y, one)))
	off = graph.Where(fewer, off, graph.Neg(off))
	edge := graph.MulScalar(one, knee)
	capped := graph.Where(graph.LessThan(off, edge), off, edge)
	rise := graph.Where(positive, graph.Mul(lesser, graph.Expm1(capped)), graph.Exp(capped))
	return graph.Sub(graph.Mul(total, graph.Add(graph.Log1p(graph.Div(rise, total)), graph.Sub(off, capped))), graph.Mul(lesser, off))
}

// withUnknownTheta adds the logarithm of theta as a scalar, and to the loss the terms that hold it. The
// loss is then measured from that of a Poisson count whose mean is y, which is the least that it can be.
func withUnknownTheta(g *glm) Family {
	g.Key += " and theta"
	g.Predictors = append(g.Predictors, likelihood.Predictor{
		Name: "theta", Scalar: true,
		// Theta adds the share mu/theta to a Poisson count's variance, so large counts need a larger limit.
		Limit: func(t likelihood.Totals) float64 { return math.Log(max(1e8, 10*t.MeanY)) },
		RunsOff: setting.Errorf("the counts vary no more than Poisson counts would, so theta has no finite estimate; " +
			"use {family.Poisson|--family poisson}, or give {a theta|--theta}"),
	})
	g.Loss = func(in likelihood.Operands) *node {
		y, theta := in.Y, graph.Exp(in.Scalars[0])
		deviance := countDeviance(y, theta, mean{g.Link, in.Eta}.log())
		return graph.Sub(graph.Add(deviance, graph.Log1p(graph.Div(y, theta))), graph.Sub(stirlingGraph(graph.Add(y, theta)), stirlingGraph(theta)))
	}
	g.Start = func(t likelihood.Totals) [][]float64 {
		starts := g.starts(t)
		for i := range starts {
			starts[i] = append(starts[i], 0)
		}
		return starts
	}
	g.Recession = func(dst []likelihood.Margin, y float64) []likelihood.Margin {
		return append(g.recession(dst, y), likelihood.Margin{Up: 1, Down: likelihood.Zero, Fixed: true})
	}
	g.Given = func(scalars []float64) *likelihood.Likelihood {
		return NegativeBinomial(g.Link, math.Exp(scalars[0])).likelihood
	}
	return g.family()
}
