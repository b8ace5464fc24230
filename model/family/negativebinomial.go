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

// withUnknownTheta adds the logarithm of theta as a scalar, and to the loss the terms that hold it. The
// loss is then measured from that of a Poisson count whose mean is y, which is the least that it can be.
func withUnknownTheta(g *glm) Family {
	g.Key += " and theta"
	g.Predictors = append(g.Predictors, likelihood.Predictor{
		Name: "theta", Scalar: true, Limit: math.Log(1e8),
		RunsOff: setting.Errorf("the counts vary no more than Poisson counts would, so theta has no finite estimate; " +
			"use {family.Poisson|--family poisson}, or give {a theta|--theta}"),
	})
	g.Loss = func(in likelihood.Operands) *node {
		y, theta := in.Y, graph.Exp(in.Scalars[0])
		loss := countLoss(y, theta, graph.Sub(mean{g.Link, in.Eta}.log(), in.Scalars[0]))
		events := graph.Mul(y, graph.Log1p(graph.Div(theta, graph.Where(graph.IsPositive(y), y, graph.OnesLike(y)))))
		others := graph.Mul(graph.MinusOne(theta), graph.Log1p(graph.Div(y, theta)))
		return graph.Sub(graph.Sub(loss, graph.Add(events, others)), graph.Sub(stirlingGraph(graph.Add(y, theta)), stirlingGraph(theta)))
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
