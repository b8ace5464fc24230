// Package selftest fits every kind of design on one backend, and compares the fits with those of another.
package selftest

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/glmx/glmx/internal/setting"
	"github.com/glmx/glmx/internal/simulate"
	"github.com/glmx/glmx/model"
	"github.com/glmx/glmx/model/family"
	"github.com/glmx/glmx/model/link"
	"github.com/glmx/glmx/table"
	"github.com/glmx/glmx/train"
)

// Tolerance is how far a backend's estimates and standard errors may be from the reference's, relative to the largest of them.
const Tolerance = 1e-6

// A Result is how one case went.
type Result struct {
	Name       string  `json:"name"`
	Failure    string  `json:"failure,omitempty"`
	Difference float64 `json:"difference"`

	// Seconds of a fit. The first on the backend includes compiling.
	First     float64 `json:"first_seconds"`
	Again     float64 `json:"again_seconds"`
	Reference float64 `json:"reference_seconds"`
}

// Run takes every case, on so many rows. A case fails if it gives an
// error, other numbers than the reference backend, or other bits when it is fitted again.
func Run(ctx context.Context, kind, reference string, rows int, progress func(done, all int)) (results []Result, err error) {
	all := cases(rows)
	for i, c := range all {
		progress(i, len(all))
		result := Result{Name: c.name}
		if err := result.measure(ctx, c, kind, reference); ctx.Err() != nil {
			return nil, ctx.Err()
		} else if err != nil {
			result.Failure = setting.Flatten(err).OnCommandLine
		}
		results = append(results, result)
	}
	return results, nil
}

func (r *Result) measure(ctx context.Context, c fitCase, kind, reference string) error {
	timed := func(kind string, seconds *float64) ([]float64, error) {
		start := time.Now()
		m, err := c.fit(ctx, kind)
		if *seconds = time.Since(start).Seconds(); err != nil {
			return nil, err
		}
		return numbersOf(m), nil
	}
	want, err := timed(reference, &r.Reference)
	if err != nil {
		return fmt.Errorf("on %s: %w", reference, err)
	}
	got, err := timed(kind, &r.First)
	if err != nil {
		return err
	}
	again, err := timed(kind, &r.Again)
	if err != nil {
		return err
	}
	if r.Difference = difference(want, got); r.Difference > Tolerance {
		return fmt.Errorf("its numbers differ from those of %s", reference)
	} else if !slices.Equal(got, again) {
		return errors.New("a second fit gave other bits")
	}
	return nil
}

func numbersOf(m *model.Model) []float64 {
	numbers := slices.Concat(m.Intercept, m.Coef, []float64{m.Summary.Objective})
	for _, c := range m.Summary.Coefficients {
		if c.StdError != nil {
			numbers = append(numbers, *c.StdError)
		}
	}
	return numbers
}

// difference is 1 if the two cannot be compared.
func difference(want, got []float64) float64 {
	worst, largest := 0.0, 0.0
	for i := range min(len(want), len(got)) {
		worst, largest = max(worst, math.Abs(got[i]-want[i])), max(largest, math.Abs(want[i]))
	}
	if len(want) != len(got) || !(worst < largest) {
		return 1
	}
	return worst / largest
}

// tight makes estimates comparable also in fits that have no standard errors.
const tight = 1e-14

type fitCase struct {
	name string
	fit  func(ctx context.Context, kind string) (*model.Model, error)
}

func cases(rows int) []fitCase {
	const numbers = "x0 + x1 + x2 + x3 + x4 + x5 + x6 + x7"
	columns := simulated(rows)
	plain := func(name string, source table.Source, config train.Config) fitCase {
		return fitCase{name, func(ctx context.Context, kind string) (*model.Model, error) {
			config.Backend, config.Tol = kind, tight
			result, err := train.Fit(ctx, source, config)
			if err != nil {
				return nil, err
			}
			return result.Model, nil
		}}
	}
	const noRoom = 1 // A limit on memory under which any rows stream.
	return []fitCase{
		plain("numbers", columns, train.Config{Formula: "event ~ " + numbers}),
		plain("probit, with weights and an offset", columns, train.Config{
			Formula: "event ~ " + numbers, Family: family.Binomial(link.Probit), Weights: "weight", Offset: "x8", Vcov: "hc1",
		}),
		plain("factors", columns, train.Config{Formula: "count ~ x0 + region + shop", Family: family.Poisson("")}),
		plain("a factor times a number", columns, train.Config{Formula: "weight ~ x0*region", Family: family.Gamma("")}),
		plain("classes", columns, train.Config{Formula: "kind ~ " + numbers, Family: family.Multinomial()}),
		plain("classes and a factor", columns, train.Config{Formula: "kind ~ x0 + region", Family: family.Multinomial(), Lambda: 1e-3}),
		plain("sparse rows", simulate.Sparse(rows, 1000, 10, "binomial"), train.Config{Lambda: 1e-3}),
		plain("rows that stream", columns, train.Config{Formula: "event ~ x0 + region", Memory: noRoom}),
		{"a lasso, cross-validated", func(ctx context.Context, kind string) (*model.Model, error) {
			path := train.PathConfig{Config: train.Config{Formula: "event ~ " + numbers, Backend: kind, Tol: tight}, Count: 5}
			result, err := train.CrossValidate(ctx, columns, train.CVConfig{PathConfig: path, Folds: 3})
			if err != nil {
				return nil, err
			}
			return result.Model, nil
		}},
	}
}

// simulated has nine numbers, two factors, and a response of each kind.
func simulated(rows int) table.Columns {
	spec := simulate.Spec{Rows: rows, Columns: 9, Correlation: 0.6}
	columns := simulate.ByColumn(spec.Slices().X)
	for _, response := range []struct {
		name, family string
		classes      int
	}{{"event", "binomial", 0}, {"count", "poisson", 0}, {"weight", "gamma", 0}, {"kind", "multinomial", 5}} {
		spec.Family, spec.Classes = response.family, response.classes
		columns = append(columns, table.Series{Name: response.name, Numbers: spec.Slices().Y})
	}
	rng := rand.New(rand.NewPCG(1, 3))
	factor := func(name string, levels int) table.Series {
		series := table.Series{Name: name, Text: make([]string, rows)}
		for i := range rows {
			series.Text[i] = name + strconv.Itoa(int(math.Pow(float64(levels+1), rng.Float64()))) // Ever rarer.
		}
		return series
	}
	return append(columns, factor("region", 6), factor("shop", max(2, rows/1000)))
}
