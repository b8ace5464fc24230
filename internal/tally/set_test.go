package tally

import (
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/diff/fd"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"
)

func TestTotalsAreOfTheRowsThatHaveWeight(t *testing.T) {
	f := newFixture(t, classes, 60)
	l, byClass := f.labels, make([]float64, 3)
	var offsets, exposures, frequencies []float64
	for i, w := range l.Weight {
		if exposures = append(exposures, math.Exp(l.Offset[i])); w > 0 {
			offsets, frequencies = append(offsets, l.Offset[i]), append(frequencies, l.Freq[i])
			byClass[int(l.Y[i])] += w
		}
	}
	requireClose(t, "classes", f.Classes, byClass, 1e-14)
	requireClose(t, "totals",
		[]float64{f.Total, f.Observations, f.MeanY, f.MeanOffset, f.MeanExposure, f.LowOffset, f.HighOffset},
		[]float64{
			floats.Sum(l.Weight), floats.Sum(frequencies), stat.Mean(l.Y, l.Weight), stat.Mean(l.Offset, l.Weight), stat.Mean(exposures, l.Weight),
			slices.Min(offsets), slices.Max(offsets),
		}, 1e-14)

	reversed := newFixture(t, classes, 60, func(l *Labels) { slices.Reverse(l.Y); slices.Reverse(l.Weight) })
	changed := newFixture(t, classes, 60, func(l *Labels) { l.Weight[4]++ })
	if reversed.Fingerprint != f.Fingerprint || reversed.Order == f.Order || changed.Fingerprint == f.Fingerprint {
		t.Errorf("fingerprints %d, %d reversed and %d changed; orders %d and %d reversed", f.Fingerprint, reversed.Fingerprint, changed.Fingerprint, f.Order, reversed.Order)
	}
}

func TestTheObservedGramMatrixIsTheSlopeOfTheGradient(t *testing.T) {
	for name := range likelihoods {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, name, 60)
			want := mat.NewDense(f.Size(), f.Size(), nil)
			fd.Jacobian(want, func(grad, coef []float64) { copy(grad, evaluated(t, f.Set, coef)[1:]) }, f.coef, &fd.JacobianSettings{Formula: fd.Central})
			for _, set := range [][]int{upTo(0, f.Size()), {1, 2, f.Size() - 1}, {f.Size() - 1}} {
				got := must(f.Gram(t.Context(), Gram{Weights: Weights{Kind: Observed, Coef: f.coef}, Set: set}))
				for a, i := range set {
					for b, j := range set {
						requireClose(t, "an entry", []float64{*got.At(a, b)}, []float64{want.At(i, j)}, 1e-8)
					}
				}
			}
			_, diagonal, err := f.Moments(t.Context(), Weights{Kind: Observed, Coef: f.coef})
			for j, got := range must(diagonal, err) {
				requireClose(t, "the diagonal", []float64{got}, []float64{want.At(j, j)}, 1e-8)
			}
		})
	}
}

func TestASampleStandsForAllTheRows(t *testing.T) {
	f := newFixture(t, logistic, 40_000)
	q := Gram{Weights: Weights{Kind: Fisher, Coef: f.coef}, Set: upTo(0, columns)}
	want := must(f.Gram(t.Context(), q)).Flat()
	sample, rows, err := f.Sample(t.Context(), 10_000, 100)
	if err != nil || rows < 9000 || rows > 12_000 {
		t.Fatalf("%d rows (%v)", rows, err)
	}
	defer sample.Free()
	requireClose(t, "a copy's total weight", []float64{sample.Total}, []float64{f.Total}, 0.05)
	requireClose(t, "its Gram matrix", must(sample.Gram(t.Context(), q)).Flat(), want, 0.01)
	q.Share = 0.25
	requireClose(t, "a sampled Gram matrix", must(f.Gram(t.Context(), q)).Flat(), want, 0.01)
}

func TestADualPointsCostMatchesItsDefinition(t *testing.T) {
	f := newFixture(t, logistic, 60)
	then, step := f.normals(columns), f.normals(columns)
	var want DualCost
	for i, w := range f.labels.Weight {
		if x := f.x.RawRowView(i); w > 0 {
			weight, now := w/(2+2*math.Cosh(floats.Dot(x, then)+f.labels.Offset[i])), w/(2+2*math.Cosh(f.eta(i, 0)))
			change := weight * floats.Dot(x, step)
			want = DualCost{
				Quadratic: want.Quadratic + change*change/now/f.Total, Largest: max(want.Largest, math.Abs(change)/now),
				Norm: math.Hypot(want.Norm, change/f.Total), Excess: max(want.Excess, weight/now), Heaviest: max(want.Heaviest, weight/f.Total),
			}
		}
	}
	list := func(c DualCost) []float64 { return []float64{c.Quadratic, c.Largest, c.Norm, c.Excess, c.Heaviest} }
	q := Dual{Hessian: Gram{Weights: Weights{Kind: Fisher, Coef: then}}, Coef: f.coef, Step: step}
	requireClose(t, "the cost", list(must(f.DualCost(t.Context(), q))), list(want), 1e-12)

	q.Hessian.Lasting = true // It then only bounds the curvatures.
	for k, got := range list(must(f.DualCost(t.Context(), q))) {
		if exact := list(want)[k]; !(got >= exact*(1-1e-12) && got < 10*exact) {
			t.Errorf("under a lasting Hessian, part %d is %g, for %g", k, got, exact)
		}
	}
}

func TestAnExpectedQuestionSharesAPass(t *testing.T) {
	f := newFixture(t, logistic, 60)
	parts, rows := f.inParts(t, 20)
	q, before := Gram{Set: upTo(0, columns)}, rows.passes
	parts.Expect(q)
	evaluated(t, parts, f.coef)
	for range 2 { // The first answer is the caller's to change.
		requireClose(t, "the Gram matrix", must(parts.Gram(t.Context(), q)).Flat(), must(f.Gram(t.Context(), q)).Flat(), 1e-12)
	}
	if rows.passes != before+1 {
		t.Errorf("%d passes", rows.passes-before)
	}
	q.Set = []int{1, 2}
	requireClose(t, "another of the same type", numbers(t, parts, q), numbers(t, f.Set, q), 1e-12)
}
