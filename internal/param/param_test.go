package param_test

import (
	"slices"
	"testing"

	"github.com/glmx/glmx/internal/design"
	"github.com/glmx/glmx/internal/likelihood"
	"github.com/glmx/glmx/internal/param"
	"github.com/glmx/glmx/model/term"
)

// example has two outputs and two scalars, on an intercept, two levels and a number.
func example() (m param.Map, coef []float64) {
	x := &design.Layout{Shape: design.Shape{Dense: 2, Columns: 4, Width: 1}, Columns: 4, Intercept: true, DenseColumns: []int{0, 3}, Shift: []float64{0, 0, 0, 2}}
	l := &likelihood.Likelihood{Predictors: []likelihood.Predictor{{Name: "a"}, {Name: "b"}, {Name: "c", Scalar: true}, {Name: "d", Scalar: true}}}
	return param.New(x, l), []float64{10, 11, 12, 13, 20, 21, 22, 23, 30, 40}
}

func checkEqual[T comparable](t *testing.T, what string, got []T, want ...T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("%s: %v, want %v", what, got, want)
	}
}

func TestEachCoefficientHasOnePlace(t *testing.T) {
	m, coef := example()
	var predictors, columns, intercepts []int
	for j := range m.Size() {
		predictor, column := m.Locate(j)
		if predictors, columns = append(predictors, predictor), append(columns, column); m.IsIntercept(j) {
			intercepts = append(intercepts, j)
		}
		checkEqual(t, "its index", []int{m.Index(predictor, max(column, 0))}, j)
	}
	checkEqual(t, "predictors", predictors, 0, 0, 0, 0, 1, 1, 1, 1, 2, 3)
	checkEqual(t, "columns", columns, 0, 1, 2, 3, 0, 1, 2, 3, param.NoColumn, param.NoColumn)
	checkEqual(t, "intercepts", intercepts, 0, 4)
	checkEqual(t, "columns of some", m.ColumnsOf([]int{3, 5, 7, 9}), 1, 3)
	checkEqual(t, "parts", slices.Concat(m.Of(coef, 1), m.Of(coef, 3), m.Scalars(coef)), 20, 21, 22, 23, 40, 30, 40)
	checkEqual(t, "spread", m.Spread([]float64{1, 2, 3, 4}, 9), 1, 2, 3, 4, 1, 2, 3, 4, 9, 9)
	checkEqual(t, "largest", []float64{m.Largest(coef, slices.Max)}, 23)
	m.Unshift(coef)
	checkEqual(t, "unshifted", coef, -16, 11, 12, 13, -26, 21, 22, 23, 30, 40)
}

func TestPackingSeparatesDenseColumnsFromTheTable(t *testing.T) {
	m, coef := example()
	parts := m.Pack(coef)
	checkEqual(t, "dense", parts[0], 10, 13, 20, 23)
	checkEqual(t, "table", parts[1], 0, 0, 11, 21, 12, 22, 0, 0, 0, 0)
	checkEqual(t, "unpacked", m.Unpack(slices.Concat(parts[0], parts[1], coef[8:])), coef...)
}

func TestATermHasABlockUnderEachOutput(t *testing.T) {
	m, _ := example()
	var got []param.Block
	for _, blocks := range m.Terms([]term.Term{{{Factor: &term.Factor{First: 1, Width: 2}}}, term.Plain("x", 1)}) {
		got = append(got, blocks...)
	}
	checkEqual(t, "blocks", got,
		param.Block{Predictor: "a", From: 1, To: 3, Column: 1}, param.Block{Predictor: "b", From: 5, To: 7, Column: 1},
		param.Block{Predictor: "a", From: 3, To: 4, Column: 3}, param.Block{Predictor: "b", From: 7, To: 8, Column: 3})
}
