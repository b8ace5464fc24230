package linalg

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func vector(values []float64) Matrix { return FromFlat(values, 1, len(values)) }

func TestAnUpdatedFactorSolvesItsNewMatrix(t *testing.T) {
	rng := rand.New(rand.NewPCG(7, 7))
	whole, kept := gram(random(rng, 90, 200)), Indices(5)
	factor, err := Factor(t.Context(), whole.Principal(kept), 0)
	if err != nil {
		t.Fatal(err)
	}
	for range 600 {
		j := rng.IntN(whole.Rows)
		if at := slices.Index(kept, j); at >= 0 {
			factor.Remove(at)
			kept = slices.Delete(kept, at, at+1)
		} else {
			kept = append(kept, j)
			factor.Append(Pick(whole.Row(j), kept), 0)
		}
		want := random(rng, 1, len(kept)).Row(0)
		got := whole.Principal(kept).TransposeTimes(want)
		factor.Solve(got)
		requireClose(t, "the solution", vector(got), vector(want), 1e-10)
	}
}

func TestAMatrixIsBorderedInPlaceOrNot(t *testing.T) {
	whole, grown := gram(random(rand.New(rand.NewPCG(8, 8)), 140, 9)), Matrix{}
	for _, order := range []int{1, 4, 20, 60, 61, 128, 140} {
		grown = grown.Bordered(whole.View(grown.Rows, 0, order-grown.Rows, order))
		requireClose(t, "the corner", grown, whole.View(0, 0, order, order), 0)
	}
}

func TestDotsOfScatteredColumnsMatchLoops(t *testing.T) {
	rng := rand.New(rand.NewPCG(9, 9))
	for length := 1; length < 14; length++ {
		x, vectors, starts := random(rng, 1, 40).Row(0), random(rng, 1+length%7, length), rng.Perm(25)[:length]
		want, all, first := New(length, vectors.Rows), New(length, vectors.Rows), make([]float64, length)
		for k, start := range starts {
			for j := range vectors.Rows {
				for i, v := range vectors.Row(j) {
					*want.At(k, j) += v * x[start+i]
				}
			}
		}
		AddAllDots(all, x, starts, vectors)
		Dots(first, x, starts, vectors.Row(0))
		requireClose(t, "AddAllDots", all, want, 1e-13)
		requireClose(t, "Dots", vector(first), want.Transposed().View(0, 0, 1, length), 1e-13)
	}
}
