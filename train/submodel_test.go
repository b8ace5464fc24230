package train_test

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/glmx/glmx/model/family"
	"github.com/glmx/glmx/model/link"
	"github.com/glmx/glmx/table"
	"github.com/glmx/glmx/train"
)

func fewRows() table.Columns {
	return table.Columns{
		{Name: "kind", Text: []string{"a", "b", "c", "a", "b", "c", "c", "a"}}, {Name: "x", Numbers: []float64{1, -2, 3, 2, 1, -1, 0.5, -1}},
		{Name: "count", Numbers: []float64{3, 1, 9, 4, 2, 5, 1, 2}}, {Name: "none", Numbers: make([]float64, 8)}, {Name: "one", Numbers: []float64{1, 1, 1, 1, 1, 1, 1, 1}},
	}
}

func TestASmallerModelMayHaveNoCoefficients(t *testing.T) {
	config := train.Config{Formula: "kind ~ 0 + x", Family: family.Multinomial(), TestTerms: true}
	fit, err := train.Fit(t.Context(), fewRows(), config)
	if err != nil {
		t.Fatal(err)
	}
	s := fit.Model.Summary
	if want := 16*math.Log(3) - s.Deviance; len(s.Terms) != 1 || !(math.Abs(s.Terms[0].Statistic-want) < 1e-9) {
		t.Errorf("tests %+v, want a statistic of %g", s.Terms, want)
	}
	config.TestTerms, config.Lambda, config.L1Ratio = false, 10, 1
	if fit, err = train.Fit(t.Context(), fewRows(), config); err != nil || !(math.Abs(fit.Model.Summary.Objective-math.Log(3)) < 1e-12) {
		t.Errorf("a lasso that keeps nothing: %v, %v", fit, err)
	}
}

func TestATermWithoutWhichThereIsNoFitGetsANote(t *testing.T) {
	fit, err := train.Fit(t.Context(), fewRows(), train.Config{Formula: "count ~ 0 + one + x", Family: family.Poisson(link.Sqrt), TestTerms: true})
	if err != nil {
		t.Fatal(err)
	}
	if s := fit.Model.Summary; len(s.Terms) != 1 || s.Terms[0].Name != "x" || !strings.Contains(fmt.Sprint(s.Notes), `no test for "one"`) {
		t.Errorf("tests %+v, and notes %q", s.Terms, s.Notes)
	}
}

func TestSeparationIsFoundWhileThetaDrifts(t *testing.T) {
	_, err := train.Fit(t.Context(), fewRows(), train.Config{Formula: "none ~ 0 + one", Family: family.NegativeBinomial("", 0)})
	if separation, ok := errors.AsType[*train.SeparationError](err); !ok || !slices.Equal(separation.Columns, []string{"one"}) {
		t.Error(err)
	}
}

// Under a small theta and offsets far apart, nearly every row's loss is a straight line wherever a search stands.
func TestANullModelIsFoundAcrossStraightLosses(t *testing.T) {
	const theta = 0.04
	rng, rows := rand.New(rand.NewPCG(1, 1)), table.Columns{{Name: "y"}, {Name: "offset"}}
	for range 600 {
		rows[0].Numbers, rows[1].Numbers = append(rows[0].Numbers, math.Floor(4*rng.ExpFloat64())), append(rows[1].Numbers, 15+45*rng.Float64())
	}
	fit, err := train.Fit(t.Context(), rows, train.Config{Formula: "y ~ offset(offset)", Family: family.NegativeBinomial("", theta)})
	if err != nil {
		t.Fatal(err)
	}
	score := 0.0
	for i, y := range rows[0].Numbers {
		mu := math.Exp(fit.Model.Intercept[0] + rows[1].Numbers[i])
		score += (y - mu) / (1 + mu/theta)
	}
	if s := fit.Model.Summary; !(math.Abs(score) < 1e-6) || s.NullDeviance == nil || !(math.Abs(*s.NullDeviance/s.Deviance-1) < 1e-9) {
		t.Errorf("the score is %g, the deviance %g and the null deviance %v", score, s.Deviance, s.NullDeviance)
	}
}
