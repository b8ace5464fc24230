package family

import (
	"github.com/gomlx/gomlx/core/graph"

	"github.com/glmx/glmx/internal/likelihood"
	"github.com/glmx/glmx/model/link"
)

// positiveLinks serve the families whose mean is above zero. Log is their default.
var positiveLinks = []link.Link{link.Log, link.Identity, link.Inverse, link.Sqrt}

// Poisson is for counts. Like every family with a positive mean, its links are log (the default,
// for an empty l), identity, inverse and sqrt.
func Poisson(l link.Link) Family {
	g := exponential("poisson", l, positiveLinks, NonNegative, func(mu mean, in likelihood.Operands) *node {
		return graph.Sub(mu.value(), graph.Mul(in.Y, mu.log()))
	})
	g.Saturated = func(y float64) float64 { return y - xLogX(y) }
	g.Density = repeated(func(y, _ float64) float64 { return -stirling(y) })
	if g.Link == link.Log {
		g.Canonical, g.Steepness = true, 1
		g.Jeffreys = func(y, weight, leverage float64) (float64, float64) { return y + leverage/2/weight, weight }
	}
	return g.family()
}

// QuasiPoisson is [Poisson] with an estimated dispersion.
func QuasiPoisson(l link.Link) Family { return quasi(Poisson(l)) }
