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

// logNormalCDF is log Φ(x). Its slope is φ/Φ, which it writes through itself, so that every
// further derivative costs a few operations and not another copy of the continued fraction.
func logNormalCDF(x *node) *node {
	logDensity := func(x *node) *node {
		return graph.AddScalar(graph.MulScalar(graph.Square(x), -0.5), -math.Log(2*math.Pi)/2)
	}
	t := graph.Abs(graph.StopGradient(x))
	logTail := branch(t, 3,
		func(t *node) *node {
			return graph.Log(graph.MulScalar(graph.OneMinus(graph.Erf(graph.DivScalar(t, math.Sqrt2))), 0.5))
		},
		func(t *node) *node { return graph.Add(logDensity(t), graph.Log(millsRatio(t))) })
	value := graph.Where(graph.IsNegative(x), logTail, graph.Log1p(graph.Neg(graph.Exp(logTail))))

	var slope func(x *node) *node
	slope = func(x *node) *node { return graph.Exp(graph.Sub(logDensity(x), withSlope(x, value, slope))) }
	return withSlope(x, value, slope)
}

// millsRatio is (1-Φ(t))/φ(t) for t ≥ 3, by the even part of Laplace's continued fraction.
func millsRatio(t *node) *node {
	const depth = 24
	square := graph.Square(t)
	tail := graph.AddScalar(square, 4*depth+1)
	for k := depth; k > 0; k-- {
		numerator := graph.Scalar(t.Graph(), t.DType(), 2*k*(2*k-1))
		tail = graph.Sub(graph.AddScalar(square, 4*k-3), graph.Div(numerator, tail))
	}
	return graph.Div(t, tail)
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
