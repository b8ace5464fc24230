package train_test

import (
	"bytes"
	"errors"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/glmx/glmx/internal/simulate"
	"github.com/glmx/glmx/model"
	"github.com/glmx/glmx/model/family"
	"github.com/glmx/glmx/model/link"
	"github.com/glmx/glmx/score"
	"github.com/glmx/glmx/table"
	"github.com/glmx/glmx/train"
)

func reopened(t *testing.T, m *model.Model) *model.Model {
	t.Helper()
	var file bytes.Buffer
	if err := m.Write(&file); err != nil {
		t.Fatal(err)
	}
	m, err := model.Read(&file)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func predicted(t *testing.T, m *model.Model, source table.Source) (linear []float64, notes string) {
	t.Helper()
	err := score.Predict(t.Context(), m, source, score.Options{Note: func(note string) { notes += note }}, func(p *score.Predictions) func() error {
		return func() error {
			linear = append(linear, p.Linear[0]...)
			return nil
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	return linear, notes
}

func TestAModelOfSlicesTakesTheCallersOwnRow(t *testing.T) {
	rows := simulate.Spec{Rows: 300, Columns: 3}.Slices()
	for i, x := range rows.X {
		x[1] = float64(1 + i%3)
	}
	withOffset := rows
	withOffset.Offset = slices.Repeat([]float64{0.5}, len(rows.Y))
	for name, c := range map[string]struct {
		rows   table.Slices
		config train.Config
	}{
		"levels":    {rows, train.Config{Categorical: []string{"x2"}, Reference: map[string]string{"x2": "3"}}},
		"reordered": {rows, train.Config{Features: []string{"x3", "x2", "x1"}}},
		"a subset":  {rows, train.Config{Features: []string{"x3"}}},
		"formula":   {rows, train.Config{Formula: "y ~ x3:x2 + factor(x2)"}},
		"offset":    {withOffset, train.Config{Features: []string{"x2", "x1"}}},
	} {
		m := reopened(t, mustFit(t, c.rows, c.config))
		want, _ := predicted(t, m, c.rows)
		for i, x := range rows.X[:6] {
			byName, err := m.Row(map[string]any{"x1": x[0], "x2": x[1], "x3": x[2], "offset": 0.5})
			if c.rows.Offset != nil {
				x = append(slices.Clone(x), 0.5)
			}
			if err != nil {
				t.Fatal(err)
			}
			low, high := score.Interval(m, x, 0.95)
			requireClose(t, name, []float64{m.Linear(x), m.Linear(byName), (m.Link.Eta(low) + m.Link.Eta(high)) / 2}, []float64{want[i], want[i], want[i]}, 1e-12)
		}
	}
	if m := mustFit(t, withOffset, train.Config{Features: []string{"x3", "x1"}}); !math.IsNaN(m.Linear(rows.X[0])) {
		t.Error("a row without its offset is scored")
	}
	m := mustFit(t, rows, train.Config{Categorical: []string{"x2"}})
	if x := []float64{0, 0, 0}; !math.IsNaN(m.Probability(x)) || m.Check(x) == nil {
		t.Error("a level that the fit never saw is scored")
	}
}

func TestSparseRowsTakeAnOffset(t *testing.T) {
	sparse, dense := sparseRows(2000, 8)
	for i := range sparse.Y {
		sparse.Offset = append(sparse.Offset, math.Sin(float64(i)))
	}
	dense.Offset = sparse.Offset
	got, want := reopened(t, mustFit(t, sparse, train.Config{})), mustFit(t, dense, train.Config{})
	requireClose(t, "coefficients", all(got), all(want), 1e-7)
	scored, _ := predicted(t, got, sparse)
	row := append(dense.X[5], dense.Offset[5])
	requireClose(t, "a row", []float64{scored[5], got.Linear(row)}, []float64{want.Linear(row), want.Linear(row)}, 1e-7)
}

func TestTextInMemoryIsTakenAsItIs(t *testing.T) {
	levels := []string{"NA", "null", "Jose\u0301", "Vi\u00ea\u0323t", "Zo\u00eb"}
	rows := table.Columns{{Name: "g", Text: append(slices.Repeat(levels, 2), "")}, {Name: "y", Numbers: []float64{0, 1, 2, 3, 4, 0, 1, 2, 3, 4, 9}}}
	for _, memory := range []int64{0, tiny} {
		m := reopened(t, mustFit(t, rows, train.Config{Target: "y", Family: family.Gaussian(""), Reference: map[string]string{"g": levels[2]}, Memory: memory}))
		if m.Summary.Rows != (model.Rows{Used: 10, Dropped: 1}) {
			t.Errorf("rows: %v", m.Summary.Rows)
		}
		for level, want := range map[string]float64{"NA": 0, "null": 1, levels[2]: 2, "Jos\u00e9": 2, levels[3]: 3, "Vi\u1ec7t": 3, "Zoe\u0308": 4} {
			if x, err := m.Row(map[string]any{"g": level}); err != nil || math.Abs(m.Mean(x)-want) > 1e-9 {
				t.Errorf("%+q: %v, mean %g, want %g", level, err, m.Mean(x), want)
			}
		}
	}
}

func TestOnlyProbabilitiesAreCalledSo(t *testing.T) {
	rows := simulate.Spec{Rows: 100, Columns: 1, Family: "poisson", Intercept: 3}.Slices()
	m := mustFit(t, rows, train.Config{Family: family.Poisson(link.Log)})
	if p := m.Probabilities(nil, rows.X[0]); !math.IsNaN(p[0]) || !math.IsNaN(p[1]) || !(m.Mean(rows.X[0]) > 1) {
		t.Error(p)
	}
}

func TestARowOffADependenceHasNoPrediction(t *testing.T) {
	// The columns are a start and a duration in seconds, their sum, another number, and a constant.
	rows := simulate.Spec{Rows: 5000, Columns: 5}.Slices()
	for _, x := range rows.X {
		x[0], x[1] = 1.7e9+1e6*x[0], 3600+600*x[1]
		x[2], x[4] = x[0]+x[1], 2026
	}
	fresh := table.Slices{X: [][]float64{{2e9, 60, 2e9 + 60, 1e6, 2026}, {1.7e9, 60, 1.7e9 + 61, 0, 2026}, {1.7e9, 60, 1.7e9 + 60, 0, 2027}}}
	exempt := map[string]float64{"x1": 0, "x2": 0, "x3": 0, "x5": 0}
	for name, config := range map[string]train.Config{"plain": {}, "streamed": {Memory: tiny}, "exempt from a lasso": {Lambda: 1e-3, L1Ratio: 1, PenaltyFactors: exempt}} {
		m := reopened(t, mustFit(t, rows, config))
		if fitted, notes := predicted(t, m, rows); slices.ContainsFunc(fitted, math.IsNaN) || notes != "" {
			t.Errorf("%s: a row of the fit has no prediction: %s", name, notes)
		}
		linear, notes := predicted(t, m, fresh)
		for i, x := range fresh.X {
			if gap := i > 0; math.IsNaN(linear[i]) != gap || math.IsNaN(m.Linear(x)) != gap || errors.Is(m.Check(x), model.ErrUndetermined) != gap {
				t.Errorf("%s: row %d is scored %g and %g: %v", name, i, linear[i], m.Linear(x), m.Check(x))
			}
		}
		effects, err := score.Margins(t.Context(), m, rows, score.Options{})
		if err != nil || !strings.Contains(notes, "2 rows") {
			t.Fatal(name, err, notes)
		}
		for _, e := range effects {
			if (e.Estimate != nil) != (e.Name == "x4") {
				t.Errorf("%s: the effect of %s is %v", name, e.Name, e.Estimate)
			}
		}
	}
}

func TestAMeanOutsideItsRangeIsAGap(t *testing.T) {
	rows := table.Slices{X: [][]float64{{1}, {1}, {1}, {1}, {2}, {2}, {2}, {2}}, Y: []float64{1, 0, 0, 0, 1, 1, 0, 0}}
	for far, f := range map[float64]family.Family{4: family.Binomial(link.Log), -1: family.Poisson(link.Identity)} {
		m, fresh := reopened(t, mustFit(t, rows, train.Config{Family: f})), table.Slices{X: [][]float64{{2}, {far}}}
		linear, notes := predicted(t, m, fresh)
		low, high := score.Interval(m, fresh.X[0], 0.999)
		if math.IsNaN(linear[0]) || !math.IsNaN(linear[1]) || !strings.Contains(notes, "1 row") || !errors.Is(m.Check(fresh.X[1]), model.ErrOutOfRange) {
			t.Errorf("%s: %v: %s", f.Name(), linear, notes)
		} else if !f.Likelihood().Response.Support.Contains(low) || !f.Likelihood().Response.Support.Contains(high) {
			t.Errorf("%s: the interval is %g to %g", f.Name(), low, high)
		}
	}
	if m := mustFit(t, rows, train.Config{Formula: "y ~ log(x1)"}); !math.IsNaN(m.Probability([]float64{0})) {
		t.Error("log(0) is scored")
	}
}

func TestClassWeightsStayOutOfMargins(t *testing.T) {
	rows := simulate.Spec{Rows: 400, Columns: 1, Intercept: -2}.Slices()
	m, want := mustFit(t, rows, train.Config{Balanced: true}), 0.0
	for _, x := range rows.X {
		want += m.Coef[0] * m.Probability(x) * (1 - m.Probability(x)) / 400
	}
	for _, y := range [][]float64{rows.Y, nil, slices.Repeat([]float64{math.NaN()}, 400)} {
		effects, err := score.Margins(t.Context(), m, table.Slices{X: rows.X, Y: y}, score.Options{})
		if err != nil {
			t.Fatal(err)
		}
		requireClose(t, "the effect", []float64{*effects[0].Estimate}, []float64{want}, 1e-12)
	}
}
