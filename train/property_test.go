package train_test

import (
	"bytes"
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/gomlx/gomlx/core/graph"

	"github.com/glmx/glmx/internal/backend/backendtest"
	"github.com/glmx/glmx/internal/simulate"
	"github.com/glmx/glmx/model"
	"github.com/glmx/glmx/model/family"
	"github.com/glmx/glmx/model/link"
	"github.com/glmx/glmx/table"
	"github.com/glmx/glmx/train"
)

// forRandomFits calls check with seeded rows of each family, and the model fitted to them.
func forRandomFits(t *testing.T, check func(rng *rand.Rand, rows table.Slices, config train.Config, fitted *model.Model)) {
	t.Helper()
	for seed := range uint64(40) {
		rng, name := rand.New(rand.NewPCG(seed, 9)), []string{"binomial", "poisson", "gamma", "gaussian"}[seed%4]
		rows := simulate.Spec{Rows: 150 + rng.IntN(300), Columns: 1 + rng.IntN(6), Correlation: 0.9 * rng.Float64(), Family: name, Signal: 0.5, Seed: seed}.Slices()
		f, _ := family.Named(name, family.Parameters{})
		check(rng, rows, train.Config{Family: f}, mustFit(t, rows, train.Config{Family: f}))
	}
}

func TestShufflingRowsChangesNothing(t *testing.T) {
	forRandomFits(t, func(rng *rand.Rand, rows table.Slices, config train.Config, want *model.Model) {
		rng.Shuffle(len(rows.Y), byClass(rows).Swap)
		got := mustFit(t, rows, config)
		requireClose(t, "fit", append(all(got), stdErrors(got)...), append(all(want), stdErrors(want)...), 1e-7)
	})
}

func TestChangingUnitsChangesOnlyTheirCoefficients(t *testing.T) {
	forRandomFits(t, func(rng *rand.Rand, rows table.Slices, config train.Config, want *model.Model) {
		scale, shift := math.Pow(10, 24*rng.Float64()-12), 1e5*rng.NormFloat64()
		for _, x := range rows.X {
			x[0] = (x[0] + shift) * scale
		}
		got := mustFit(t, rows, config)
		coef := all(got)
		coef[0], coef[1] = coef[0]+coef[1]*scale*shift, coef[1]*scale
		requireClose(t, "fit", append(coef, stdErrors(got)[1]*scale), append(all(want), stdErrors(want)[1]), 1e-6)
	})
}

func TestSwappingLabelsNegatesTheFit(t *testing.T) {
	forRandomFits(t, func(_ *rand.Rand, rows table.Slices, config train.Config, want *model.Model) {
		if want.Classes != nil {
			config.Classes = []string{"1", "0"}
			got := all(mustFit(t, rows, config))
			for j := range got {
				got[j] = -got[j]
			}
			requireClose(t, "fit", got, all(want), 1e-8)
		}
	})
}

func TestFrequenciesAreRepeatedRows(t *testing.T) {
	forRandomFits(t, func(rng *rand.Rand, rows table.Slices, config train.Config, _ *model.Model) {
		var repeated, counted table.Slices
		for i, x := range rows.X {
			times := rng.IntN(4)
			repeated.X, repeated.Y = append(repeated.X, slices.Repeat(rows.X[i:i+1], times)...), append(repeated.Y, slices.Repeat(rows.Y[i:i+1], times)...)
			counted.X, counted.Y = append(counted.X, append([]float64{float64(times)}, x...)), rows.Y
		}
		config.Vcov = []string{"model", "hc1", "hc3"}[rng.IntN(3)]
		describe := func(m *model.Model) []float64 {
			return slices.Concat(all(m), stdErrors(m), []float64{*m.Summary.BIC, *m.Summary.NullDeviance})
		}
		want := mustFit(t, repeated, config)
		config.Freq = "x1"
		requireClose(t, "fit", describe(mustFit(t, counted, config)), describe(want), 1e-7)
	})
}

func TestSavingAndRefittingChangeNothing(t *testing.T) {
	forRandomFits(t, func(_ *rand.Rand, rows table.Slices, _ train.Config, want *model.Model) {
		var file bytes.Buffer
		if err := want.Write(&file); err != nil {
			t.Fatal(err)
		}
		got, err := model.Read(&file)
		if err != nil || got.Mean(rows.X[0]) != want.Mean(rows.X[0]) || !slices.Equal(got.Covariance()[0], want.Covariance()[0]) {
			t.Fatal("the loaded model differs: ", err)
		}
		config, err := train.ConfigOf(got)
		if err != nil {
			t.Fatal(err)
		}
		requireClose(t, "refit", all(mustFit(t, rows, config)), all(want), 0)
	})
}

func TestSolversAgreeAndSGDSaysHowFarOffItIs(t *testing.T) {
	long(t)
	forRandomFits(t, func(rng *rand.Rand, rows table.Slices, config train.Config, want *model.Model) {
		for _, config.Solver = range []string{"newton", "lbfgs", "gd"} {
			requireClose(t, config.Solver, all(mustFit(t, rows, config)), all(want), 1e-6)
		}
		config.Solver, config.MaxIter = "sgd", 1+rng.IntN(120)
		rough := mustFit(t, rows, config).Summary
		requireClose(t, "excess", []float64{rough.Excess}, []float64{rough.Deviance/want.Summary.Deviance - 1}, 1e-6)
		if config.MaxIter > 100 && rough.Excess > 0.02 {
			t.Errorf("after %d epochs the excess is %g", config.MaxIter, rough.Excess)
		}
	})
}

