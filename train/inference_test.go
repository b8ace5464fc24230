package train_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/glmx/glmx/internal/simulate"
	"github.com/glmx/glmx/model/family"
	"github.com/glmx/glmx/model/link"
	"github.com/glmx/glmx/table"
	"github.com/glmx/glmx/train"
)

func TestComparisonNeedsTheSameRowsInAnyOrder(t *testing.T) {
	sorted := func(seed uint64) table.Slices {
		rows := simulate.Spec{Rows: 200, Columns: 3, Seed: seed}.Slices()
		rows.Y = append(make([]float64, 100), slices.Repeat([]float64{1}, 100)...)
		return rows
	}
	reversed := sorted(1)
	slices.Reverse(reversed.X)
	slices.Reverse(reversed.Y)
	small := reopened(t, mustFit(t, sorted(1), train.Config{Formula: "y ~ x1"}))
	if test, err := train.Compare(small, mustFit(t, reversed, train.Config{Formula: "y ~ x2 + poly(x1, 2)"})); err != nil || test.DF != 2 {
		t.Error(test, err)
	}
	if _, err := train.Compare(small, mustFit(t, sorted(2), train.Config{})); err == nil || !strings.Contains(err.Error(), "same rows") {
		t.Error("other rows with the same responses: ", err)
	}
}

// At such counts the likelihood is normal to a millionth, so Pearson's statistic is the deviance, and Wald's limits the profile's.
func TestCountsInTheTrillionsKeepTheirDigits(t *testing.T) {
	rng, rows := rand.New(rand.NewPCG(3, 3)), table.Slices{}
	for range 50 {
		x := rng.Float64()
		mean := 1e12 * math.Exp(x)
		rows.X, rows.Y = append(rows.X, []float64{x}), append(rows.Y, math.Round(mean+math.Sqrt(mean)*rng.NormFloat64()))
	}
	m, pearson, normal := mustFit(t, rows, train.Config{Family: family.Poisson(link.Log), Profile: true}), 0.0, 0.0
	for i, y := range rows.Y {
		mean := m.Mean(rows.X[i])
		pearson, normal = pearson+(y-mean)*(y-mean)/mean, normal-math.Log(2*math.Pi*mean)/2
	}
	c := m.Summary.Coefficients[1]
	if c.ConfLow == nil || c.ConfHigh == nil {
		t.Fatal("there are no limits")
	}
	requireClose(t, "deviance, log-likelihood and width", []float64{m.Summary.Deviance, *m.Summary.LogLikelihood, (*c.ConfHigh - *c.ConfLow) / *c.StdError},
		[]float64{pearson, normal - pearson/2, 2 * 1.959963985}, 1e-5)
}

func TestOneFoldsAliasedColumnIsNotTheModels(t *testing.T) {
	rows := simulate.Spec{Rows: 200, Columns: 3, Family: "gaussian"}.Slices()
	for i, x := range rows.X {
		if x[2] = float64(i % 4); i%4 > 0 {
			x[1] = 0
		}
	}
	config := train.Config{Family: family.Gaussian(""), PenaltyFactors: map[string]float64{"x2": 0}}
	cv, err := train.CrossValidate(t.Context(), rows, train.CVConfig{PathConfig: train.PathConfig{Config: config, Count: 5}, FoldColumn: "x3"})
	if err != nil {
		t.Fatal(err)
	}
	if m := reopened(t, cv.Model); m.Summary.Notes != nil || m.Dependence != nil || !slices.Equal(m.Validation.Scores, cv.Scores) {
		t.Errorf("notes %q, dependence %v, and the curve %v", m.Summary.Notes, m.Dependence, m.Validation)
	}
}

func TestProfileLimitsSurviveAHugeDeviance(t *testing.T) {
	rows := simulate.Spec{Rows: 30, Columns: 1, Family: "gamma", Intercept: 25}.Slices()
	c := mustFit(t, rows, train.Config{Family: family.Poisson(link.Log), Profile: true}).Summary.Coefficients[1]
	if c.ConfLow == nil || c.ConfHigh == nil {
		t.Fatal("there are no limits")
	}
	requireClose(t, "width", []float64{(*c.ConfHigh - *c.ConfLow) / *c.StdError}, []float64{2 * 1.959963985}, 1e-5)
}

func TestAStrengthAtWhichAHeldOutRowOverflowsIsPassedOver(t *testing.T) {
	rows := simulate.Spec{Rows: 300, Columns: 2, Family: "poisson"}.Slices()
	rows.X[0][0] = math.Copysign(1e8, mustFit(t, rows, train.Config{Family: family.Poisson(link.Log)}).Coef[0])
	config := train.PathConfig{Config: train.Config{Family: family.Poisson(link.Log)}, Lambdas: []float64{1e-3, 1e9}}
	cv, err := train.CrossValidate(t.Context(), rows, train.CVConfig{PathConfig: config})
	if err != nil || len(cv.Scores) != 1 || cv.Model.Summary.Lambda != 1e9 || len(cv.Model.Summary.Notes) != 1 {
		t.Error(cv, err)
	}
}
