// Package penalty holds the one type of penalty, and all that a solver may ask of it.
package penalty

import (
	"cmp"
	"math"

	"github.com/glmx/glmx/internal/linalg"
)

// A Penalty is Σ L1[j]·|coef[j]| + Ridge[j]·coef[j]²/2, on the scale of the mean loss. Its quadratic part joins the
// Hessian, and the rest is met by its proximal operator. The zero value is none, for the methods that take whole vectors.
type Penalty struct{ L1, Ridge []float64 }

// IsNone reports whether it is the zero value, so that nothing vouches for there being an optimum.
func (p Penalty) IsNone() bool { return p.Ridge == nil }

// OrZeros returns a penalty that has a strength for each of so many coefficients.
func (p Penalty) OrZeros(size int) Penalty {
	if p.IsNone() {
		p.L1 = make([]float64, size)
		p.Ridge = p.L1
	}
	return p
}

// Value returns the penalty on coef.
func (p Penalty) Value(coef []float64) (sum float64) {
	for j, ridge := range p.Ridge {
		if c := coef[j]; c != 0 {
			sum += p.L1[j]*math.Abs(c) + ridge*c*c/2
		}
	}
	return sum
}

// AddProduct adds a multiple of the quadratic part's matrix times v, which is its gradient at v.
func (p Penalty) AddProduct(dst []float64, multiple float64, v []float64) {
	for j, ridge := range p.Ridge {
		dst[j] += multiple * ridge * v[j]
	}
}

// Square is vᵀ times that matrix times v.
func (p Penalty) Square(v []float64) (sum float64) {
	for j, ridge := range p.Ridge {
		sum += ridge * v[j] * v[j]
	}
	return sum
}

// AddTo adds a multiple of that matrix to a Hessian on the given coefficients.
func (p Penalty) AddTo(h linalg.Matrix, multiple float64, set []int) {
	for a := 0; !p.IsNone() && a < len(set); a++ {
		*h.At(a, a) += multiple * p.Ridge[set[a]]
	}
}

// On returns the penalty on some of the coefficients.
func (p Penalty) On(set []int) Penalty {
	if p.IsNone() {
		return p
	}
	return Penalty{linalg.Pick(p.L1, set), linalg.Pick(p.Ridge, set)}
}

// Exempts reports whether coefficient j has no penalty.
func (p Penalty) Exempts(j int) bool { return p.L1[j] == 0 && p.Ridge[j] == 0 }

// Prox is the value of coefficient j that minimizes its penalty plus curvature·c²/2 - pull·c: soft thresholding.
func (p Penalty) Prox(j int, pull, curvature float64) float64 {
	if math.Abs(pull) <= p.L1[j] {
		return 0
	}
	return (pull - math.Copysign(p.L1[j], pull)) / (curvature + p.Ridge[j])
}

// Subgradient returns the least one of the objective in coefficient j at c, where the loss has the given slope.
func (p Penalty) Subgradient(j int, c, slope float64) float64 {
	switch {
	case c != 0:
		return slope + p.Ridge[j]*c + math.Copysign(p.L1[j], c)
	case math.Abs(slope) > p.L1[j]:
		return slope - math.Copysign(p.L1[j], slope)
	}
	return 0
}

// Slope is the objective's rate of change along a step from coef, where the loss has the given gradient.
func (p Penalty) Slope(coef, grad, step []float64) (slope float64) {
	for j, d := range step {
		slope += (grad[j] + p.Ridge[j]*coef[j] + math.Copysign(p.L1[j], cmp.Or(coef[j], d))) * d
	}
	return slope
}

// An ElasticNet is a penalty but for its strength.
type ElasticNet struct {
	L1Ratio float64
	Factor  []float64 // For each coefficient; zero exempts it.
	Scale   []float64 // Its column's standard deviation, or 1.
}

// Weight is what multiplies the strength for coefficient j.
func (e ElasticNet) Weight(j int) float64 { return e.Factor[j] * e.Scale[j] }

// At returns the penalty of the given strength.
func (e ElasticNet) At(lambda float64) Penalty {
	p := Penalty{make([]float64, len(e.Factor)), make([]float64, len(e.Factor))}
	for j, scale := range e.Scale {
		strength := lambda * e.Weight(j)
		p.L1[j], p.Ridge[j] = strength*e.L1Ratio, strength*(1-e.L1Ratio)*scale
	}
	return p
}
