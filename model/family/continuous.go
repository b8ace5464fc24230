package family

import (
	"fmt"
	"math"

	"github.com/gomlx/gomlx/core/graph"

	"github.com/glmx/glmx/internal/likelihood"
	"github.com/glmx/glmx/internal/setting"
	"github.com/glmx/glmx/model/link"
)

// Gaussian is least squares. Its links are identity (the default, for an empty l), log, inverse and sqrt.
func Gaussian(l link.Link) Family {
	g := exponential("gaussian", l, []link.Link{link.Identity, link.Log, link.Inverse, link.Sqrt}, Real, func(mu mean, in likelihood.Operands) *node {
		return graph.MulScalar(graph.Square(graph.Sub(mu.value(), in.Y)), 0.5)
	})
	g.Dispersion, g.Density = true, &likelihood.Density{ // A weight divides the variance; it does not repeat the row.
		Saturated: func(row likelihood.Row, dispersion float64) float64 {
			return -row.Freq * math.Log(2*math.Pi*dispersion*row.Freq/row.Weight) / 2
		},
		Dispersion: func(deviance float64, t likelihood.Totals) float64 { return deviance / t.Observations },
	}
	if g.Link == link.Identity {
		g.Canonical, g.Steepness = true, 0
	}
	return g.family()
}

// Gamma is for positive amounts whose spread is proportional to their mean.
func Gamma(l link.Link) Family {
	g := exponential("gamma", l, positiveLinks, Positive, func(mu mean, in likelihood.Operands) *node {
		return graph.Add(graph.Mul(in.Y, mu.power(-1)), mu.log())
	})
	g.Saturated = func(y float64) float64 { return 1 + math.Log(y) }
	return withMeanDeviance(g, func(y, dispersion float64) float64 { return -math.Log(dispersion*y) - stirling(1/dispersion) })
}

// InverseGaussian is for positive amounts with variance proportional to mu³.
func InverseGaussian(l link.Link) Family {
	g := exponential("inverse-gaussian", l, positiveLinks, Positive, func(mu mean, in likelihood.Operands) *node {
		return graph.Div(graph.Square(graph.MinusOne(graph.Mul(in.Y, mu.power(-1)))), graph.MulScalar(in.Y, 2))
	})
	return withMeanDeviance(g, func(y, dispersion float64) float64 { return -(math.Log(2*math.Pi*dispersion) + 3*math.Log(y)) / 2 })
}

// withMeanDeviance gives a family a dispersion, for which its log-likelihood takes the mean deviance, as R's does.
func withMeanDeviance(g *glm, saturated func(y, dispersion float64) float64) Family {
	g.Dispersion, g.Density = true, repeated(saturated)
	g.Density.Dispersion = func(deviance float64, t likelihood.Totals) float64 { return deviance / t.Total }
	return g.family()
}

// Tweedie is for amounts with variance proportional to mu to the given power. Between 1 and 2
// that allows exact zeros, as in insurance claims; above 2 the amounts are positive.
func Tweedie(l link.Link, power float64) Family {
	a, b := 1-power, 2-power
	g := exponential("tweedie", l, positiveLinks, Range{Max: math.Inf(1), OpenMin: power > 2}, func(mu mean, in likelihood.Operands) *node {
		// Where y is zero the mean may be so small that its negative power overflows, and zero times that is NaN.
		inverse := graph.Exp(graph.MulScalar(graph.Where(graph.IsPositive(in.Y), mu.log(), graph.ZerosLike(in.Y)), a))
		return graph.Sub(graph.DivScalar(mu.power(b), b), graph.Mul(in.Y, graph.DivScalar(inverse, a)))
	})
	g.Power, g.Key, g.Dispersion, g.Steepness = power, fmt.Sprint(g.Key, " ", power), true, max(g.Steepness, power-1)
	g.Saturated = func(y float64) float64 { return -math.Pow(y, b) / (a * b) }
	if !(power > 1) || power == 2 || math.IsInf(power, 1) {
		g.Err = setting.Errorf("the tweedie family needs a power above 1 and other than 2, such as {a power of|--power} 1.5, and has %g; "+
			"for 0, 1 and 2 use gaussian, quasi-poisson and gamma", power)
	}
	return g.family()
}
