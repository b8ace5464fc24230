package train_test

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"sort"
	"strings"
	"testing"

	"github.com/glmx/glmx/internal/backend/backendtest"
	"github.com/glmx/glmx/internal/simulate"
	"github.com/glmx/glmx/model/family"
	"github.com/glmx/glmx/model/link"
	"github.com/glmx/glmx/table"
	"github.com/glmx/glmx/train"
)

// large has enough rows for a fit to start from a sample, and to sample its Hessians.
func large(change func(rows table.Slices)) table.Slices {
	rows := simulate.Spec{Rows: 120_000, Columns: 12, Correlation: 0.8, Signal: 1.5, Seed: 7}.Slices()
	change(rows)
	return rows
}

// flag zeroes the last column but in the given rows, and sets their responses.
func flag(rows table.Slices, responses map[int]float64) {
	for i, x := range rows.X {
		if x[len(x)-1] = 0; responses[i] != 0 {
			x[len(x)-1], rows.Y[i] = 1, max(0, responses[i])
		}
	}
}

type byClass table.Slices

func (s byClass) Len() int           { return len(s.Y) }
func (s byClass) Less(a, b int) bool { return s.Y[a] < s.Y[b] }
func (s byClass) Swap(a, b int)      { s.X[a], s.X[b], s.Y[a], s.Y[b] = s.X[b], s.X[a], s.Y[b], s.Y[a] }

func TestLargeAwkwardFitsAreExact(t *testing.T) {
	long(t)
	rng := rand.New(rand.NewPCG(1, 1))
	cases := map[string]table.Slices{
		"plain":                 large(func(table.Slices) {}),
		"sorted by class":       large(func(rows table.Slices) { sort.Stable(byClass(rows)) }),
		"a flag in three rows":  large(func(rows table.Slices) { flag(rows, map[int]float64{77: 1, 60_001: -1, 119_999: 1}) }),
		"one event in 1000":     simulate.Spec{Rows: 120_000, Columns: 12, Intercept: -7.5, Seed: 8}.Slices(),
		"a nearly perfect rule": simulate.Spec{Rows: 120_000, Columns: 12, Signal: 300, Seed: 9}.Slices(),
		"heavy tails": large(func(rows table.Slices) {
			for _, x := range rows.X {
				x[3], x[4] = x[3]/rng.NormFloat64(), math.Exp(3*x[4])
			}
		}),
		"two columns that differ in three rows": large(func(rows table.Slices) {
			flag(rows, map[int]float64{5: 1, 70_000: -1, 90_000: -1})
			for _, x := range rows.X {
				x[11] += x[10]
			}
		}),
		"a column that drifts": large(func(rows table.Slices) {
			for i, x := range rows.X {
				x[0] += float64(i)
			}
		}),
	}
	backendtest.Each(t, func(t *testing.T, kind string) {
		for name, rows := range cases {
			t.Run(name, func(t *testing.T) {
				quick := mustFit(t, rows, train.Config{Backend: kind, Vcov: "none"})
				excess, step, _ := newtonCheck(t, quick, rows)
				if !(excess <= 1e-8) || !(math.Abs(step[12]) <= 1e-3*(1+math.Abs(quick.Coef[11]))) {
					t.Errorf("without errors: excess %g, and the last coefficient is off by %g", excess, step[12])
				}
				full := mustFit(t, rows, train.Config{Backend: kind})
				_, step, want := newtonCheck(t, full, rows)
				for j, c := range all(full) {
					if !(math.Abs(step[j]) <= 1e-7*(math.Abs(c)+want[j])) || !(math.Abs(stdErrors(full)[j]/want[j]-1) <= 1e-6) {
						t.Errorf("coefficient %d = %g is off by %g; its error is %g, want %g", j, c, step[j], stdErrors(full)[j], want[j])
					}
				}
			})
		}
	})
}

func TestLargeSeparationIsFound(t *testing.T) {
	long(t)
	cases := []struct {
		name    string
		rows    table.Slices
		columns []string
	}{
		{"a flag on two events", large(func(rows table.Slices) { flag(rows, map[int]float64{500: 1, 100_000: 1}) }), []string{"x12"}},
		{"a flag on one non-event", large(func(rows table.Slices) { flag(rows, map[int]float64{100_000: -1}) }), []string{"x12"}},
		{"two columns that differ on two events", large(func(rows table.Slices) {
			flag(rows, map[int]float64{500: 1, 100_000: 1})
			for _, x := range rows.X {
				x[11] += x[10]
			}
		}), []string{"x11", "x12"}},
		{"a perfect rule", large(func(rows table.Slices) {
			for i, x := range rows.X {
				rows.Y[i] = max(0, math.Copysign(1, x[0]-x[5]))
			}
		}), []string{"x1", "x6"}},
	}
	for _, c := range cases {
		for _, solver := range []string{"auto", "newton", "lbfgs"} {
			t.Run(c.name+"/"+solver, func(t *testing.T) {
				_, err := train.Fit(t.Context(), c.rows, train.Config{Vcov: "none", Solver: solver})
				separation, ok := errors.AsType[*train.SeparationError](err)
				if !ok || !slices.Equal(slices.Sorted(slices.Values(separation.Columns)), c.columns) {
					t.Errorf("error %v; want separation by %v", err, c.columns)
				}
			})
		}
	}
}

