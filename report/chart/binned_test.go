package chart

import (
	"errors"
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/glmx/glmx/internal/simulate"
	"github.com/glmx/glmx/model/family"
	"github.com/glmx/glmx/score"
	"github.com/glmx/glmx/table"
	"github.com/glmx/glmx/train"
)

func fitAndScore(t *testing.T, rows table.Slices, config train.Config) *score.Scored {
	t.Helper()
	result, err := train.Fit(t.Context(), rows, config)
	if err != nil {
		t.Fatal(err)
	}
	scored, err := readScored(t.Context(), result.Model, rows, score.Options{}, false)
	if err != nil {
		t.Fatal(err)
	}
	return scored
}

func TestCalibrationOfARateLeavesOutExposure(t *testing.T) {
	rng, rows := rand.New(rand.NewPCG(1, 1)), table.Slices{Names: []string{"years"}}
	for range 2000 {
		years := math.Exp(2 * rng.NormFloat64())
		rows.X, rows.Y = append(rows.X, []float64{years}), append(rows.Y, distuv.Poisson{Lambda: 0.3 * years, Src: rng}.Rand())
	}
	_, curves := calibration(fitAndScore(t, rows, train.Config{Family: family.Poisson(""), Exposure: "years"}))
	if points := curves[0]; len(points) != 1 || math.Abs(points[0].X-0.3) > 0.02 || math.Abs(points[0].Y-points[0].X) > 1e-9 {
		t.Errorf("a model with no predictors has the points %v, want one at 0.3", points)
	}
}

func TestCalibrationShowsWhatClassWeightsDo(t *testing.T) {
	_, curves := calibration(fitAndScore(t, simulate.Spec{Rows: 20_000, Columns: 1, Intercept: -3}.Slices(), train.Config{Balanced: true}))
	for _, p := range curves[0] {
		if p.Y > p.X/2 {
			t.Errorf("a rare class is predicted at %g and shown at %g", p.X, p.Y)
		}
	}
}

func TestTheTrendOfATrueModelsResidualsIsFlat(t *testing.T) {
	for name, intercept := range map[string]float64{"binomial": -1, "poisson": -1, "gamma": 0} {
		f, _ := family.Named(name, family.Parameters{})
		rows := simulate.Spec{Rows: 120_000, Columns: 4, Family: name, Intercept: intercept}.Slices()
		trend, err := residualTrend(t.Context(), fitAndScore(t, rows, train.Config{Family: f}))
		if err != nil || len(trend) != 30 {
			t.Fatal(len(trend), err)
		}
		for _, p := range trend {
			if math.Abs(p.Y) > 4/math.Sqrt(4000) { // Four standard errors of a bin.
				t.Errorf("%s: the trend is %g at %g", name, p.Y, p.X)
			}
		}
	}
}

func TestTheCurveOfCrossValidationIsTheModelsOwn(t *testing.T) {
	cv, err := train.CrossValidate(t.Context(), simulate.Spec{Rows: 100, Columns: 3}.Slices(), train.CVConfig{Folds: 3, PathConfig: train.PathConfig{Count: 5}})
	if err != nil {
		t.Fatal(err)
	}
	got, err := Draw(t.Context(), cv.Model, nil, Options{Kind: "cv"})
	if want := CV(cv); err != nil || got.plot.Y.Min != want.plot.Y.Min || got.plot.Y.Max != want.plot.Y.Max {
		t.Error("the curve differs: ", err)
	}
}

func TestAPictureHoldsTheRestAtARowThatTheFitDetermines(t *testing.T) {
	// The commonest town is not in the commonest region, and the last column is twice the first.
	rows := simulate.Spec{Rows: 700, Columns: 4}.Slices()
	rows.Names = []string{"x", "region", "town", "twice"}
	for i, x := range rows.X {
		x[2], x[3] = float64(min(i%7, 4)), 2*x[0]
		x[1] = math.Floor(x[2] / 4)
	}
	nested := fitAndScore(t, rows, train.Config{Formula: "y ~ x + factor(region) + factor(town)"}).Model
	if f, err := Draw(t.Context(), nested, rows, Options{Kind: "effect", Columns: []string{"x"}}); err != nil || !(f.plot.Y.Max > f.plot.Y.Min) {
		t.Error("there is no curve: ", err)
	}
	doubled := fitAndScore(t, rows, train.Config{Formula: "y ~ x + twice"}).Model
	if _, err := Draw(t.Context(), doubled, rows, Options{Kind: "effect", Columns: []string{"x"}}); !errors.Is(err, errCannotMove) {
		t.Error(err)
	}
}
