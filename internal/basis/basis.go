// Package basis learns the polynomials of poly and ns from the values of a variable, without gathering those.
package basis

import (
	"fmt"
	"math"
	"slices"

	"github.com/glmx/glmx/internal/formula"
	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/model/term"
)

// Learn fits a basis to a part's values.
func Learn(part *term.Part, kind formula.Basis, ask Prober) (basis *term.Basis, err error) {
	width := part.Basis.Width
	if kind == formula.Powers {
		return &term.Basis{Width: width, Pieces: []term.Piece{{Scale: 1, Coef: monomials(width)[1:]}}}, nil
	}
	all, err := ask(Probe{Spans: []span{{0, math.MaxUint64}}})
	if err != nil {
		return nil, err
	}
	if h := all.Histograms[0]; kind == formula.Orthogonal && (len(h.Counts) > width || h.Shift > 0) {
		basis, err = orthogonalPolynomials(ask, all, width)
	} else if all.Low < all.High && kind == formula.NaturalSpline {
		var knots []float64
		if knots, err = quantiles(ask, all, width); err == nil && moveInside(knots, all.Low, all.High) && moveInside(knots, all.High, all.Low) {
			basis = naturalSpline(all.Low, all.High, knots)
		}
	}
	if basis == nil && err == nil {
		err = fmt.Errorf("%s needs more distinct values, or fewer ties at the ends, than its column has; ask for fewer than %d", part.Label, width)
	}
	return basis, err
}

// moveInside moves the knots that ties have put on a boundary an eighth of the way to the nearest other
// knot, as R does. It fails if there is none.
func moveInside(knots []float64, boundary, opposite float64) bool {
	nearest, found := opposite, len(knots) == 0
	for _, knot := range knots {
		if knot != boundary && math.Abs(knot-boundary) <= math.Abs(nearest-boundary) {
			nearest, found = knot, true
		}
	}
	for k, knot := range knots {
		if knot == boundary {
			knots[k] += (nearest - boundary) / 8
		}
	}
	return found
}

// FalseAndTrue has a column for each value of a comparison.
func FalseAndTrue() *term.Basis {
	return &term.Basis{Width: 2, Names: []string{"FALSE", "TRUE"}, Pieces: []term.Piece{{Scale: 1, Coef: [][]float64{{1, -1}, {0, 1}}}}}
}

func monomials(degree int) [][]float64 {
	powers := make([][]float64, degree+1)
	for k := range powers {
		powers[k] = append(make([]float64, k), 1)
	}
	return powers
}

// addLinearTimes adds (a + b·z)·p to the polynomial dst, which is longer than p.
func addLinearTimes(dst []float64, a, b float64, p []float64) {
	linalg.Axpy(dst, a, p)
	linalg.Axpy(dst[1:], b, p)
}

// orthogonalPolynomials are those of R's poly: orthonormal over the rows, by Stieltjes's recurrence.
func orthogonalPolynomials(ask Prober, all *Summary, degree int) (*term.Basis, error) {
	q := Probe{Origin: all.Sum / all.Total, Scale: all.High - all.Low}
	piece := term.Piece{Origin: q.Origin, Scale: q.Scale}
	coef, coefBefore, normBefore := []float64{1}, []float64(nil), math.Inf(1)
	for k := 0; k <= degree; k++ {
		sums, err := ask(q)
		if err != nil {
			return nil, err
		}
		if k > 0 {
			unit := make([]float64, k+1)
			linalg.Axpy(unit, 1/math.Sqrt(sums.Norm), coef)
			piece.Coef = append(piece.Coef, unit)
		}
		alpha, beta := sums.Moment/sums.Norm, sums.Norm/normBefore
		q.Alpha, q.Beta = append(q.Alpha, alpha), append(q.Beta, beta)
		next := make([]float64, k+2)
		addLinearTimes(next, -alpha, 1, coef)
		linalg.Axpy(next, -beta, coefBefore)
		coef, coefBefore, normBefore = next, coef, sums.Norm
	}
	return &term.Basis{Width: degree, Pieces: []term.Piece{piece}}, nil
}

