package family

import (
	"fmt"
	"math"

	"github.com/gomlx/gomlx/core/graph"

	"github.com/glmx/glmx/model/link"
)

// positiveLinks serve the families whose mean is above zero. Log is their default.
var positiveLinks = []link.Link{link.Log, link.Identity, link.Inverse, link.Sqrt}

// Poisson is for counts. Like every family with a positive mean, its links are log (the default,
// for an empty l), identity, inverse and sqrt.
func Poisson(l link.Link) Family {
	s := Spec{
		Name: "poisson", Support: NonNegative,
		Saturated:  func(y, _ float64) float64 { return y - xLogX(y) },
		LogDensity: func(y, weight, _, _ float64) float64 { return -weight * stirling(y) },
	}
	return builtIn(s, l, positiveLinks, func(mu mean, in operands) *node {
		return graph.Sub(mu.value(), graph.Mul(in.y, mu.log()))
	})
}

// QuasiPoisson is [Poisson] with an estimated dispersion.
func QuasiPoisson(l link.Link) Family { return quasi(Poisson(l)) }

// NegativeBinomial is for counts with variance mu + mu²/theta. A theta of zero is estimated.
func NegativeBinomial(l link.Link, theta float64) Family {
	s := Spec{
		Name: "negative-binomial", Support: NonNegative, Theta: theta, HasTheta: true,
		Saturated: func(y, theta float64) float64 {
			if y == 0 {
				return 0
			}
			return y*math.Log1p(theta/y) + theta*math.Log1p(y/theta)
		},
		LogDensity: func(y, weight, _, theta float64) float64 {
			return weight * (stirling(y+theta) - stirling(theta) - stirling(y) - math.Log1p(y/theta))
		},
	}
	if !(theta >= 0) || math.IsInf(theta, 1) {
		s.Err = fmt.Errorf("theta is %g: give a positive number, or none to estimate it", theta)
	}
	return builtIn(s, l, positiveLinks, func(mu mean, in operands) *node {
		// It is the logistic loss of y successes and theta failures, in which no large terms cancel.
		logOdds := graph.Sub(mu.log(), graph.Log(in.theta))
		upper := graph.IsNonNegative(logOdds)
		linear := graph.Mul(logOdds, graph.Where(upper, in.theta, graph.Neg(in.y)))
		return graph.Add(linear, graph.Mul(graph.Add(in.y, in.theta), softplusRest(upper, logOdds)))
	})
}
