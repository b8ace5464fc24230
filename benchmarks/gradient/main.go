// Command gradient prints the time and the accuracy of autodiff beside those of the closed forms,
// for every backend that starts here.
package main

import (
	"context"
	"fmt"
	"time"

	"github.com/glmx/glmx/benchmarks"
	"github.com/glmx/glmx/internal/closedform"
)

type quantity func(benchmarks.Contender, context.Context, []float64) ([]float64, error)

func main() {
	fmt.Println("| family | backend | size | what | autodiff, ms | closed graph, ms | Go loop, ms | difference | compiling autodiff, ms | compiling closed, ms |")
	fmt.Println("| --- | --- | --- | --- | --: | --: | --: | --: | --: | --: |")
	for _, family := range benchmarks.Families {
		for _, kind := range benchmarks.Available() {
			for _, size := range benchmarks.Sizes {
				compare(context.Background(), family, kind, size)
			}
		}
	}
}

func compare(ctx context.Context, family, kind string, size benchmarks.Size) {
	rows, coef := benchmarks.Simulate(family, size)
	contest := benchmarks.Must(benchmarks.NewContest(ctx, kind, family, rows))
	defer contest.Free()
	for _, q := range []struct {
		name    string
		rounds  int
		compute quantity
	}{{"gradient", 31, benchmarks.Contender.Gradient}, {"Hessian", 5, benchmarks.Contender.Hessian}} {
		var calls []func() []float64
		for _, c := range []benchmarks.Contender{contest.Autodiff, contest.Closed, closedform.Loop{Family: family, X: rows.X, Y: rows.Y}} {
			calls = append(calls, func() []float64 { return benchmarks.Must(q.compute(c, ctx, coef)) })
		}
		t := benchmarks.Time(q.rounds, calls...)
		fmt.Printf("| %s | %s | %d × %d | %s | %.3g | %.3g | %.3g | %.0e | %.0f | %.0f |\n", family, kind, size.Rows, size.Columns, q.name,
			ms(t[0].Median), ms(t[1].Median), ms(t[2].Median),
			max(benchmarks.Difference(t[0].Result, t[1].Result), benchmarks.Difference(t[0].Result, t[2].Result)),
			max(0, ms(t[0].First-t[0].Median)), max(0, ms(t[1].First-t[1].Median)))
	}
}

func ms(d time.Duration) float64 { return d.Seconds() * 1000 }
