package main

import (
	"context"
	"math"
	"time"

	"github.com/glmx/glmx/benchmarks"
	"github.com/glmx/glmx/internal/backend"
	"github.com/glmx/glmx/internal/load"
	"github.com/glmx/glmx/internal/parallel"
	"github.com/glmx/glmx/internal/simulate"
	"github.com/glmx/glmx/model/family"
	"github.com/glmx/glmx/table"
)

// A passCost is the time of a gradient over rows of one shape, in the terms of [cost.Rows].
type passCost struct {
	Rows    int     `json:"rows"`
	Dense   int     `json:"dense"`
	Indexed int     `json:"indexed"`
	Outputs int     `json:"outputs"`
	First   float64 `json:"first"` // It includes compiling.
	Seconds float64 `json:"seconds"`
}

// costs measures what package cost estimates. Each shape makes one term of its formula the largest.
func costs(ctx context.Context) measurement {
	start := time.Now()
	b := benchmarks.Must(backend.Start(*kind))
	result := measurement{"cores": parallel.Cores(), "start": time.Since(start).Seconds()}
	for _, shape := range []struct {
		name string
		passCost
	}{
		{"call", passCost{Rows: 100, Dense: 2, Outputs: 1}},
		{"row", passCost{Rows: scaled(4e6), Dense: 2, Outputs: 1}},
		{"number", passCost{Rows: scaled(1e6), Dense: 200, Outputs: 1}},
		{"product", passCost{Rows: scaled(1e5), Dense: 500, Outputs: 100}},
		{"indexed", passCost{Rows: scaled(1e6), Dense: numbersBesideFactors, Indexed: len(levelCounts), Outputs: 1}},
	} {
		result[shape.name] = timePass(ctx, shape.passCost)
	}
	if b.Remote() {
		result["upload"] = uploadRate(ctx, b)
	}
	return result
}

func timePass(ctx context.Context, c passCost) passCost {
	var source table.Source
	spec := load.Spec{Backend: *kind, InMemory: "this benchmark"}
	switch {
	case c.Indexed > 0:
		columns := withFactors(c.Rows)
		y := columns[len(columns)-1].Numbers
		for i := range y { // With the loss of the other shapes, their cost can be subtracted.
			y[i] = min(y[i], 1)
		}
		source, spec.Likelihood, spec.Target = columns, family.Logistic().Likelihood(), "y"
	case c.Outputs > 1:
		source, spec.Likelihood = simulate.Spec{Rows: c.Rows, Columns: c.Dense, Family: "multinomial", Classes: c.Outputs}.Slices(), family.Multinomial().Likelihood()
	default:
		source, spec.Likelihood = simulate.Spec{Rows: c.Rows, Columns: c.Dense}.Slices(), family.Logistic().Likelihood()
	}
	data, err := load.Read(ctx, source, spec)
	benchmarks.Check(err)
	defer data.Free()
	c.Outputs = data.Rows.Params.Outputs
	coef, grad := make([]float64, c.Outputs*data.Rows.X.Columns), make([]float64, c.Outputs*data.Rows.X.Columns)
	for j := range coef {
		coef[j] = 0.01 * math.Sin(float64(j))
	}
	times := benchmarks.Time(5, func() []float64 {
		benchmarks.Must(data.Rows.Eval(ctx, grad, coef))
		return grad
	})
	c.First, c.Seconds = times[0].First.Seconds(), times[0].Median.Seconds()
	return c
}

// uploadRate is in bytes a second, for new blocks that are sent side by side, as a fit sends them.
func uploadRate(ctx context.Context, b *backend.Backend) float64 {
	values := make([]float64, min(scaled(3e7), int(b.BlockBytes()/8)))
	for i := range values {
		values[i] = float64(i)
	}
	blocks := make([]*backend.Array[float64], 8)
	for i := range blocks {
		blocks[i] = benchmarks.Must(backend.ArrayOf(b, i, values, len(values)))
		defer blocks[i].Free()
	}
	start := time.Now()
	benchmarks.Check(parallel.Each(ctx, b.Workers, len(blocks), func(_, i int) error { return blocks[i].Upload() }))
	return float64(8*len(values)*len(blocks)) / time.Since(start).Seconds()
}
