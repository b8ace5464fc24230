package family

import (
	"math"

	"github.com/gomlx/gomlx/core/graph"

	"github.com/glmx/glmx/internal/setting"
	"github.com/glmx/glmx/model/link"
)

// Gaussian is least squares. Its links are identity (the default, for an empty l), log, inverse and sqrt.
func Gaussian(l link.Link) Family {
	s := Spec{
		Name: "gaussian", Support: Real, Dispersion: true, Precision: true,
		LogDensity: func(_, weight, dispersion, _ float64) float64 { return -math.Log(2*math.Pi*dispersion/weight) / 2 },
	}
	return builtIn(s, l, []link.Link{link.Identity, link.Log, link.Inverse, link.Sqrt}, func(mu mean, in operands) *node {
		return graph.MulScalar(graph.Square(graph.Sub(mu.value(), in.y)), 0.5)
	})
}

// Gamma is for positive amounts whose spread is proportional to their mean.
func Gamma(l link.Link) Family {
	s := Spec{
		Name: "gamma", Support: Positive, Dispersion: true,
		Saturated: func(y, _ float64) float64 { return 1 + math.Log(y) },
		LogDensity: func(y, weight, dispersion, _ float64) float64 {
			shape := 1 / dispersion
			return weight * (math.Log(shape/y) - stirling(shape))
		},
	}
	return builtIn(s, l, positiveLinks, func(mu mean, in operands) *node {
		return graph.Add(graph.Mul(in.y, mu.power(-1)), mu.log())
	})
}

// InverseGaussian is for positive amounts with variance proportional to mu³.
func InverseGaussian(l link.Link) Family {
	s := Spec{
		Name: "inverse-gaussian", Support: Positive, Dispersion: true,
		LogDensity: func(y, weight, dispersion, _ float64) float64 {
			return -weight * (math.Log(2*math.Pi*dispersion) + 3*math.Log(y)) / 2
		},
	}
	return builtIn(s, l, positiveLinks, func(mu mean, in operands) *node {
		return graph.Div(graph.Square(graph.MinusOne(graph.Mul(in.y, mu.power(-1)))), graph.MulScalar(in.y, 2))
	})
}

// Tweedie is for amounts with variance proportional to mu to the given power. Between 1 and 2
// that allows exact zeros, as in insurance claims; above 2 the amounts are positive.
func Tweedie(l link.Link, power float64) Family {
	a, b := 1-power, 2-power
	s := Spec{
		Name: "tweedie", Support: Range{Max: math.Inf(1), OpenMin: power > 2}, Dispersion: true, Power: power,
		Saturated: func(y, _ float64) float64 { return -math.Pow(y, b) / (a * b) },
	}
	if !(power > 1) || power == 2 || math.IsInf(power, 1) {
		s.Err = setting.Errorf("the tweedie family needs a power above 1 and other than 2, such as {a power of|--power} 1.5, and has %g; "+
			"for 0, 1 and 2 use gaussian, quasi-poisson and gamma", power)
	}
	return builtIn(s, l, positiveLinks, func(mu mean, in operands) *node {
		// Where y is zero the mean may be so small that its negative power overflows, and zero times that is NaN.
		inverse := graph.Exp(graph.MulScalar(graph.Where(graph.IsPositive(in.y), mu.log(), graph.ZerosLike(in.y)), a))
		return graph.Sub(graph.DivScalar(mu.power(b), b), graph.Mul(in.y, graph.DivScalar(inverse, a)))
	})
}
