package layout

import (
	"fmt"
	"strconv"

	"github.com/glmx/glmx/score"
)

// MetricTables lays out the totals and, for classes, the confusion matrix and each class's scores.
func MetricTables(m *score.Metrics) []Table {
	totals := Table{Header: []string{"Rows", strconv.Itoa(m.Rows)}}
	for _, metric := range []struct {
		name  string
		value *float64
	}{{"Accuracy", m.Accuracy}, {"Log loss", m.LogLoss}, {"AUC", m.AUC}, {"Mean deviance", m.MeanDeviance}, {"RMSE", m.RMSE}, {"MAE", m.MAE}} {
		if metric.value != nil {
			totals.Add(metric.name, Number(*metric.value, 4))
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
		confusion.Add(row...)
		classes.Add(c.Name, fmt.Sprintf("%.4f", c.Precision), fmt.Sprintf("%.4f", c.Recall), fmt.Sprintf("%.4f", c.F1), count(c.Support))
	}
	return []Table{totals, confusion, classes}
}
