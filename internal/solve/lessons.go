package solve

import (
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/internal/penalty"
)

// A lesson is a BFGS update of a Hessian, kept apart from it. Along a path the next step is much like the last, so it pays twice.
type lesson struct {
	pair
	asMade         []float64 // The change in the gradient that the Hessian foretold,
	expected       []float64 // and that it did after the earlier lessons.
	seen, foretold float64   // The curvature along the step, and that expected.
}

type lessons []lesson

// addTimes adds what the lessons add to the Hessian's product with v.
func (all lessons) addTimes(dst, v []float64) {
	for _, l := range all {
		linalg.Axpy(dst, linalg.Dot(l.y, v)/l.seen, l.y)
		linalg.Axpy(dst, -linalg.Dot(l.expected, v)/l.foretold, l.expected)
	}
}

// with returns the last few and one more, for a Hessian h. A curvature that is below the noise teaches nothing.
func (all lessons) with(step pair, h linalg.Matrix, noise float64) lessons {
	const most = 8
	latest := lesson{pair: step, asMade: h.TransposeTimes(step.s)}
	if !(linalg.Dot(step.s, latest.asMade) > noise) {
		return all
	}
	return append(all[max(0, len(all)+1-most):], latest).reworked()
}

// extended is for a Hessian with more rows, in which the gradient is taken to have changed as they foretell.
func (all lessons) extended(rows linalg.Matrix) lessons {
	for k := range all {
		l := &all[k]
		for a := range rows.Rows {
			change := linalg.Dot(l.s, rows.Row(a))
			l.y, l.asMade = append(l.y, change), append(l.asMade, change)
		}
		l.s = append(l.s, make([]float64, rows.Rows)...)
	}
	return all.reworked()
}

// reworked works out each from those before it, and drops any whose curvature is too far from that expected to be believed.
func (all lessons) reworked() (kept lessons) {
	for _, l := range all {
		l.expected = append(l.expected[:0], l.asMade...)
		kept.addTimes(l.expected, l.s)
		if l.seen, l.foretold = linalg.Dot(l.s, l.y), linalg.Dot(l.s, l.expected); l.seen > 0.1*l.foretold && l.seen < 10*l.foretold {
			kept = append(kept, l)
		}
	}
	return kept
}

// inverse corrects that of the Hessian on a face, by the lessons that were mostly about that face.
func (all lessons) inverse(face penalty.Face, asMade func([]float64)) func([]float64) {
	var pairs history
	for _, l := range all {
		own := pair{slices.Clone(l.s), slices.Clone(l.y)}
		face.AddCurvatureTimes(own.y, own.s)
		if linalg.Dot(face.Restrict(own.s), face.Restrict(own.y)) > 0.9*l.seen {
			pairs = append(pairs, own)
		}
	}
	return func(x []float64) { floats.ScaleTo(x, -1, pairs.direction(x, asMade, false)) }
}
