package path_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/glmx/glmx/internal/backend"
	"github.com/glmx/glmx/internal/design"
	"github.com/glmx/glmx/internal/objective"
	"github.com/glmx/glmx/internal/optimum"
	"github.com/glmx/glmx/internal/path"
	"github.com/glmx/glmx/internal/solve"
	"github.com/glmx/glmx/internal/tally"
	"github.com/glmx/glmx/model"
	"github.com/glmx/glmx/model/family"
	"github.com/glmx/glmx/model/term"
	"github.com/glmx/glmx/table"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// data are for least squares. X does not hold the intercept.
type data struct {
	x         *mat.Dense
	y, weight []float64
}

// newData hides the second column: it has nothing to do with y until the first is in the model.
func newData(rows, columns int) data {
	rng := rand.New(rand.NewPCG(1, 1))
	d := data{mat.NewDense(rows, columns, nil), make([]float64, rows), slices.Repeat([]float64{1}, rows)}
	d.x.Apply(func(_, j int, _ float64) float64 { return float64(1+j%2) * (3 + rng.NormFloat64()) }, d.x)
	for i := range d.y {
		d.y[i] = 2*d.x.At(i, 0) + 0.1*rng.NormFloat64()
	}
	hidden := mat.Col(nil, 1, d.x)
	floats.AddScaled(hidden, -stat.Covariance(hidden, d.y, nil)/stat.Variance(d.y, nil), d.y)
	d.x.SetCol(1, hidden)
	d.x.SetCol(0, floats.AddScaledTo(make([]float64, rows), mat.Col(nil, 0, d.x), 0.4, hidden))
	return d
}

func (d data) problem(t *testing.T) *optimum.Problem {
	rows, columns := d.x.Dims()
	b, places, stats := design.NewBuilder(must(backend.Open(backend.Go)), 40, columns, true), make([]int, columns), make([]design.Stats, columns)
	for j := range columns {
		places[j], stats[j] = 1+j, must(b.Run(0, rows).Put(j, mat.Col(nil, j, d.x), nil))
	}
	b.Arrange(1+columns, places, 0, false)
	labels := tally.Labels{Rows: objective.Rows{Y: d.y, Weight: d.weight}}
	set := must(tally.InMemory(t.Context(), must(tally.NewResident(t.Context(), must(b.Finish(rows, stats)), family.Gaussian("").Likelihood(), labels, new(objective.Meter)))))
	t.Cleanup(set.Free)
	return optimum.NewProblem(set, true)
}

func (d data) spec(l1Ratio float64, standardize bool) path.Spec {
	return path.Spec{
		L1Ratio: l1Ratio, Standardize: standardize, Shape: path.Shape{Factors: append([]float64{0}, slices.Repeat([]float64{1}, d.x.RawMatrix().Cols)...)},
		Options: solve.Options{Tol: 1e-12, Polish: true}, Progress: func(string, int, int, float64) {},
	}
}

// walk returns the coefficients at each strength, in the data's units. Nil strengths are the problem's own grid.
func (d data) walk(t *testing.T, spec path.Spec, lambdas []float64) (_ []float64, points [][]float64) {
	p := must(path.New(t.Context(), d.problem(t), spec))
	if must(0, p.Start(t.Context())); lambdas == nil {
		lambdas = p.Grid(12, 0.01)
	}
	points = make([][]float64, len(lambdas))
	must(0, p.Walk(t.Context(), lambdas, "path", func(i int, solution solve.Result, _ float64) (bool, error) {
		points[i] = slices.Clone(solution.Coef)
		p.Params.Unshift(points[i])
		return true, nil
	}))
	return lambdas, points
}

func (d data) residuals(coef []float64) (residuals []float64) {
	for i, y := range d.y {
		residuals = append(residuals, y-coef[0]-floats.Dot(d.x.RawRowView(i), coef[1:]))
	}
	return residuals
}

func TestEveryPointOfAPathMeetsItsConditions(t *testing.T) {
	for name, c := range map[string]struct {
		columns     int
		l1Ratio     float64
		standardize bool
	}{"lasso": {6, 1, false}, "elastic net": {6, 0.4, true}, "screened": {1200, 1, true}} {
		d := newData(80, c.columns)
		spec := d.spec(c.l1Ratio, c.standardize)
		spec.Factors[3], spec.Factors[4] = 0, 0.5
		lambdas, points := d.walk(t, spec, nil)
		for i, coef := range points {
			residuals, tightest := d.residuals(coef), 0.0
			for j, b := range coef[1:] {
				column, scale := mat.Col(nil, j, d.x), 1.0
				if c.standardize {
					scale = stat.PopStdDev(column, nil)
				}
				strength := lambdas[i] * spec.Factors[1+j] * scale
				l1, pull := strength*c.l1Ratio, floats.Dot(column, residuals)/80-strength*(1-c.l1Ratio)*scale*b
				if b == 0 && math.Abs(pull) > l1+1e-6 || b != 0 && !(math.Abs(pull-math.Copysign(l1, b)) < 1e-6) || i == 0 && l1 > 0 && b != 0 {
					t.Fatalf("%s, point %d: coefficient %d is %g, with a pull of %g against %g", name, i, j, b, pull, l1)
				} else if l1 > 0 {
					tightest = max(tightest, math.Abs(pull)/l1)
				}
			}
			if want := lambdas[0] * math.Pow(0.01, float64(i)/11); math.Abs(tightest-1) > 1e-3 || math.Abs(lambdas[i]/want-1) > 1e-12 {
				t.Errorf("%s, point %d: the strength is %g, want %g, and the hardest pull is %g of it", name, i, lambdas[i], want, tightest)
			}
		}
		if last := points[len(points)-1]; last[2] == 0 {
			t.Errorf("%s: the hidden column never enters", name)
		}
	}
}

