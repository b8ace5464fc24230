package load

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/glmx/glmx/internal/formula"
	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/model/term"
)

// A point is a value and the number of rows that have it.
type point struct{ x, count float64 }

// learnBasis fits a basis to a part's values. As in R, rows that are dropped for a gap in another
// column still count.
func (l *loader) learnBasis(d *Data, part *term.Part, kind formula.Basis) (*term.Basis, error) {
	width := part.Basis.Width
	if kind == formula.Powers {
		return &term.Basis{Width: width, Pieces: []term.Piece{{Scale: 1, Coef: monomials(width)[1:]}}}, nil
	}
	var points []point
	reader := l.newRowReader(part.Inputs)
	for i, w := range d.Weight {
		x, count := part.Value.Eval(reader.row(i)), d.Frequency(i)
		if w > 0 && !finite(x) {
			return nil, l.notFinite(i, part.Label, x)
		}
		if finite(x) && count > 0 && (w > 0 || d.Gap[i]) {
			points = append(points, point{x, count})
		}
	}
	slices.SortFunc(points, func(a, b point) int { return cmp.Compare(a.x, b.x) })
	distinct := len(slices.CompactFunc(slices.Clone(points), func(a, b point) bool { return a.x == b.x }))
	var basis *term.Basis
	if distinct > width && kind == formula.Orthogonal {
		basis = orthogonalPolynomials(points, width)
	} else if distinct > 1 && kind == formula.NaturalSpline {
		basis = naturalSpline(points, width)
	}
	if basis == nil {
		return nil, fmt.Errorf("%s needs more distinct values, or fewer ties at the ends, than its column has; ask for fewer than %d", part.Label, width)
	}
	return basis, nil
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
func orthogonalPolynomials(points []point, degree int) *term.Basis {
	low, high := points[0].x, points[len(points)-1].x
	piece := term.Piece{Origin: points[len(points)/2].x, Scale: high - low}
	now, before := slices.Repeat([]float64{1}, len(points)), make([]float64, len(points))
	coef, coefBefore, normBefore := []float64{1}, []float64(nil), math.Inf(1)
	for k := 0; ; k++ {
		var norm, moment float64
		for i, p := range points {
			norm += p.count * now[i] * now[i]
			moment += p.count * now[i] * now[i] * (p.x - piece.Origin) / piece.Scale
		}
		if k > 0 {
			unit := make([]float64, k+1)
			linalg.Axpy(unit, 1/math.Sqrt(norm), coef)
			piece.Coef = append(piece.Coef, unit)
		}
		if k == degree {
			return &term.Basis{Width: degree, Pieces: []term.Piece{piece}}
		}
		alpha, beta := moment/norm, norm/normBefore
		for i, p := range points {
			now[i], before[i] = ((p.x-piece.Origin)/piece.Scale-alpha)*now[i]-beta*before[i], now[i]
		}
		next := make([]float64, k+2)
		addLinearTimes(next, -alpha, 1, coef)
		linalg.Axpy(next, -beta, coefBefore)
		coef, coefBefore, normBefore = next, coef, norm
	}
}

// quantile is the usual (seventh) definition, with each point repeated by its count.
func quantile(points []point, share float64) float64 {
	total := 0.0
	for _, p := range points {
		total += p.count
	}
	at := func(rank float64) float64 {
		for _, p := range points {
			if rank -= p.count; rank < 0 {
				return p.x
			}
		}
		return points[len(points)-1].x
	}
	rank, fraction := math.Modf(max(total-1, 0) * share)
	return at(rank) + fraction*(at(rank+1)-at(rank))
}

// naturalSpline spans the cubic splines with knots at quantiles that are straight beyond the data.
// To give R's columns, it takes the B-splines but the first, and rotates them by the two Householder
// reflections that separate out the second derivatives at the ends.
func naturalSpline(points []point, width int) *term.Basis {
	low, high := points[0].x, points[len(points)-1].x
	knots := []float64{low, low, low, low}
	for k := 1; k < width; k++ {
		knot := quantile(points, float64(k)/float64(width))
		if knots = append(knots, knot); knot == low || knot == high {
			return nil
		}
	}
	knots = append(knots, high, high, high, high)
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
	if norm := math.Sqrt(linalg.Dot(x, x)); x[0] < 0 {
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