// Two columns of whole numbers separate exactly when a line through two of the points does, which can be searched.
func TestSmallSeparationMatchesBruteForce(t *testing.T) {
	long(t)
	rng, seen := rand.New(rand.NewPCG(2, 2)), map[bool]int{}
	for trial := range 1500 {
		var rows table.Slices
		for range 6 + rng.IntN(20) {
			x := []float64{float64(rng.IntN(7)), float64(rng.IntN(3 + trial%9))}
			rows.X, rows.Y = append(rows.X, x), append(rows.Y, max(0, math.Copysign(1, x[0]-x[1]+2*rng.NormFloat64())))
		}
		if slices.Min(rows.Y) == slices.Max(rows.Y) {
			continue
		}
		config := train.Config{
			Family: []family.Family{family.Logistic(), family.Multinomial(), family.Binomial(link.Probit), family.Binomial(link.CLogLog)}[trial%4],
			Solver: []string{"auto", "auto", "auto", "newton", "lbfgs"}[trial%5],
		}
		_, err := train.Fit(t.Context(), rows, config)
		_, got := errors.AsType[*train.SeparationError](err)
		if want := separable(rows); got != want || !got && err != nil {
			t.Errorf("trial %d (%s, %s): error %v, but separable is %v: %v", trial, config.Family.Name()+" "+string(config.Family.Link()), config.Solver, err, want, rows)
		}
		seen[got]++
	}
	if seen[true] < 100 || seen[false] < 100 {
		t.Errorf("the trials are one-sided: %v", seen)
	}
}

func separable(rows table.Slices) bool {
	for _, a := range rows.X {
		for _, b := range rows.X {
			low, high := 0.0, 0.0
			for i, x := range rows.X {
				side := ((b[0]-a[0])*(x[1]-a[1]) - (b[1]-a[1])*(x[0]-a[0])) * (2*rows.Y[i] - 1)
				low, high = min(low, side), max(high, side)
			}
			if low == 0 && high > 0 {
				return true
			}
		}
	}
	return false
}

func TestAFarOutlierIsNotSeparation(t *testing.T) {
	rows := simulate.Spec{Rows: 60, Columns: 1, Seed: 3}.Slices()
	want := mustFit(t, rows, train.Config{})
	for _, far := range []float64{1e4, 1e7, 1e10} {
		with := table.Slices{X: append(slices.Clone(rows.X), []float64{math.Copysign(far, want.Coef[0])}), Y: append(slices.Clone(rows.Y), 1)}
		requireClose(t, "coefficients", all(mustFit(t, with, train.Config{})), all(want), 1e-7)
	}
}

func TestLargeDependentColumnsAreAliased(t *testing.T) {
	rows := large(func(rows table.Slices) {
		for _, x := range rows.X {
			x[4], x[9] = 0.1*x[0]-3*x[2]+1000, 2.5
		}
	})
	m := mustFit(t, rows, train.Config{})
	for j, c := range m.Summary.Coefficients {
		if aliased := j == 5 || j == 10; aliased != (c.Estimate == nil) {
			t.Errorf("%s: aliased is %v", c.Name, !aliased)
		}
	}
}

func TestNestedFactorsAreAliased(t *testing.T) {
	rng := rand.New(rand.NewPCG(4, 4))
	town, region, y := make([]float64, 5000), make([]float64, 5000), make([]float64, 5000)
	for i := range y {
		town[i] = float64(rng.IntN(120))
		region[i], y[i] = math.Floor(town[i]/4), rng.NormFloat64()
	}
	source := table.Columns{{Name: "town", Numbers: town}, {Name: "region", Numbers: region}, {Name: "y", Numbers: y}}
	both := mustFit(t, source, train.Config{Formula: "y ~ factor(region) + factor(town)", Family: family.Gaussian("")}).Summary
	towns := mustFit(t, source, train.Config{Formula: "y ~ factor(town)", Family: family.Gaussian("")}).Summary
	requireClose(t, "deviance and df", []float64{both.Deviance, *both.DFResidual}, []float64{towns.Deviance, 5000 - 120}, 1e-10)
}

