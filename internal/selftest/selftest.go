// Package selftest fits every kind of design on one backend, and compares the fits with those of another.
package selftest

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/glmx/glmx/internal/setting"
	"github.com/glmx/glmx/model"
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