func TestAFoldIsScoredByAFitWithoutIt(t *testing.T) {
	d, fold, lambdas := newData(50, 6), path.Fold{Rows: []int{0, 7, 8, 30, 49}}, []float64{0.01, 1, 0.1}
	got := must(fold.Score(t.Context(), d.problem(t), d.spec(1, true), lambdas))
	d.weight = slices.Clone(d.weight)
	for _, row := range fold.Rows {
		d.weight[row] = 0
	}
	_, points := d.walk(t, d.spec(1, true), lambdas)
	for i, coef := range points {
		want := 0.0
		for _, row := range fold.Rows {
			want += math.Pow(d.residuals(coef)[row], 2) / 5
		}
		if !(math.Abs(got.Deviances[i]/want-1) < 1e-5) || got.Weight != 5 {
			t.Errorf("at %g: %g with weight %g, want %g", lambdas[i], got.Deviances[i], got.Weight, want)
		}
	}
}

func TestFoldsShareOutEachClass(t *testing.T) {
	d, classes := newData(44, 2), []string{"common", "rare"}
	d.y, d.weight[0], d.weight[43] = append(make([]float64, 37), slices.Repeat([]float64{1}, 7)...), 0, 0
	set := d.problem(t).Set
	var dealt []int
	for _, fold := range must(path.Folds(t.Context(), set, classes, 3, 1, "", nil)) {
		rare := slices.DeleteFunc(slices.Clone(fold.Rows), func(row int) bool { return d.y[row] == 0 })
		if dealt = append(dealt, fold.Rows...); len(fold.Rows) != 14 || len(rare) != 2 {
			t.Errorf("fold %s has the rows %d", fold.Name, fold.Rows)
		}
	}
	if slices.Sort(dealt); len(slices.Compact(dealt)) != 42 || dealt[0] != 1 || dealt[41] != 42 {
		t.Errorf("the folds have the rows %d", dealt)
	}
	byColumn := func(seconds int) *table.Values {
		return &table.Values{Levels: []string{"first", "second"}, Codes: append(make([]int32, 44-seconds), slices.Repeat([]int32{1}, seconds)...)}
	}
	for want, given := range map[string]*table.Values{"only 42 rows": nil, "only one fold": byColumn(1), "fold first holds every row": byColumn(3)} {
		if _, err := path.Folds(t.Context(), set, classes, 43, 1, "f", given); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error %v, want one with %q", err, want)
		}
	}
}

func TestChooseTakesTheLeastDevianceAndTheStrongestWithinAnErrorOfIt(t *testing.T) {
	points := []model.CVScore{{Lambda: 8}, {Lambda: 4}, {Lambda: 2}, {Lambda: 1}}
	v := must(path.Choose(points, []path.Score{{[]float64{7, 6, 1, 0}, 1}, {[]float64{7, 5, 5, math.NaN()}, 3}}))
	if want := (model.CVScore{Lambda: 2, MeanDeviance: 4, StdError: math.Sqrt(3)}); v.LambdaMin != 2 || v.Lambda1SE != 4 || len(v.Scores) != 3 || v.Scores[2] != want {
		t.Errorf("%+v", v)
	}
	if _, err := path.Choose(points[:1], []path.Score{{[]float64{1}, 1}, {[]float64{math.Inf(1)}, 1}}); err == nil {
		t.Error("with no finite score there is no error")
	}
}

func TestAColumnsFactorOverridesItsTerms(t *testing.T) {
	m, params := &model.Model{
		Inputs: []term.Input{{Name: "x"}, {Name: "g", Levels: []string{"a", "b", "c"}}},
		Terms:  []term.Term{term.Plain("x", 0), {{Label: "g", Factor: &term.Factor{Input: 1, First: 1, Width: 2}}}},
	}, newData(10, 3).problem(t).Params
	if got := must(path.Named{Factors: map[string]float64{"g": 3, "g[c]": 0}}.Of(m, params, 0)).Factors; !slices.Equal(got, []float64{0, 1, 3, 0}) {
		t.Errorf("factors %g", got)
	}
	if _, err := (path.Named{Factors: map[string]float64{"h": 3}}).Of(m, params, 0); err == nil || !strings.Contains(err.Error(), `"h"`) {
		t.Errorf("error %v", err)
	}
}
