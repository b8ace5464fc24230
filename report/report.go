// Package report writes summaries and metrics as text for people.
package report

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/glmx/glmx/internal/layout"
	"github.com/glmx/glmx/model"
	"github.com/glmx/glmx/score"
	"github.com/glmx/glmx/train"
)

// Summary describes a fit, much as R's summary.glm does.
func Summary(s *model.Summary) string {
	var b strings.Builder
	b.WriteString(strings.Join(layout.Heading(s), "\n") + "\n\n")
	table, omitted := layout.CoefficientTable(s)
	b.WriteString(table.String())
	if omitted != "" {
		b.WriteString(omitted + "\n")
	}
	if s.Terms != nil {
		b.WriteString("\n" + layout.Tests("Without the term", s.Terms...).String())
	}
	return b.String() + "\n" + strings.Join(layout.Statistics(s), "\n") + "\n"
}

// Metrics describes an evaluation.
func Metrics(m *score.Metrics) string {
	var parts []string
	for _, table := range layout.MetricTables(m) {
		parts = append(parts, table.String())
	}
	return strings.Join(parts, "\n")
}

// Path describes a path, a line for each strength.
func Path(p *train.Path) string {
	t := layout.Table{Header: []string{"Lambda", "Non-zero", "Deviance", "Objective"}}
	for _, point := range p.Points {
		nonZero := 0
		for _, e := range point.Coefficients {
			if e.Name != model.InterceptName {
				nonZero++
			}
		}
		t.Add(layout.Number(point.Lambda, 4), strconv.Itoa(nonZero), layout.Number(point.Deviance, 6), layout.Number(point.Objective, 6))
	}
	return t.String() + fmt.Sprintf("\nBackend: %s; %d rows in %s s.\n", p.Backend, p.Rows.Used, layout.Number(p.Seconds.Fit, 2))
}

// CV describes a cross-validation, and then the model that it chose.
func CV(cv *train.CV) string {
	t := layout.Table{Header: []string{"Lambda", "Non-zero", "Mean deviance", "Std. error", ""}}
	for _, s := range cv.Scores {
		var marks []string
		if s.Lambda == cv.LambdaMin {
			marks = append(marks, "min")
		}
		if s.Lambda == cv.Lambda1SE {
			marks = append(marks, "1se")
		}
		t.Add(layout.Number(s.Lambda, 4), strconv.Itoa(s.NonZero), layout.Number(s.MeanDeviance, 6), layout.Number(s.StdError, 3), strings.Join(marks, " "))
	}
	return t.String() + "\n" + Summary(cv.Model.Summary)
}
