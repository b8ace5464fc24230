package family

import (
	"math"

	"github.com/gomlx/gomlx/core/graph"
)

func xLogX(x float64) float64 {
	if x == 0 || x == 1 {
		return 0
	}
	return x * math.Log(x)
}

// stirling is log Γ(x+1) - x·log x + x. The large terms of a log-density cancel in this form.
func stirling(x float64) float64 {
	if x < 100 {
		logFactorial, _ := math.Lgamma(x + 1)
		return logFactorial - xLogX(x) + x
	}
	return math.Log(2*math.Pi*x)/2 + (1.0/12-(1.0/360-1/(1260*x*x))/(x*x))/x
}

// stirlingGraph is its twin, for x above zero: GoMLX has no log gamma. It takes Stirling's series at x+8, where
// that is exact to rounding, and divides the eight extra factors out. With no branch, autodiff serves as it is.
func stirlingGraph(x *node) *node {
	const shift = 8
	w := graph.Reciprocal(graph.AddScalar(x, shift))
	square := graph.Square(w)
	series := graph.Scalar(x.Graph(), x.DType(), 1.0/156)
	for _, c := range []float64{-691.0 / 360360, 1.0 / 1188, -1.0 / 1680, 1.0 / 1260, -1.0 / 360, 1.0 / 12} { // B(2k) / (2k·(2k-1))
		series = graph.AddScalar(graph.Mul(series, square), c)
	}
	// The product of 1 - j·w for j below 8, with j and 7-j taken together.
	outer := graph.OnePlus(graph.MulScalar(w, -7))
	factors := outer
	for _, c := range []float64{1 * 6, 2 * 5, 3 * 4} {
		factors = graph.Mul(factors, graph.Add(outer, graph.MulScalar(square, c)))
	}
	shifted := graph.Mul(x, graph.Log1p(graph.MulScalar(graph.Reciprocal(x), shift)))
	rest := graph.Sub(graph.Mul(series, w), graph.DivScalar(graph.Log(graph.Mul(w, graph.Square(factors))), 2))
	return graph.AddScalar(graph.Add(shifted, rest), math.Log(2*math.Pi)/2-shift)
}
