package benchmarks

import (
	"fmt"
	"testing"

	"github.com/glmx/glmx/internal/backend/backendtest"
	"github.com/glmx/glmx/internal/closedform"
	"github.com/glmx/glmx/table"
)

func requireAgreement(t *testing.T, kind, family string, rows table.Slices, coefs ...[]float64) {
	t.Helper()
	contest, err := NewContest(t.Context(), kind, family, rows)
	if err != nil {
		t.Fatal(err)
	}
	defer contest.Free()
	for _, coef := range coefs {
		var results [3][2][]float64
		for i, c := range []Contender{contest.Autodiff, contest.Closed, closedform.Loop{Family: family, X: rows.X, Y: rows.Y}} {
			if results[i][0], err = c.Gradient(t.Context(), coef); err == nil {
				results[i][1], err = c.Hessian(t.Context(), coef)
			}
			for order, got := range results[i] {
				if err != nil || !(Difference(got, results[0][order]) <= 1e-12) {
					t.Fatalf("%s at %v: contender %d has derivative %d = %v, and autodiff %v (%v)", family, coef, i, order+1, got, results[0][order], err)
				}
			}
		}
	}
}

func TestAutodiffMatchesTheClosedForms(t *testing.T) {
	backendtest.Each(t, func(t *testing.T, kind string) {
		for _, family := range Families {
			rows, coef := Simulate(family, Size{70_001, 7})
			requireAgreement(t, kind, family, rows, coef, make([]float64, len(coef)))
		}
		// Each row has a column to itself, so a tiny derivative is not lost beside a large one.
		for _, eta := range []float64{0, 40, -40, 800, -800} {
			rows := table.Slices{X: [][]float64{{1, 0}, {0, 1}}, Y: []float64{1, 0}}
			requireAgreement(t, kind, closedform.Logistic, rows, []float64{eta, -eta}, []float64{eta, eta})
		}
	})
}

func BenchmarkGradient(b *testing.B) { benchmark(b, closedform.Logistic) }

func BenchmarkPoissonGradient(b *testing.B) { benchmark(b, closedform.Poisson) }

func BenchmarkMultinomialGradient(b *testing.B) { benchmark(b, closedform.Multinomial) }

func benchmark(b *testing.B, family string) {
	for _, size := range Sizes {
		rows, coef := Simulate(family, size)
		label := fmt.Sprintf("%dx%d", size.Rows, size.Columns)
		run := func(name string, c Contender) {
			b.Run(name, func(b *testing.B) {
				_, err := c.Gradient(b.Context(), coef) // Compiles.
				for b.Loop() && err == nil {
					_, err = c.Gradient(b.Context(), coef)
				}
				if err != nil {
					b.Fatal(err)
				}
			})
		}
		for _, kind := range Available() {
			contest, err := NewContest(b.Context(), kind, family, rows)
			if err != nil {
				b.Fatal(err)
			}
			run(kind+"/"+label+"/autodiff", contest.Autodiff)
			run(kind+"/"+label+"/closed", contest.Closed)
			contest.Free()
		}
		run("loop/"+label, closedform.Loop{Family: family, X: rows.X, Y: rows.Y})
	}
}
