package report

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/glmx/glmx/model"
	"github.com/glmx/glmx/score"
	"github.com/glmx/glmx/train"
)

// Metrics describes an evaluation.
func Metrics(m *score.Metrics) string {
	var parts []string
	for _, table := range MetricTables(m) {
		parts = append(parts, table.String())
	}
	return strings.Join(parts, "\n")
}

// MetricTables lays out the totals and, for classes, the confusion matrix and each class's scores.
func MetricTables(m *score.Metrics) []Table {
	totals := Table{Header: []string{"Rows", strconv.Itoa(m.Rows)}}
	for _, metric := range []struct {
		name  string
		value *float64
	}{{"Accuracy", m.Accuracy}, {"Log loss", m.LogLoss}, {"AUC", m.AUC}, {"Mean deviance", m.MeanDeviance}, {"RMSE", m.RMSE}, {"MAE", m.MAE}} {
		if metric.value != nil {
			totals.add(metric.name, number(*metric.value, 4))
		}
	}
	if m.PerClass == nil {
		return []Table{totals}
	}
	confusion := Table{Header: []string{"Truth \\ predicted"}}
	classes := Table{Header: []string{"Class", "Precision", "Recall", "F1", "Support"}}
	for k, c := range m.PerClass {
		row := []string{c.Name}
		for _, weight := range m.Confusion[k] {
			row = append(row, count(weight))
		}
		confusion.Header = append(confusion.Header, c.Name)
		confusion.add(row...)
		classes.add(c.Name, fmt.Sprintf("%.4f", c.Precision), fmt.Sprintf("%.4f", c.Recall), fmt.Sprintf("%.4f", c.F1), count(c.Support))
	}
	return []Table{totals, confusion, classes}
}

// Path describes a path, a line for each strength.
func Path(p *train.Path) string {
	t := Table{Header: []string{"Lambda", "Non-zero", "Deviance", "Objective"}}
	for _, point := range p.Points {
		nonZero := 0
		for _, e := range point.Coefficients {
			if e.Name != model.InterceptName {
				nonZero++
			}
		}
		t.add(number(point.Lambda, 4), strconv.Itoa(nonZero), number(point.Deviance, 6), number(point.Objective, 6))
	}
	return t.String() + fmt.Sprintf("\nBackend: %s; %d rows in %s s. --json lists the coefficients.\n", p.Backend, p.Rows.Used, number(p.Seconds.Fit, 2))
}

// CV describes a cross-validation, and then the model that it chose.
func CV(cv *train.CV) string {
	t := Table{Header: []string{"Lambda", "Non-zero", "Mean deviance", "Std. error", ""}}
	for _, s := range cv.Scores {
		var marks []string
		if s.Lambda == cv.LambdaMin {
			marks = append(marks, "min")
		}
		if s.Lambda == cv.Lambda1SE {
			marks = append(marks, "1se")
		}
		t.add(number(s.Lambda, 4), strconv.Itoa(s.NonZero), number(s.MeanDeviance, 6), number(s.StdError, 3), strings.Join(marks, " "))
	}
	return t.String() + "\n" + Summary(cv.Model.Summary)
}
