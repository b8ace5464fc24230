package family

import (
	"cmp"
	"math"

	"github.com/gomlx/gomlx/core/graph"

	"github.com/glmx/glmx/internal/likelihood"
	"github.com/glmx/glmx/model/link"
)

// Logistic is [Binomial] with the logit link: sigmoid(Wx+b) under cross-entropy.
func Logistic() Family { return Binomial(link.Logit) }

// Binomial is for two classes, or for a proportion of trials. Its links are logit (the default,
// for an empty l), probit, cloglog, cauchit and log.
func Binomial(l link.Link) Family {
	links := []link.Link{link.Logit, link.Probit, link.CLogLog, link.Cauchit, link.Log}
	g := exponential("binomial", l, links, Unit, func(mu mean, in likelihood.Operands) *node {
		if mu.link == link.Logit {
			return logisticLoss(in.Y, mu.eta)
		}
		log, complement := mu.logs()
		return graph.Neg(graph.Add(graph.Mul(in.Y, log), graph.Mul(graph.OneMinus(in.Y), complement)))
	})
	g.Response.Kind, g.Density = likelihood.Binary, &likelihood.Density{Saturated: binomialDensity, Round: wholeSuccesses}
	g.Saturated = func(y float64) float64 { return -xLogX(y) - xLogX(1-y) }
	switch g.Link {
	case link.Logit:
		g.Canonical = true
		g.Jeffreys = func(y, weight, leverage float64) (float64, float64) {
			return (weight*y + leverage/2) / (weight + leverage), weight + leverage
		}
	case link.Log:
		g.Side = -1
	}
	return g.family()
}

// trialsOf takes a row's weight as its trials when there are none.
func trialsOf(row likelihood.Row) float64 { return cmp.Or(row.Trials, row.Weight/row.Freq) }

func binomialDensity(row likelihood.Row, _ float64) float64 {
	if row.Y == 0 || row.Y == 1 {
		return 0
	}
	trials := trialsOf(row)
	return row.Weight / trials * (stirling(trials) - stirling(trials*row.Y) - stirling(trials*(1-row.Y)))
}

// wholeSuccesses rounds those of whole trials, like R, since a proportion is saved with few digits.
func wholeSuccesses(row likelihood.Row) float64 {
	if trials := math.Round(trialsOf(row)); math.Abs(trialsOf(row)-trials) <= 1e-12*trials {
		return math.RoundToEven(trials*row.Y) / trials
	}
	return row.Y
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
