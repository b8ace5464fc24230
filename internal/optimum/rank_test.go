package optimum

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
)

// withColumns has an intercept and two normal columns, and then what a function makes of those and of noise.
func withColumns(more func(a, b, noise float64) []float64) data {
	d := random(100, 3, func(rng *rand.Rand, _ []float64) float64 { return float64(rng.IntN(2)) })
	for i, x := range d.x {
		d.x[i] = append(x, more(x[1], x[2], math.Sin(float64(i*i)))...)
	}
	return d
}

func TestOfDependentColumnsTheLaterAreAliased(t *testing.T) {
	for name, c := range map[string]struct {
		more func(a, b, noise float64) []float64
		want []int
	}{
		"independent":              {func(a, b, noise float64) []float64 { return []float64{a * b, noise} }, nil},
		"nearly a copy":            {func(a, _, noise float64) []float64 { return []float64{a + 1e-8*noise} }, nil},
		"Unix seconds":             {func(_, _, noise float64) []float64 { return []float64{1.7e9 + 10*noise} }, nil},
		"tiny":                     {func(_, _, noise float64) []float64 { return []float64{1e-30 * noise} }, nil},
		"a copy":                   {func(a, _, noise float64) []float64 { return []float64{a, noise} }, []int{3}},
		"a copy but for rounding":  {func(a, _, noise float64) []float64 { return []float64{a + 1e-14*noise} }, []int{3}},
		"constants":                {func(_, _, noise float64) []float64 { return []float64{0, noise, 0.1} }, []int{3, 5}},
		"sums, in different units": {func(a, b, noise float64) []float64 { return []float64{noise, 1e6 * (a - noise), 1e-6 * (b + 3)} }, []int{4, 5}},
	} {
		t.Run(name, func(t *testing.T) {
			d := withColumns(c.more)
			p := d.shiftedBy(t, logitModel, nil)
			aliased := must(p.Aliased(t.Context()))
			if !slices.Equal(aliased.Columns, c.want) {
				t.Fatalf("columns %d are aliased, want %d", aliased.Columns, c.want)
			} else if c.want == nil {
				return
			}
			mixture, _, err := p.Dependence(t.Context(), aliased)
			if err != nil || slices.ContainsFunc(c.want, func(j int) bool { return mixture[j] == 0 }) {
				t.Fatalf("the dependence is %g (%v)", mixture, err)
			}
			p.X.Unshift(mixture)
			for _, x := range d.x {
				requireClose(t, "a row times the dependence", []float64{floats.Dot(x, mixture)}, []float64{0}, 1e-9)
			}
		})
	}
}

func TestRowsWithNoWeightDoNotMakeAColumnIndependent(t *testing.T) {
	d := withColumns(func(a, _, _ float64) []float64 { return []float64{a} })
	d.x[0][3], d.weight = 5, slices.Repeat([]float64{1}, len(d.y))
	for weight, want := range [][]int{{3}, nil} {
		d.weight[0] = float64(weight)
		if got := must(d.problem(t, logitModel).Aliased(t.Context())).Columns; !slices.Equal(got, want) {
			t.Errorf("with a weight of %d, columns %d are aliased", weight, got)
		}
	}
}

func TestRegressRecoversACombination(t *testing.T) {
	p := withColumns(func(a, b, _ float64) []float64 { return []float64{3 - 2*a, a + 5*b} }).problem(t, logitModel)
	fits := must(p.Regress(t.Context(), []int{3, 4}, []int{0, 1, 2}))
	requireClose(t, "both fits", slices.Concat(fits.Row(0), fits.Row(1)), []float64{3, -2, 0, 0, 1, 5}, 1e-10)
}