// quantiles cut the values into so many equal shares, by the usual (seventh) definition.
func quantiles(ask Prober, all *Summary, shares int) (cuts []float64, err error) {
	var ranks, fractions []float64
	for k := 1; k < shares; k++ {
		rank, fraction := math.Modf(max(all.Total-1, 0) * (float64(k) / float64(shares)))
		ranks, fractions = append(ranks, rank, rank+1), append(fractions, fraction)
	}
	values, err := valuesAt(ask, all.Histograms[0], ranks)
	for k := 0; err == nil && k < len(fractions); k++ {
		cuts = append(cuts, values[2*k]+fractions[k]*(values[2*k+1]-values[2*k]))
	}
	return cuts, err
}

// naturalSpline spans the cubic splines with the given knots that are straight beyond the data.
// To give R's columns, it takes the B-splines but the first, and rotates them by the two Householder
// reflections that separate out the second derivatives at the ends.
func naturalSpline(low, high float64, inner []float64) *term.Basis {
	width, knots := len(inner)+1, slices.Concat([]float64{low, low, low, low}, inner, []float64{high, high, high, high})
	basis := &term.Basis{Width: width, Breaks: []float64{low}}
	for i := 3; i < len(knots)-4; i++ {
		if knots[i] < knots[i+1] {
			basis.Breaks = append(basis.Breaks, knots[i+1])
			basis.Pieces = append(basis.Pieces, term.Piece{Origin: knots[i], Scale: knots[i+1] - knots[i], Coef: bSplines(knots, i)[1:]})
		}
	}
	first, last := basis.Pieces[0], basis.Pieces[len(basis.Pieces)-1]
	for step := range 2 {
		bend := make([]float64, width+2-step)
		for j := range bend {
			if bend[j] = first.Coef[step+j][2]; step == 1 {
				bend[j] = last.Coef[step+j][2] + 3*last.Coef[step+j][3]
			}
		}
		for _, piece := range basis.Pieces {
			reflect(piece.Coef[step:], bend)
		}
	}
	left, right := term.Piece{Origin: low, Scale: first.Scale}, term.Piece{Origin: high, Scale: last.Scale}
	for j := 2; j < width+2; j++ {
		a, z := first.Coef[j], last.Coef[j]
		left.Coef = append(left.Coef, a[:2])
		right.Coef = append(right.Coef, []float64{z[0] + z[1] + z[2] + z[3], z[1] + 2*z[2] + 3*z[3]})
	}
	for i := range basis.Pieces {
		basis.Pieces[i].Coef = basis.Pieces[i].Coef[2:]
	}
	basis.Pieces = slices.Concat([]term.Piece{left}, basis.Pieces, []term.Piece{right})
	return basis
}

// bSplines returns every cubic B-spline on one interval between knots, as a polynomial in the
// share of the way along it, by the recurrence of Cox and de Boor.
func bSplines(knots []float64, interval int) [][]float64 {
	origin, scale := knots[interval], knots[interval+1]-knots[interval]
	splines := slices.Repeat([][]float64{{0}}, len(knots)-1)
	splines[interval] = []float64{1}
	for degree := 1; degree <= 3; degree++ {
		next := make([][]float64, len(splines)-1)
		for j := range next {
			next[j] = make([]float64, degree+1)
			if span := knots[j+degree] - knots[j]; span > 0 {
				addLinearTimes(next[j], (origin-knots[j])/span, scale/span, splines[j])
			}
			if span := knots[j+degree+1] - knots[j+1]; span > 0 {
				addLinearTimes(next[j], (knots[j+degree+1]-origin)/span, -scale/span, splines[j+1])
			}
		}
		splines = next
	}
	return splines
}

// reflect applies to the polynomials the Householder reflection that takes x onto its first axis.
func reflect(polynomials [][]float64, x []float64) {
	v := slices.Clone(x)
	if norm := math.Sqrt(linalg.Dot(x, x)); x[0] < -1e-12*norm { // Where R has an exact zero, x has rounding.
		v[0] -= norm
	} else {
		v[0] += norm
	}
	along := make([]float64, len(polynomials[0]))
	for j, p := range polynomials {
		linalg.Axpy(along, v[j], p)
	}
	for j, p := range polynomials {
		linalg.Axpy(p, -2*v[j]/linalg.Dot(v, v), along)
	}
}
