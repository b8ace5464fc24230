package solve

import (
	"context"
	"math"
	"slices"

	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/internal/penalty"
)

// A workingSet is the coefficients of a lasso that are not zero, and those nearest to entering, with a Hessian on them.
type workingSet struct {
	set     []int
	hessian Hessian // As it was made, for proofs,
	lessons lessons // and what steps have taught since, for steering.
	madeAt  []float64
	waste   float64 // Evaluations that a better Hessian would have saved.

	factor   *linalg.Cholesky // Of the Hessian and the penalty's curvature,
	factored []int            // on these places in the set.
	solves   int              // That it has made beyond those that an exact one would have.
}

// Strongest lists the coefficients whose pull is above least, and then more until it has so many, in whole groups. It lists
// no more than most that have a finite pull, and none with no pull.
func Strongest(pulls []float64, least float64, fewest, most int) (chosen []int) {
	var finite []float64
	above := 0
	for _, pull := range pulls {
		if pull > 0 && !math.IsInf(pull, 1) {
			if finite = append(finite, pull); pull > least {
				above++
			}
		}
	}
	threshold := math.SmallestNonzeroFloat64
	if count := min(max(above, fewest), most); count == above && above > 0 {
		threshold = math.Nextafter(least, math.Inf(1))
	} else if count < len(finite) {
		threshold = kthLargest(finite, max(count, 1))
	}
	for j, pull := range pulls {
		if pull >= threshold {
			chosen = append(chosen, j)
		}
	}
	return chosen
}

// kthLargest counts from 1. Of many values it takes a sample, since sorting those of a wide model would cost more than its passes.
func kthLargest(values []float64, k int) float64 {
	stride := max(1, min(k/16, len(values)/1024))
	sample := make([]float64, 0, len(values)/stride+1)
	for i := 0; i < len(values); i += stride {
		sample = append(sample, values[i])
	}
	slices.Sort(sample)
	return sample[max(0, len(sample)-k/stride)]
}

// outside returns the pulls with those of the set made zero.
func (w *workingSet) outside(pulls []float64) []float64 {
	for _, j := range w.set {
		pulls[j] = 0
	}
	return pulls
}

// extend takes in more coefficients, under the Hessian's own weights.
func (w *workingSet) extend(ctx context.Context, more []int) error {
	added, err := w.hessian.Extend(ctx, more)
	if err != nil {
		return err
	}
	w.set, w.hessian.Matrix = append(w.set, more...), w.hessian.Bordered(added)
	w.lessons = w.lessons.extended(added)
	return nil
}

// asMade is the curvature of proofs.
func (w *workingSet) asMade() curvature {
	h := w.hessian.Matrix
	c := curvature{matrix: h, diagonal: make([]float64, h.Rows), precondition: w.precondition}
	for a := range c.diagonal {
		c.diagonal[a] = *h.At(a, a)
	}
	c.times = func(_ context.Context, v []float64) ([]float64, error) { return h.TransposeTimes(v), nil }
	return c
}

// learnt is that of steps.
func (w *workingSet) learnt() curvature {
	c := w.asMade()
	c.lessons = w.lessons
	c.precondition = func(ctx context.Context, face penalty.Face) (func([]float64), error) {
		inverse, err := w.precondition(ctx, face)
		return w.lessons.inverse(face, inverse), err
	}
	return c
}

// flatness is added to the diagonal as a share of it, so that a flat direction is followed to an edge.
const flatness = 1e-10

// precondition brings the factor to a face of the set's coefficients: by updates if few have changed, and it is still good.
func (w *workingSet) precondition(ctx context.Context, face penalty.Face) (inverse func([]float64), err error) {
	covered, gone := make([]bool, len(w.set)), 0
	for _, a := range w.factored {
		if covered[a] = true; face.Held[a] {
			gone++
		}
	}
	var added []int
	for a, held := range face.Held {
		if !held && !covered[a] {
			added = append(added, a)
		}
	}
	// A new factor costs about as much as this many additions or solves. A removal costs four.
	if price := 16 + len(w.factored)/16; w.factor == nil || 4*gone+len(added) > price || w.solves > price {
		err = w.refactor(ctx, face, slices.DeleteFunc(append(w.factored, added...), func(a int) bool { return face.Held[a] }))
	} else {
		w.update(face, added)
	}
	const expected = 5
	solves := 0
	return func(x []float64) {
		own := linalg.Pick(x, w.factored)
		w.factor.Solve(own)
		if linalg.Place(x, w.factored, own); solves >= expected && (face.Groups != nil || slices.Max(face.Ridge) > 0) {
			w.solves++ // The penalty's curvature has changed.
		}
		solves++
	}, err
}

// preconditionAll is for a face of all the coefficients, of which those outside the set have only their diagonal.
func (w *workingSet) preconditionAll(pen penalty.Penalty, diagonal *Diagonal) preconditioner {
	own, entries := pen.On(w.set), diagonal.uncentred()
	return func(ctx context.Context, face penalty.Face) (func([]float64), error) {
		inverse, err := w.precondition(ctx, own.Face(linalg.Pick(face.At, w.set)))
		return func(x []float64) {
			inSet := linalg.Pick(x, w.set)
			inverse(inSet)
			for j := range x {
				if x[j] != 0 && entries[j] > 0 {
					x[j] /= entries[j] + face.Curvature(j, j)
				}
			}
			linalg.Place(x, w.set, inSet)
		}, err
	}
}

func (w *workingSet) refactor(ctx context.Context, face penalty.Face, places []int) (err error) {
	h := w.hessian.Principal(places)
	for i, a := range places {
		row := h.Row(i)
		for k := 0; face.Groups != nil && face.Groups[a] != nil && k < i; k++ {
			row[k] += face.Curvature(a, places[k])
		}
		row[i] = (row[i] + face.Curvature(a, a)) * (1 + flatness)
	}
	w.factored, w.solves = places, 0
	w.factor, err = linalg.Factor(ctx, h, 0)
	return err
}

func (w *workingSet) update(face penalty.Face, added []int) {
	for k, a := range slices.Backward(w.factored) {
		if face.Held[a] {
			w.factor.Remove(k)
		}
	}
	w.factored = slices.DeleteFunc(w.factored, func(a int) bool { return face.Held[a] })
	for _, a := range added {
		w.factored = append(w.factored, a)
		column := linalg.Pick(w.hessian.Row(a), w.factored)
		for k, b := range w.factored {
			column[k] += face.Curvature(a, b)
		}
		w.factor.Append(column, flatness)
	}
}
