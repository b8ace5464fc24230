package family

import (
	"math"

	"github.com/gomlx/gomlx/core/graph"

	"github.com/glmx/glmx/model/link"
)

type node = graph.Node

// Mean is the inverse of a link, as a graph: the twin of [link.Link.Mean].
func Mean(l link.Link, eta *graph.Node) *graph.Node { return mean{l, eta}.value() }

// A mean offers mu in the forms that losses use, each computed from eta without passing through a
// mu that has rounded to 0 or 1. Where eta takes mu out of its range, the logarithms are NaN.
type mean struct {
	link link.Link
	eta  *node
}

func (m mean) value() *node {
	switch m.link {
	case link.Identity:
		return m.eta
	case link.Inverse:
		return graph.Reciprocal(m.eta)
	case link.Sqrt:
		return graph.Square(m.eta)
	}
	return graph.Exp(m.log())
}

func (m mean) power(p float64) *node { return graph.Exp(graph.MulScalar(m.log(), p)) }

func (m mean) log() *node {
	switch m.link {
	case link.Logit:
		return graph.Neg(logisticLoss(graph.OnesLike(m.eta), m.eta))
	case link.Probit:
		below, _ := logNormalCDFs(m.eta)
		return below
	case link.CLogLog:
		// Below -36, log(mu) is eta to the last bit, and exp(eta) would go on to underflow.
		return branch(m.eta, -36, func(eta *node) *node { return eta },
			func(eta *node) *node { return logOneMinusExp(graph.Neg(cappedExp(eta))) })
	case link.Cauchit:
		return logCauchyCDF(m.eta)
	case link.Identity:
		return graph.Log(m.eta)
	case link.Inverse:
		return graph.Neg(graph.Log(m.eta))
	case link.Sqrt:
		return graph.MulScalar(graph.Log(m.eta), 2)
	}
	return m.eta
}

// logs returns log(mu) and log(1 - mu).
func (m mean) logs() (log, complement *node) {
	switch m.link {
	case link.Probit:
		return logNormalCDFs(m.eta)
	case link.CLogLog:
		return m.log(), graph.Neg(cappedExp(m.eta))
	case link.Log:
		return m.log(), logOneMinusExp(m.eta)
	}
	return m.log(), mean{m.link, graph.Neg(m.eta)}.log() // The other links of a probability are symmetric.
}

// branch applies below where x < at, and above elsewhere. Neither sees a value from the other's
// side, since a NaN there would reach the gradient even though it is not chosen.
func branch(x *node, at float64, below, above func(*node) *node) *node {
	edge := graph.AddScalar(graph.ZerosLike(x), at)
	low := graph.LessThan(x, edge)
	return graph.Where(low, below(graph.Where(low, x, edge)), above(graph.Where(low, edge, x)))
}

// cappedExp goes on as a straight line from e^300, so that a term with weight zero stays zero.
func cappedExp(x *node) *node {
	const knee = 300
	return branch(x, knee, graph.Exp, func(x *node) *node { return graph.MulScalar(graph.AddScalar(x, 1-knee), math.Exp(knee)) })
}

// logOneMinusExp is log(1 - exp(x)).
func logOneMinusExp(x *node) *node {
	return branch(x, -math.Ln2,
		func(x *node) *node { return graph.Log1p(graph.Neg(graph.Exp(x))) },
		func(x *node) *node { return graph.Log(graph.Neg(graph.Expm1(x))) })
}
