package train_test

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/glmx/glmx/internal/backend/backendtest"
	"github.com/glmx/glmx/internal/simulate"
	"github.com/glmx/glmx/model/family"
	"github.com/glmx/glmx/table"
	"github.com/glmx/glmx/train"
)

func TestPathsMeetTheOptimalityConditions(t *testing.T) {
	for name, c := range map[string]struct {
		spec    simulate.Spec
		l1Ratio float64
	}{
		"screened":           {simulate.Spec{Rows: 100, Columns: 3000, Correlation: 0.7, Active: 300, Signal: 3}, 1},
		"screening gives up": {simulate.Spec{Rows: 1500, Columns: 600, Correlation: 0.5, Active: 30, Signal: 2}, 1},
		"nearly dependent":   {simulate.Spec{Rows: 300, Columns: 40, Correlation: 0.9999, Family: "poisson", Signal: 0.5}, 1},
		"elastic net":        {simulate.Spec{Rows: 200, Columns: 900, Correlation: 0.7, Active: 50, Signal: 2}, 0.3},
		"three classes":      {simulate.Spec{Rows: 400, Columns: 30, Family: "multinomial", Classes: 3, Active: 5, Signal: 2}, 1},
		"fourteen classes":   {simulate.Spec{Rows: 600, Columns: 10, Family: "multinomial", Classes: 14, Signal: 2}, 0.9},
	} {
		t.Run(name, func(t *testing.T) {
			rows, config := c.spec.Slices(), train.PathConfig{Count: 15, MinRatio: 0.02}
			if config.L1Ratio = c.l1Ratio; c.spec.Family != "" {
				config.Family, _ = family.Named(c.spec.Family, family.Parameters{})
			}
			path, err := train.FitPath(t.Context(), rows, config)
			if err != nil || len(path.Points) != 15 {
				t.Fatal(err)
			}
			for i, point := range path.Points {
				m, err := path.Model(i)
				if err != nil {
					t.Fatal(err)
				}
				if worst := worstViolation(t, m, rows, point.Lambda, c.l1Ratio); !(worst < 3e-3) {
					t.Errorf("point %d breaks a condition by %g of lambda", i, worst)
				}
			}
			if entered := len(path.Points[0].Coefficients) - max(1, c.spec.Classes); entered > 0 || len(path.Points[1].Coefficients) <= max(1, c.spec.Classes) {
				t.Errorf("the grid does not start where the first coefficient enters")
			}
			config.Lambda = path.Points[14].Lambda
			single := mustFit(t, rows, config.Config)
			requireClose(t, "objective", []float64{single.Summary.Objective}, []float64{path.Points[14].Objective}, 1e-7)
		})
	}
}

// sparseRows has rows of very unequal length, some of them empty.
func sparseRows(rows, width int) (table.Sparse, table.Slices) {
	rng := rand.New(rand.NewPCG(5, 5))
	sparse, dense := table.Sparse{Width: width, Rows: table.SparseRows{Start: []int{0}}}, table.Slices{}
	for range rows {
		x, eta := make([]float64, width), 0.0
		for range int(math.Pow(60, rng.Float64())) - 1 {
			x[int(math.Pow(float64(width+1), rng.Float64()))-1] = rng.Float64()
		}
		for j, v := range x {
			if v != 0 {
				sparse.Rows.Index, sparse.Rows.Value = append(sparse.Rows.Index, int32(j)), append(sparse.Rows.Value, v)
				eta += v * math.Sin(float64(j))
			}
		}
		sparse.Rows.Start = append(sparse.Rows.Start, len(sparse.Rows.Index))
		dense.X, dense.Y = append(dense.X, x), append(dense.Y, max(0, math.Copysign(1, eta+rng.NormFloat64())))
	}
	sparse.Y = dense.Y
	return sparse, dense
}

func TestSparseRowsFitAsDenseOnes(t *testing.T) {
	sparse, dense := sparseRows(40_000, 25)
	backendtest.Each(t, func(t *testing.T, kind string) {
		for _, config := range []train.Config{{}, {Vcov: "hc3"}, {Lambda: 0.01, Standardize: true}, {Lambda: 0.002, L1Ratio: 1, Tol: 1e-13}, {NoIntercept: true}} {
			config.Backend = kind
			got, want := mustFit(t, sparse, config), mustFit(t, dense, config)
			if requireClose(t, "coefficients", all(got), all(want), 1e-5); config.Lambda == 0 {
				requireClose(t, "errors", stdErrors(got), stdErrors(want), 1e-7)
			}
		}
	})
}

func TestWideSparseFitsNeedNoHessian(t *testing.T) {
	long(t)
	sparse, dense := sparseRows(2500, 9000)
	for _, config := range []train.Config{{Lambda: 1e-4}, {Lambda: 2e-4, L1Ratio: 1}, {Lambda: 1e-4, L1Ratio: 0.01}} {
		m := mustFit(t, sparse, config)
		if worst := worstViolation(t, m, dense, config.Lambda, config.L1Ratio); !(worst < 1e-3) {
			t.Errorf("L1 ratio %g: a condition is broken by %g of lambda", config.L1Ratio, worst)
		}
	}
}

func TestAMatrixThatCannotFitIsRefused(t *testing.T) {
	sparse, _ := sparseRows(50, 100)
	sparse.Width = 2_000_000
	if _, err := train.Fit(t.Context(), sparse, train.Config{}); err == nil || !strings.Contains(err.Error(), " TB") || !strings.Contains(err.Error(), "Config.Lambda") {
		t.Errorf("error %v", err)
	}
}

func TestManyClassesReachTheOptimum(t *testing.T) {
	long(t)
	rows := simulate.Spec{Rows: 60_000, Columns: 25, Correlation: 0.8, Family: "multinomial", Classes: 8, Signal: 2}.Slices()
	backendtest.Each(t, func(t *testing.T, kind string) {
		for _, lambda := range []float64{0, 1e-5} {
			config := train.Config{Family: family.Multinomial(), Lambda: lambda, Backend: kind, Vcov: "none"}
			quick := mustFit(t, rows, config)
			config.Solver, config.Tol = "newton", 1e-14
			requireClose(t, "objective", []float64{quick.Summary.Objective}, []float64{mustFit(t, rows, config).Summary.Objective}, 1e-8)
		}
	})
}

func TestScreenedFoldsScoreAsTheirOwnFits(t *testing.T) {
	rows := simulate.Spec{Rows: 120, Columns: 800, Active: 200, Signal: 3}.Slices()
	fold, halves := make([]float64, 120), [2]table.Slices{}
	for i, x := range rows.X {
		fold[i] = float64(i % 2)
		halves[i%2].X, halves[i%2].Y = append(halves[i%2].X, x), append(halves[i%2].Y, rows.Y[i])
		rows.X[i] = append(x[:800:800], fold[i])
	}
	lambdas := []float64{0.2, 0.1, 0.03}
	cv, err := train.CrossValidate(t.Context(), rows, train.CVConfig{PathConfig: train.PathConfig{Lambdas: lambdas}, FoldColumn: "x801"})
	if err != nil {
		t.Fatal(err)
	}
	for i, lambda := range lambdas {
		want := 0.0
		for k, half := range halves {
			m := mustFit(t, halves[1-k], train.Config{Lambda: lambda, L1Ratio: 1})
			for r, x := range half.X {
				want -= 2 * math.Log(1-math.Abs(half.Y[r]-m.Probability(x))) / 120
			}
		}
		requireClose(t, "mean deviance", []float64{cv.Scores[i].MeanDeviance}, []float64{want}, 1e-6)
	}
}