func TestBackendsAgreeAndRepeatTheirBits(t *testing.T) {
	rows := simulate.Spec{Rows: 90_000, Columns: 9, Correlation: 0.7}.Slices()
	for i, x := range rows.X {
		x[8] = float64(i % 13)
	}
	config := train.Config{Formula: "y ~ . - x9 + x1*factor(x9)", Backend: "go"}
	want := mustFit(t, rows, config)
	backendtest.Each(t, func(t *testing.T, kind string) {
		config.Backend = kind
		first := mustFit(t, rows, config)
		requireClose(t, "against the Go backend", all(first), all(want), 1e-7)
		requireClose(t, "again", all(mustFit(t, rows, config)), all(first), 0)
	})
}

func TestManyFitsAtOnceLeakNothing(t *testing.T) {
	backendtest.Each(t, func(t *testing.T, kind string) {
		rows := simulate.Spec{Rows: 1000, Columns: 10}.Slices()
		want := all(mustFit(t, rows, train.Config{Backend: kind}))
		round := func() (heap uint64, goroutines int) {
			var wg sync.WaitGroup
			for range 8 {
				wg.Go(func() {
					for range 25 {
						if fit, err := train.Fit(t.Context(), rows, train.Config{Backend: kind}); err != nil || !slices.Equal(all(fit.Model), want) {
							t.Error("a concurrent fit differs: ", err)
						}
					}
				})
			}
			wg.Wait()
			var stats runtime.MemStats
			runtime.GC()
			runtime.GC()
			runtime.ReadMemStats(&stats)
			return stats.HeapAlloc, runtime.NumGoroutine()
		}
		heap, goroutines := round()
		if after, more := round(); after > heap+4<<20 || more > goroutines+8 {
			t.Errorf("the heap went from %d to %d bytes, and goroutines from %d to %d", heap, after, goroutines, more)
		}
	})
}

func TestCancellingEndsAFitAtItsNextStep(t *testing.T) {
	rows := simulate.Spec{Rows: 100_000, Columns: 10}.Slices()
	for _, stage := range []string{"reading", "fitting"} {
		ctx, cancel := context.WithCancel(t.Context())
		later := 0
		_, err := train.Fit(ctx, rows, train.Config{Solver: "gd", Progress: func(p train.Progress) {
			if ctx.Err() != nil && p.Stage == "fitting" {
				later++
			} else if p.Stage == stage {
				cancel()
			}
		}})
		if cancel(); !errors.Is(err, context.Canceled) || later > 0 {
			t.Errorf("while %s: error %v after %d more steps", stage, err, later)
		}
	}
}

func TestACustomFamilysIntervalsCover(t *testing.T) {
	long(t)
	student := family.New("student-4", link.Identity, func(y, eta *graph.Node) *graph.Node {
		return graph.MulScalar(graph.Log1p(graph.DivScalar(graph.Square(graph.Sub(y, eta)), 4)), 2.5)
	})
	const trials = 2000
	rng, covered := rand.New(rand.NewPCG(6, 6)), 0
	for range trials {
		var rows table.Slices
		for range 150 {
			x, noise := rng.NormFloat64(), rng.NormFloat64()/math.Sqrt((rng.ExpFloat64()+rng.ExpFloat64())/2)
			rows.X, rows.Y = append(rows.X, []float64{x}), append(rows.Y, 1+2*x+noise)
		}
		if slope := mustFit(t, rows, train.Config{Family: student}).Summary.Coefficients[1]; *slope.ConfLow < 2 && 2 < *slope.ConfHigh {
			covered++
		}
	}
	// Three standard errors each way.
	if share := float64(covered) / trials; share < 0.935 || share > 0.965 {
		t.Errorf("95%% intervals cover %.1f%% of the time", 100*share)
	} else {
		t.Logf("coverage %.1f%%", 100*share)
	}
}

func TestAFaultyCustomLossIsAnError(t *testing.T) {
	rows := simulate.Spec{Rows: 50, Columns: 2}.Slices()
	for name, loss := range map[string]func(y, eta *graph.Node) *graph.Node{
		"panics":       func(_, _ *graph.Node) *graph.Node { panic("text") },
		"is a scalar":  func(y, eta *graph.Node) *graph.Node { return graph.ReduceAllSum(graph.Square(graph.Sub(y, eta))) },
		"has no floor": func(_, eta *graph.Node) *graph.Node { return graph.Neg(graph.Square(graph.AddScalar(eta, 1))) },
		"ignores eta":  func(y, _ *graph.Node) *graph.Node { return y },
	} {
		if _, err := train.Fit(t.Context(), rows, train.Config{Family: family.New("faulty", link.Identity, loss), Vcov: "none"}); err == nil {
			t.Errorf("a loss that %s gave a fit", name)
		}
	}
}
