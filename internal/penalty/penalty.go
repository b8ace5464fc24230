// Package penalty holds the one type of penalty, and all that a solver may ask of it.
package penalty

import (
	"iter"
	"math"

	"github.com/glmx/glmx/internal/linalg"
)

// A Penalty is Σ Ridge[j]·coef[j]²/2, plus the norm of L1[j]·coef[j] over each group, within bounds. It is on the scale of the
// mean loss. The zero value is none, for the methods of its quadratic part and for Value.
type Penalty struct {
	L1, Ridge []float64
	// Groups lists, for each coefficient, all of its group, ascending. Nil says that it is alone, or that all are.
	// In a group every L1 is above zero.
	Groups       [][]int
	Lower, Upper []float64 // Both are nil if there are no bounds.
}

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

// On returns the penalty on some of the coefficients, with the others at zero.
func (p Penalty) On(set []int) Penalty {
	if p.IsNone() {
		return p
	}
	on := Penalty{L1: linalg.Pick(p.L1, set), Ridge: linalg.Pick(p.Ridge, set)}
	if p.Lower != nil {
		on.Lower, on.Upper = linalg.Pick(p.Lower, set), linalg.Pick(p.Upper, set)
	}
	if p.Groups == nil {
		return on
	}
	places := map[int][]int{} // By each group's first coefficient.
	for a, j := range set {
		if group := p.Groups[j]; group != nil {
			places[group[0]] = append(places[group[0]], a)
		}
	}
	on.Groups = make([][]int, len(set))
	for _, group := range places {
		for _, a := range group {
			on.Groups[a] = group
		}
	}
	return on
}

// Each yields every group once, and each coefficient that is alone as a group of one, which lasts until the next.
func (p Penalty) Each() iter.Seq[[]int] {
	return func(yield func([]int) bool) {
		alone := []int{0}
		for j := range p.L1 {
			group := alone
			if alone[0] = j; p.Groups != nil && p.Groups[j] != nil {
				group = p.Groups[j]
			}
			if group[0] == j && !yield(group) {
				return
			}
		}
	}
}

// GroupOf returns that of coefficient j.
func (p Penalty) GroupOf(j int) []int {
	if p.Groups == nil || p.Groups[j] == nil {
		return []int{j}
	}
	return p.Groups[j]
}

// norm is a group's L1 part at v.
func (p Penalty) norm(group []int, v []float64) float64 {
	if len(group) == 1 {
		return p.L1[group[0]] * math.Abs(v[group[0]])
	}
	return math.Sqrt(p.inner(group, v, v))
}

// inner is the inner product that goes with that norm.
func (p Penalty) inner(group []int, a, b []float64) (sum float64) {
	for _, j := range group {
		sum += (p.L1[j] * a[j]) * (p.L1[j] * b[j])
	}
	return sum
}

// Value returns the penalty on coef, which is within the bounds.
func (p Penalty) Value(coef []float64) float64 {
	sum := p.Square(coef) / 2
	for group := range p.Each() {
		sum += p.norm(group, coef)
	}
	return sum
}

// Change is how much a move from coef adds to the value. It keeps its digits however small the move is.
func (p Penalty) Change(coef, move []float64) (sum float64) {
	for group := range p.Each() {
		squares, after := 0.0, 0.0
		for _, j := range group {
			square, to := move[j]*(2*coef[j]+move[j]), p.L1[j]*(coef[j]+move[j])
			sum, squares, after = sum+p.Ridge[j]*square/2, squares+p.L1[j]*p.L1[j]*square, after+to*to
		}
		if squares != 0 {
			sum += squares / (p.norm(group, coef) + math.Sqrt(after))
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

// Exempts reports whether coefficient j has no penalty, apart from any bounds.
func (p Penalty) Exempts(j int) bool { return p.L1[j] == 0 && p.Ridge[j] == 0 }

// Clip returns the value nearest to c that coefficient j may have.
func (p Penalty) Clip(j int, c float64) float64 {
	if p.Lower == nil {
		return c
	}
	return min(max(c, p.Lower[j]), p.Upper[j])
}

// IsAtBound reports whether c is one of coefficient j's.
func (p Penalty) IsAtBound(j int, c float64) bool {
	return p.Lower != nil && (c == p.Lower[j] || c == p.Upper[j])
}

// unblocked is a slope of coefficient j at c, or zero if a bound is in the way downhill.
func (p Penalty) unblocked(j int, c, slope float64) float64 {
	if p.Lower != nil && (slope > 0 && c <= p.Lower[j] || slope < 0 && c >= p.Upper[j]) {
		return 0
	}
	return slope
}
