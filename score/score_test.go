package score_test

import (
	"context"
	"fmt"
	"log"
	"math"
	"testing"

	"github.com/glmx/glmx/model"
	"github.com/glmx/glmx/model/link"
	"github.com/glmx/glmx/model/term"
	"github.com/glmx/glmx/score"
	"github.com/glmx/glmx/table"
)

// identity is a logistic model whose linear predictor is its input.
func identity() *model.Model {
	m := &model.Model{
		Family: "binomial", Link: link.Logit, Classes: []string{"no", "yes"}, Response: model.Response{Label: "y", Columns: []string{"y"}},
		Inputs: []term.Input{{Name: "x"}}, Terms: []term.Term{term.Plain("x", 0)}, Intercept: []float64{0}, Coef: []float64{1},
	}
	if err := m.Prepare(); err != nil {
		log.Fatal(err)
	}
	return m
}

// Of the four pairs of a positive and a negative row, two are in order, one ties, and one is not.
func ExampleEvaluate() {
	rows := table.Columns{{Name: "x", Numbers: []float64{-2, 1, -1, 1}}, {Name: "y", Text: []string{"no", "no", "yes", "yes"}}}
	metrics, err := score.Evaluate(context.Background(), identity(), rows, score.Options{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(*metrics.AUC, metrics.Confusion)
	// Output: 0.625 [[1 1] [1 1]]
}

func TestMetricsAreWeightedAndSkipGaps(t *testing.T) {
	m := identity()
	m.Response.Weights = "w"
	rows := table.Columns{
		{Name: "x", Numbers: []float64{-800, 0, 2, math.NaN(), 5}},
		{Name: "y", Text: []string{"yes", "no", "yes", "no", "no"}},
		{Name: "w", Numbers: []float64{1, 2, 5, 1, 0}},
	}
	got, err := score.Evaluate(t.Context(), m, rows, score.Options{})
	if err != nil {
		t.Fatal(err)
	}
	logLoss := (800 + 2*math.Ln2 + 5*math.Log1p(math.Exp(-2))) / 8
	if got.Rows != 3 || got.Dropped != 1 || math.Abs(*got.LogLoss-logLoss) > 1e-12 || *got.Accuracy != 5.0/8 || *got.AUC != 5.0/6 {
		t.Errorf("rows %d, dropped %d, log loss %g, accuracy %g, AUC %g", got.Rows, got.Dropped, *got.LogLoss, *got.Accuracy, *got.AUC)
	}
}
