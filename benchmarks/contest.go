// Package benchmarks sets autodiff against the closed forms. Its folders hold the commands that
// print the published tables.
package benchmarks

import (
	"context"
	"log"
	"math"
	"slices"
	"time"

	"github.com/glmx/glmx/internal/backend"
	"github.com/glmx/glmx/internal/closedform"
	"github.com/glmx/glmx/internal/load"
	"github.com/glmx/glmx/internal/simulate"
	"github.com/glmx/glmx/internal/tally"
	"github.com/glmx/glmx/model/family"
	"github.com/glmx/glmx/table"
)

// A Contender computes the mean loss's gradient, and its Hessian in the first output's coefficients.
type Contender interface {
	Gradient(ctx context.Context, coef []float64) ([]float64, error)
	Hessian(ctx context.Context, coef []float64) ([]float64, error)
}

// A Size is the rows and columns of X. The first column is the intercept's.
type Size struct{ Rows, Columns int }

// Sizes are those of the published table.
var Sizes = []Size{{1000, 10}, {100_000, 20}, {1_000_000, 50}}

// Families have closed forms.
var Families = []string{closedform.Logistic, closedform.Poisson, closedform.Multinomial}

// Simulate returns rows for a family, and coefficients to evaluate at.
func Simulate(name string, size Size) (data table.Slices, coef []float64) {
	spec := simulate.Spec{Rows: size.Rows, Columns: size.Columns, Correlation: 0.5, Family: name, Signal: 0.5, Classes: 1, Seed: 1}
	if name == closedform.Multinomial {
		spec.Classes = 5
	}
	data, coef = spec.Slices(), make([]float64, spec.Classes*size.Columns)
	for _, row := range data.X {
		row[0] = 1
	}
	for j := range coef {
		coef[j] = math.Sin(float64(j)) / math.Sqrt(float64(size.Columns))
	}
	return data, coef
}

// A Contest is one set of rows on one backend.
type Contest struct {
	Autodiff, Closed Contender
	Free             func()
}

// NewContest loads the rows as a fit would.
func NewContest(ctx context.Context, kind, name string, rows table.Slices) (*Contest, error) {
	f, err := family.Named(name, family.Parameters{})
	if err != nil {
		return nil, err
	}
	data, err := load.Read(ctx, rows, load.Spec{Likelihood: f.Likelihood(), Backend: kind, NoIntercept: true, InMemory: "this benchmark"})
	if err != nil {
		return nil, err
	}
	closed, err := closedform.NewGraph(name, data.Resident.X, data.Resident.Y)
	return &Contest{autodiff{data.Rows}, closed, func() { closed.Free(); data.Free() }}, err
}

// Available returns the kinds of backend that start on this machine.
func Available() (kinds []string) {
	for _, kind := range backend.Kinds {
		if _, err := backend.Start(kind); err == nil {
			kinds = append(kinds, kind)
		}
	}
	return kinds
}

// autodiff is the path that fits take.
type autodiff struct{ *tally.Set }

func (a autodiff) Gradient(ctx context.Context, coef []float64) ([]float64, error) {
	grad := make([]float64, len(coef))
	_, err := a.Eval(ctx, grad, coef)
	return grad, err
}

// Hessian makes a pass of its own, although in a fit it would reuse the last.
func (a autodiff) Hessian(ctx context.Context, coef []float64) ([]float64, error) {
	if _, err := a.Value(ctx, coef); err != nil {
		return nil, err
	}
	gram, err := a.Gram(ctx, tally.Gram{Weights: tally.Weights{Kind: tally.Fisher, Coef: coef}, Set: a.X.DenseColumns})
	var mean []float64
	for i := range gram.Rows {
		mean = append(mean, gram.Row(i)...)
	}
	return mean, err
}

// Difference is the largest difference between two results, over the largest value in them.
func Difference(a, b []float64) float64 {
	difference, size := 0.0, math.SmallestNonzeroFloat64
	for i := range a {
		difference, size = max(difference, math.Abs(a[i]-b[i])), max(size, math.Abs(a[i]), math.Abs(b[i]))
	}
	return difference / size
}

// A Timing is the first call of a function, which compiles, and the median of the later ones.
type Timing struct {
	First, Median time.Duration
	Result        []float64
}

// Time calls the functions in turn, so that a busy spell on the machine slows them alike.
func Time(rounds int, functions ...func() []float64) []Timing {
	timings, spent := make([]Timing, len(functions)), make([][]time.Duration, len(functions))
	for range rounds + 1 {
		for i, f := range functions {
			start := time.Now()
			timings[i].Result = f()
			spent[i] = append(spent[i], time.Since(start))
		}
	}
	for i, all := range spent {
		slices.Sort(all[1:])
		timings[i].First, timings[i].Median = all[0], all[1+rounds/2]
	}
	return timings
}

// Check ends the command on an error, since a measurement has no use after one.
func Check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// Must is [Check] for a call that has a result.
func Must[T any](result T, err error) T {
	Check(err)
	return result
}
