package family

import (
	"math"

	"github.com/gomlx/gomlx/core/graph"
)

// withSlope returns value, and has autodiff take slope(x) as its derivative in x. It is for special
// functions that GoMLX lacks or cannot differentiate. Slope is differentiated as usual.
func withSlope(x, value *node, slope func(x *node) *node) *node {
	carrier := graph.IdentityWithCustomGradient(x, func(_, adjoint *node) *node { return graph.Mul(adjoint, slope(x)) })
	return graph.Add(graph.StopGradient(value), graph.Sub(carrier, graph.StopGradient(x)))
}

// logNormalCDFs returns log Φ(x) and log Φ(-x), which share their tail. The slope of each is φ/Φ,
// written through itself, so that every further derivative costs only a few operations.
func logNormalCDFs(x *node) (below, above *node) {
	logDensity := func(x *node) *node {
		return graph.AddScalar(graph.MulScalar(graph.Square(x), -0.5), -math.Log(2*math.Pi)/2)
	}
	t := graph.Abs(graph.StopGradient(x))
	logTail := graph.Add(logDensity(t), graph.Log(millsRatio(t)))
	logRest, negative := graph.Log1p(graph.Neg(graph.Exp(logTail))), graph.IsNegative(x)
	logCDF := func(x, value *node) *node {
		var slope func(x *node) *node
		slope = func(x *node) *node { return graph.Exp(graph.Sub(logDensity(x), withSlope(x, value, slope))) }
		return withSlope(x, value, slope)
	}
	return logCDF(x, graph.Where(negative, logTail, logRest)), logCDF(graph.Neg(x), graph.Where(negative, logRest, logTail))
}

// millsRatio is (1-Φ(t))/φ(t) for t ≥ 0, to a relative 6e-16. The coefficients are what mills.py
// prints. Past 1e20, where the polynomials would overflow, its logarithm is lost beside t².
func millsRatio(t *node) *node {
	t = graph.MinScalar(t, 1e20)
	polynomial := func(coefficients ...float64) *node {
		sum := graph.Scalar(t.Graph(), t.DType(), coefficients[0])
		for _, c := range coefficients[1:] {
			sum = graph.AddScalar(graph.Mul(t, sum), c)
		}
		return sum
	}
	return graph.Div(
		polynomial(4.834352441826878e-06, 0.00012310128040349974, 0.001549330060783032, 0.01242171621576284, 0.06926367979440996,
			0.2772860177712779, 0.7963535624568486, 1.5871422253198184, 2.0089059278793218, 1.2533141373155),
		polynomial(4.83435244182688e-06, 0.00012310128040349448, 0.0015541644132269954, 0.01254481749583093, 0.07080334117761376,
			0.28946153008231934, 0.8625669696381923, 1.8408148024485644, 2.6818852842647583, 2.4007595847630707, 1))
}

// logCauchyCDF is log(1/2 + atan(x)/π). GoMLX has no gradient for the arctangent.
func logCauchyCDF(x *node) *node {
	angle := func(x *node) *node { // From π at -∞ down to 0, without cancellation.
		return withSlope(x, graph.Atan2(graph.OnesLike(x), x), func(x *node) *node {
			return graph.Neg(graph.Reciprocal(graph.OnePlus(graph.Square(x))))
		})
	}
	return branch(x, 0,
		func(x *node) *node { return graph.Log(graph.DivScalar(angle(graph.Neg(x)), math.Pi)) },
		func(x *node) *node { return graph.Log1p(graph.DivScalar(angle(x), -math.Pi)) })
}
