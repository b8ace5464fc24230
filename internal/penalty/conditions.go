package penalty

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/glmx/glmx/internal/linalg"
)

// Residuals overwrites dst with the objective's least subgradient at coef, where the loss has the given slopes. It is zero at an optimum.
func (p Penalty) Residuals(dst, coef, slopes []float64) {
	for group := range p.Each() {
		p.residuals(dst, group, coef, slopes)
	}
}

func (p Penalty) residuals(dst []float64, group []int, coef, slopes []float64) {
	if norm := p.norm(group, coef); norm > 0 || p.L1[group[0]] == 0 {
		for _, j := range group {
			dst[j] = p.unblocked(j, coef[j], slopes[j]+p.Ridge[j]*coef[j]+p.normSlope(j, coef[j], norm))
		}
		return
	}
	squares := 0.0
	for _, j := range group {
		dst[j] = p.unblocked(j, 0, slopes[j])
		squares += (dst[j] / p.L1[j]) * (dst[j] / p.L1[j])
	}
	share := 0.0
	if squares > 1 {
		share = 1 - 1/math.Sqrt(squares)
	}
	for _, j := range group {
		dst[j] *= share
	}
}

// normSlope is that of a group's norm in its coefficient j, at c.
func (p Penalty) normSlope(j int, c, norm float64) float64 {
	if norm == 0 {
		return 0
	}
	return p.L1[j] * (p.L1[j] * c / norm)
}

// Pulls says how hard the loss's slopes pull each coefficient's group away from zero, which holds it up to a pull of 1. The pull
// is infinite where nothing holds. Each slope may be off by the doubt times its column's norm, and the pulls are then the worst.
// A zero whose norm is zero cannot move, and has none. The result reuses room, which may be nil.
func (p Penalty) Pulls(room, coef, slopes, norms []float64, doubt float64) []float64 {
	pulls := slices.Grow(room[:0], len(coef))[:len(coef)]
	for j, norm := range norms {
		switch slope, off := slopes[j], doubt*norm; {
		case coef[j] != 0 || p.L1[j] == 0 && norm > 0:
			pulls[j] = math.Inf(1)
		case norm == 0:
			pulls[j] = 0
		case p.Lower == nil:
			pulls[j] = (math.Abs(slope) + off) / p.L1[j]
		default:
			pulls[j] = max(p.unblocked(j, 0, slope+off), -p.unblocked(j, 0, slope-off)) / p.L1[j]
		}
	}
	for first, group := range p.Groups {
		if len(group) < 2 || group[0] != first {
			continue
		}
		pull := floats.Norm(linalg.Pick(pulls, group), 2)
		for _, j := range group {
			if norms[j] > 0 {
				pulls[j] = pull
			}
		}
	}
	return pulls
}

// Gap returns what the residuals at coef add to a duality gap, for an objective of the given size. A coefficient with no
// penalty adds nothing or everything, and so only says whether it is settled. Curvatures are the Hessian's diagonal, which
// tells how much of a residual may be rounding.
//
// Each group's is charged to the cheaper of two parts. The ridge takes its square. The L1 part takes it to first order, and
// the dual point may then have to shrink to be feasible, which costs that share of the size.
func (p Penalty) Gap(coef, residuals, curvatures []float64, size float64) (gap float64, settled bool) {
	shrink := 0.0
	settled = true
	for group := range p.Each() {
		norm, byRidge, byL1, squares, isOff := p.norm(group, coef), 0.0, 0.0, 0.0, false
		for _, j := range group {
			off := residuals[j]
			if off != 0 {
				rounding := 1e-14*math.Sqrt(curvatures[j]*size) + 1e-15*(p.L1[j]+p.Ridge[j]*math.Abs(coef[j]))
				off = math.Copysign(max(0, math.Abs(off)-rounding), off)
			}
			if off != 0 {
				isOff, byRidge, byL1 = true, byRidge+off*off/(2*p.Ridge[j]), byL1+off*coef[j]
			}
			dual := (p.normSlope(j, coef[j], norm) - off) / p.L1[j]
			squares += dual * dual
		}
		switch first := group[0]; {
		case !isOff:
		case p.Exempts(first):
			settled = false
		case p.L1[first] == 0:
			gap += byRidge
		default:
			over := math.Sqrt(squares)
			if norm > 0 {
				over = max(0, over-1)
			}
			if byL1 = max(0, byL1); byRidge <= byL1+over*size {
				gap += byRidge
			} else {
				gap, shrink = gap+byL1, max(shrink, over)
			}
		}
	}
	return gap + shrink*size, settled
}
