package sample_test

import (
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/glmx/glmx/internal/sample"
)

// chance runs from 0 to more than 1.
func chance(row int) float64 { return float64(row%13) / 10 }

func TestASampleDoesNotDependOnTheSplitAndLiesWithinALargerOne(t *testing.T) {
	whole, parts := sample.Draw(0, 0, 1000, chance), sample.Draw(0, 0, 37, chance)
	for _, span := range [][3]int{{0, 37, 500}, {500, 0, 1}, {490, 11, 510}} {
		for _, row := range sample.Draw(span[0], span[1], span[2], func(i int) float64 { return chance(span[0] + i) }) {
			parts = append(parts, sample.Row{Index: span[0] + row.Index, Weight: row.Weight})
		}
	}
	if !slices.Equal(parts, whole) {
		t.Errorf("in parts %v, and whole %v", parts, whole)
	}
	smaller := sample.Draw(0, 0, 1000, func(i int) float64 { return chance(i) / 3 })
	for _, row := range smaller {
		if !slices.ContainsFunc(whole, func(other sample.Row) bool { return other.Index == row.Index }) {
			t.Errorf("row %d is only in the smaller sample", row.Index)
		}
	}
}

func TestWeightsEstimateTheTotal(t *testing.T) {
	const rows = 13 * 40_000
	twos := slices.Repeat([]float64{2}, rows)
	for name, c := range map[string]struct {
		sample.Sample
		share, tolerance float64
	}{
		"all":        {nil, 1, 0},
		"none":       {sample.Draw(0, 0, rows, func(int) float64 { return 0 }), 0, 0},
		"systematic": {sample.Systematic(rows, 2, 8), 1, 0},
		"drawn":      {sample.Draw(0, 0, rows, chance), 12.0 / 13, 0.015}, // Three standard errors.
	} {
		if got := floats.Sum(c.Weigh(twos)) / (2 * rows); !(math.Abs(got-c.share) <= c.tolerance) {
			t.Errorf("%s: a share of %g, want %g", name, got, c.share)
		}
	}
}

func TestStrataShuffleTheRowsOfEachClassThatHaveWeight(t *testing.T) {
	y, weight, want := make([]float64, 60), make([]float64, 60), make([][]int, 3)
	for i := range y {
		if y[i], weight[i] = float64(i%3), float64(i%4); weight[i] > 0 {
			want[i%3] = append(want[i%3], i)
		}
	}
	for class, rows := range sample.Strata(y, weight, 3, 1) {
		again, other := sample.Strata(y, weight, 3, 1)[class], sample.Strata(y, weight, 3, 2)[class]
		if !slices.Equal(slices.Sorted(slices.Values(rows)), want[class]) || !slices.Equal(rows, again) || slices.Equal(rows, other) {
			t.Errorf("class %d has %d, then %d, and %d under another seed", class, rows, again, other)
		}
	}
	if all := sample.Strata(y, weight, 0, 1); len(all) != 1 || len(all[0]) != 45 {
		t.Errorf("with no classes: %d", all)
	}
}
