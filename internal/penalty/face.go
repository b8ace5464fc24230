package penalty

import (
	"math"
	"slices"
)

// A Face is the neighbourhood of a point in which a penalty is smooth: its zeros and the coefficients at a bound are held.
type Face struct {
	Penalty
	At   []float64
	Held []bool

	norms []float64 // Of each coefficient's group.
}

// Face returns that of coef, which must not change while it is in use.
func (p Penalty) Face(coef []float64) Face {
	f := Face{p, coef, make([]bool, len(coef)), make([]float64, len(coef))}
	for group := range p.Each() {
		norm := p.norm(group, coef)
		for _, j := range group {
			f.Held[j], f.norms[j] = norm == 0 && p.L1[j] > 0 || p.IsAtBound(j, coef[j]), norm
		}
	}
	return f
}

// Restrict zeroes the entries of v that are held, and returns it.
func (f Face) Restrict(v []float64) []float64 {
	for j, held := range f.Held {
		if held {
			v[j] = 0
		}
	}
	return v
}

// Curvature is the penalty's between two coefficients.
func (f Face) Curvature(i, j int) (entry float64) {
	if i == j {
		entry = f.Ridge[j]
	}
	if f.Groups == nil || f.norms[j] == 0 || f.Groups[i] == nil || f.Groups[j] == nil || f.Groups[i][0] != f.Groups[j][0] {
		return entry
	}
	across := -f.normSlope(i, f.At[i], f.norms[j]) * f.normSlope(j, f.At[j], f.norms[j])
	if i == j {
		across = max(0, across+f.L1[j]*f.L1[j])
	}
	return entry + across/f.norms[j]
}

// AddCurvatureTimes adds the matrix of those times v.
func (f Face) AddCurvatureTimes(dst, v []float64) {
	if f.AddProduct(dst, 1, v); f.Groups == nil {
		return
	}
	for group := range f.Each() {
		if norm := f.norms[group[0]]; len(group) > 1 && norm > 0 {
			along := f.inner(group, f.At, v) / (norm * norm)
			for _, j := range group {
				dst[j] += f.L1[j] * f.L1[j] * (v[j] - along*f.At[j]) / norm
			}
		}
	}
}

// Inwards returns changes to the residuals that add up to so much of a [Penalty.Gap], if they are solved for. They put the dual point
// well within the L1 part's limits, by shares of each coefficient's scale, so that a solution can be far rougher and still be feasible.
func (f Face) Inwards(curvatures []float64, gap float64) []float64 {
	aim, cost := make([]float64, len(f.At)), 0.0
	if gap == 0 || f.Groups != nil { // A group's residual also turns it, which is not worth the trouble.
		return aim
	}
	for j, c := range f.At {
		if !f.Held[j] && f.L1[j] > 0 {
			aim[j] = math.Sqrt(curvatures[j])
			cost += aim[j] * math.Abs(c)
		}
	}
	for j, scale := range aim {
		if scale > 0 {
			aim[j] = -math.Copysign(min(scale*gap/cost, f.L1[j]/2, 1e-3*scale*math.Sqrt(gap)), f.At[j])
		}
	}
	return aim
}

// toZero is the share of a step at which a group has turned away from where it points.
func (f Face) toZero(group []int, step []float64) float64 {
	if along := f.inner(group, f.At, step); along < 0 {
		norm := f.norms[group[0]]
		return -norm * norm / along
	}
	return math.Inf(1)
}

// toBound is the share of a step d at which coefficient j, now at c, meets a bound, and that bound.
func (p Penalty) toBound(j int, c, d float64) (share, bound float64) {
	if p.Lower == nil || d == 0 {
		return math.Inf(1), 0
	}
	bound = p.Clip(j, math.Copysign(math.Inf(1), d))
	return (bound - c) / d, bound
}

// Reach is the share of a step at which it leaves the face.
func (f Face) Reach(step []float64) float64 {
	reach := math.Inf(1)
	for group := range f.Each() {
		if share := f.toZero(group, step); share < reach {
			reach = share
		}
		for k := 0; f.Lower != nil && k < len(group); k++ {
			share, _ := f.toBound(group[k], f.At[group[k]], step[group[k]])
			reach = min(reach, share)
		}
	}
	return reach
}

// Advance takes a share of a step, in which each coefficient stops at the edge of the face. It returns the
// point, which is exact at the edges, and the move, which keeps its digits where the point cannot.
func (f Face) Advance(share float64, step []float64) (to, move []float64) {
	to, move = slices.Clone(f.At), make([]float64, len(step))
	for group := range f.Each() {
		isZero := share >= f.toZero(group, step)
		for _, j := range group {
			switch limit, bound := f.toBound(j, f.At[j], step[j]); {
			case isZero:
				to[j] = f.Clip(j, 0)
				move[j] = to[j] - f.At[j]
			case share >= limit:
				to[j], move[j] = bound, bound-f.At[j]
			default:
				move[j] = share * step[j]
				to[j] = f.Clip(j, f.At[j]+move[j])
			}
		}
	}
	return to, move
}

// Release finds a move downhill for those of a group that the face holds, if there is one, and writes it to their places in move.
// The loss has the given slopes, and a curvature between two coefficients. It returns the least that the move gains.
func (f Face) Release(move []float64, group []int, slopes []float64, curvature func(i, j int) float64) (gain float64) {
	if len(group) == 1 && !f.Held[group[0]] {
		return 0
	}
	f.residuals(move, group, f.At, slopes)
	norm, fall := f.norms[group[0]], 0.0
	for _, j := range group {
		residual := move[j]
		if move[j] = 0; f.Held[j] && residual != 0 {
			if move[j] = -residual; len(group) > 1 {
				move[j] /= f.L1[j] * f.L1[j] // The steepest way in the group's own norm.
			}
			fall -= residual * move[j]
		}
	}
	if fall == 0 {
		return 0
	}
	square, length := 0.0, f.toZero(group, move)
	if len(group) > 1 && norm > 0 {
		square = f.inner(group, move, move) / norm // The norm is nowhere above that parabola.
	}
	for _, i := range group {
		share, _ := f.toBound(i, f.At[i], move[i])
		square, length = square+f.Ridge[i]*move[i]*move[i], min(length, share)
		for _, j := range group {
			square += move[i] * curvature(i, j) * move[j]
		}
	}
	if length = min(length, fall/max(0, square)); math.IsInf(length, 1) {
		length = 0
	}
	for _, j := range group {
		move[j] *= length
	}
	return length * (fall - length*square/2)
}
