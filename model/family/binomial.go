package family

import (
	"math"

	"github.com/gomlx/gomlx/core/graph"

	"github.com/glmx/glmx/model/link"
)

// Logistic is [Binomial] with the logit link: sigmoid(Wx+b) under cross-entropy.
func Logistic() Family { return Binomial(link.Logit) }

// Binomial is for two classes, or for a proportion of trials. Its links are logit (the default,
// for an empty l), probit, cloglog, cauchit and log.
func Binomial(l link.Link) Family {
	s := Spec{
		Name: "binomial", Support: Unit, Binary: true,
		Saturated: func(y, _ float64) float64 { return -xLogX(y) - xLogX(1-y) },
		LogDensity: func(y, trials, _, _ float64) float64 {
			if y == 0 || y == 1 {
				return 0
			}
			return stirling(trials) - stirling(trials*y) - stirling(trials*(1-y))
		},
	}
	links := []link.Link{link.Logit, link.Probit, link.CLogLog, link.Cauchit, link.Log}
	return builtIn(s, l, links, func(mu mean, in operands) *node {
		if mu.link == link.Logit {
			return logisticLoss(in.y, mu.eta)
		}
		log, complement := mu.logs()
		return graph.Neg(graph.Add(graph.Mul(in.y, log), graph.Mul(graph.OneMinus(in.y), complement)))
	})
}

// QuasiBinomial is [Binomial] with an estimated dispersion.
func QuasiBinomial(l link.Link) Family { return quasi(Binomial(l)) }

// logisticLoss is log(1+exp(eta)) - y·eta, with the exponent kept at or below zero so that nothing
// overflows and a tiny loss survives. One mask chooses for both terms: Abs and Max would each give
// autodiff a kink at eta = 0, where every fit starts.
func logisticLoss(y, eta *node) *node {
	upper := graph.IsNonNegative(eta)
	linear := graph.Mul(eta, graph.Where(upper, graph.OneMinus(y), graph.Neg(y)))
	return graph.Add(linear, softplusRest(upper, eta))
}

// softplusRest is log(1+exp(-|eta|)), given where eta is not negative.
func softplusRest(upper, eta *node) *node {
	return graph.Log1p(graph.Exp(graph.Where(upper, graph.Neg(eta), eta)))
}

// Multinomial is softmax regression, for any number of classes.
func Multinomial() Family { return multinomial("") }

func multinomial(l link.Link) Family {
	s := Spec{
		Name: "multinomial", Support: NonNegative, Multiclass: true,
		LogDensity: func(_, _, _, _ float64) float64 { return 0 },
	}
	return builtIn(s, l, []link.Link{link.Logit}, func(mu mean, in operands) *node {
		eta := graph.Sub(mu.eta, graph.StopGradient(graph.ReduceAndKeep(mu.eta, graph.ReduceMax, 0)))
		chosen := graph.Where(graph.Equal(graph.IotaLike(eta, 0), in.y), eta, graph.ZerosLike(eta))
		return graph.Sub(graph.Log(graph.ReduceAndKeep(graph.Exp(eta), graph.ReduceSum, 0)), graph.ReduceAndKeep(chosen, graph.ReduceSum, 0))
	})
}

func xLogX(x float64) float64 {
	if x == 0 || x == 1 {
		return 0
	}
	return x * math.Log(x)
}

// stirling is log x! - x·log x + x. The large terms of a saturated log-density cancel in this form.
func stirling(x float64) float64 {
	if x < 100 {
		logFactorial, _ := math.Lgamma(x + 1)
		return logFactorial - xLogX(x) + x
	}
	return math.Log(2*math.Pi*x)/2 + (1.0/12-(1.0/360-1/(1260*x*x))/(x*x))/x
}
