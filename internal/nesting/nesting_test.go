package nesting_test

import (
	"errors"
	"math"
	"testing"

	"github.com/glmx/glmx/internal/nesting"
	"github.com/glmx/glmx/internal/simulate"
	"github.com/glmx/glmx/model"
	"github.com/glmx/glmx/model/family"
	"github.com/glmx/glmx/train"
)

func TestTheMapHoldsOnRealRows(t *testing.T) {
	rows := simulate.Spec{Rows: 400, Columns: 6, Family: "gaussian"}.Slices()
	rows.Names = []string{"x", "z", "year", "g", "h", "flag"}
	for i, x := range rows.X {
		x[1], x[2], x[3], x[4], x[5] = math.Exp(x[1]), 2010+5*x[2], float64(1+i%4), float64(i%3), float64(i%7/4)
	}
	fit := func(terms string) *model.Model {
		result, err := train.Fit(t.Context(), rows, train.Config{Formula: "y ~ " + terms, Family: family.Gaussian("")})
		if err != nil {
			t.Fatal(err)
		}
		return result.Model
	}
	for _, c := range []struct {
		small, large string
		nested       bool
	}{
		{"x", "z + x", true},
		{"1", "0 + factor(g)", true},
		{"x + I(x^2)", "poly(x, 3)", true},
		{"poly(year, 2)", "year + I(year^2) + I(year^3)", true},
		{"year", "ns(year, 4)", true},
		{"ns(z, 2)", "ns(z, 4)", true},
		{"log(g) + I(g > 2)", "relevel(g, ref = 3)", true},
		{"factor(g) * factor(h)", "0 + factor(h):factor(g) + x", true},
		{"x + factor(g)", "factor(g) / x", true},
		{"I(x + z)", "x + z", true},
		{"log10(z)", "ns(log(z), 3)", true},
		{"factor(flag)", "flag + x", true},
		{"x", "x:I(z > 1)", true},
		{"offset(log(z))", "log(z)", true},
		{"1", "0 + x + z", false},
		{"x", "z + z:x", false},
		{"log(z)", "poly(z, 6)", false},
		{"I(year^3)", "poly(year, 2)", false},
		{"ns(z, 2)", "ns(z, 3)", false},
		{"I(x > 0)", "I(x > 1) + x", false},
		{"factor(g)", "poly(g, 2) + x + z", false},
		{"factor(g):x", "factor(h):x + factor(g) + z", false},
		{"x + offset(z)", "x + year", false},
		{"x + offset(z)", "x + year + offset(2 * z)", false},
	} {
		small, large := fit(c.small), fit(c.large)
		within, err := nesting.Within(t.Context(), small, large, func(j int) bool { return large.Summary.Coefficients[j].Estimate == nil })
		if _, refused := errors.AsType[*nesting.Error](err); refused == c.nested || c.nested && err != nil {
			t.Errorf("%s within %s: %v", c.small, c.large, err)
		}
		for j, combination := range within.Columns {
			for _, x := range rows.X[:12] {
				if got, want := nesting.Dot(combination, large.Columns(nil, x)), small.Columns(nil, x)[j]; !(math.Abs(got-want) <= 1e-7*(1+math.Abs(want))) {
					t.Fatalf("%s within %s: column %d is %g, want %g", c.small, c.large, j, got, want)
				}
			}
		}
	}
}