func TestBoundaryIsReported(t *testing.T) {
	x := [][]float64{{0}, {1}, {2}, {3}, {4}, {5}, {6}, {7}}
	for name, c := range map[string]struct {
		family family.Family
		y      []float64
	}{
		"poisson identity": {family.Poisson(link.Identity), []float64{0, 0, 0, 1, 4, 6, 9, 14}},
		"poisson sqrt":     {family.Poisson(link.Sqrt), []float64{0, 0, 0, 0, 0, 6, 19, 44}},
		"binomial log":     {family.Binomial(link.Log), []float64{0, 0, 1, 0, 1, 1, 1, 1}},
	} {
		if _, err := train.Fit(t.Context(), table.Slices{X: x, Y: c.y}, train.Config{Family: c.family}); !errors.Is(err, train.ErrBoundary) {
			t.Errorf("%s: error %v", name, err)
		}
	}
}

func TestExactFitsConverge(t *testing.T) {
	x := [][]float64{{1}, {2}, {3}, {4}, {5}}
	for _, scale := range []float64{1e-12, 1, 1e12} {
		y := []float64{5 * scale, 7 * scale, 9 * scale, 11 * scale, 13 * scale}
		m := mustFit(t, table.Slices{X: x, Y: y}, train.Config{Family: family.Gaussian("")})
		requireClose(t, "line", []float64{m.Intercept[0] / scale, m.Coef[0] / scale}, []float64{3, 2}, 1e-12)
	}
	m := mustFit(t, table.Slices{X: x, Y: []float64{2, 4, 8, 16, 32}}, train.Config{Family: family.Gamma("")})
	requireClose(t, "doubling", all(m), []float64{0, math.Ln2}, 1e-9)
}

func TestRunningOutOfIterationsIsAnError(t *testing.T) {
	_, err := train.Fit(t.Context(), simulate.Spec{Rows: 500, Columns: 5, Signal: 3}.Slices(), train.Config{MaxIter: 1})
	if !errors.Is(err, train.ErrNotConverged) || !strings.Contains(err.Error(), "Config.MaxIter") {
		t.Errorf("error %v", err)
	}
}

func TestSeparatedLevelsAreListedOrDropped(t *testing.T) {
	source := table.Columns{
		{Name: "region", Text: []string{"a", "a", "b", "b", "c", "c", "d", "d"}},
		{Name: "claims", Numbers: []float64{0, 0, 1, 3, 0, 0, 5, 7}},
	}
	config := train.Config{Target: "claims", Family: family.Poisson("")}
	_, err := train.Fit(t.Context(), source, config)
	if e, ok := errors.AsType[*train.SeparationError](err); !ok || !slices.Equal(e.Columns, []string{"region[a]", "region[c]"}) {
		t.Errorf("error %v", err)
	}
	config.DropSeparated = true
	requireClose(t, "coefficients", all(mustFit(t, source, config)), []float64{math.Log(2), math.Log(3)}, 1e-10)
}

func TestAFarRowWithNoClaimDoesNotStopATweedieFit(t *testing.T) {
	rows, config := simulate.Spec{Rows: 500, Columns: 1, Family: "poisson"}.Slices(), train.Config{Family: family.Tweedie(link.Log, 1.5)}
	want := mustFit(t, rows, config)
	rows.X, rows.Y = append(rows.X, []float64{-math.Copysign(1e6, want.Coef[0])}), append(rows.Y, 0)
	requireClose(t, "coefficients", all(mustFit(t, rows, config)), all(want), 1e-7)
}

func TestASmallDifferenceOfLargeColumnsIsAliased(t *testing.T) {
	for seed := range uint64(12) {
		rows := simulate.Spec{Rows: 1000, Columns: 3, Seed: seed}.Slices()
		for i, x := range rows.X {
			x[1], x[2] = math.Round(x[1]*math.Pow(10, 4+float64(seed)/3)), float64(1+i*i%29)
			x[0] = x[1] + x[2]
		}
		for _, memory := range []int64{0, tiny} {
			if m := mustFit(t, rows, train.Config{Memory: memory}); m.Summary.Coefficients[3].Estimate != nil || m.Check([]float64{1020, 1000, 10}) == nil {
				t.Errorf("seed %d: the fee has an estimate, or a row that breaks the sum a prediction", seed)
			} else if err := m.Check([]float64{1010, 1000, 10}); err != nil {
				t.Errorf("seed %d: %v", seed, err)
			}
		}
	}
}
