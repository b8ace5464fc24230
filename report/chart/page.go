package chart

import (
	"bytes"
	"context"
	_ "embed"
	"encoding/base64"
	"errors"
	"html/template"
	"io"

	"github.com/glmx/glmx/internal/layout"
	"github.com/glmx/glmx/model"
	"github.com/glmx/glmx/score"
	"github.com/glmx/glmx/table"
)

//go:embed page.html
var pageTemplate string

// Report writes one HTML page with a model's summary, its metrics on labelled rows, and the
// pictures that suit it. The page loads nothing else and runs no script.
func Report(ctx context.Context, w io.Writer, m *model.Model, source table.Source, options score.Options) error {
	if m == nil || m.Summary == nil {
		return errors.New("a report needs a model with a summary, as `glmx fit` saves")
	}
	inputs, _ := chooseInputs(m, nil) // Only a name can be wrong.
	kinds := []string{usualKind(m, inputs)}
	scored, err := readScored(ctx, m, source, options, kinds[0] != "coefficients")
	if err != nil {
		return err
	}
	metrics, err := scored.Metrics(ctx, options.Threshold)
	if err != nil {
		return err
	}
	if len(m.Coef) == 0 {
		kinds = nil
	}
	if m.Classes != nil {
		kinds = append(kinds, "roc", "precision-recall")
	} else {
		kinds = append(kinds, "residuals")
	}
	var figures []*Figure
	for _, kind := range append(kinds, "calibration") {
		figure, err := drawOrCoefficients(ctx, kind, scored, inputs)
		if err != nil {
			return err
		}
		figures = append(figures, figure)
	}
	return writePage(w, m.Summary, metrics, figures)
}

func writePage(w io.Writer, summary *model.Summary, metrics *score.Metrics, figures []*Figure) error {
	type picture struct {
		Title  string
		Source template.URL
	}
	var pictures []picture
	for _, f := range figures {
		var svg bytes.Buffer
		if err := f.Write(&svg, "svg"); err != nil {
			return err
		}
		pictures = append(pictures, picture{f.Title, template.URL("data:image/svg+xml;base64," + base64.StdEncoding.EncodeToString(svg.Bytes()))})
	}
	page := template.Must(template.New("page").Funcs(template.FuncMap{"plain": layout.Plain}).Parse(pageTemplate))
	heading := layout.Heading(summary)
	coefficients, omitted := layout.CoefficientTable(summary)
	tables := []layout.Table{coefficients}
	if summary.Terms != nil {
		tables = append(tables, layout.Tests("Without the term", summary.Terms...))
	}
	return page.Execute(w, map[string]any{
		"Title": heading[0], "Facts": append(append(heading[1:], layout.Statistics(summary)...), summary.Notes...),
		"Tables": tables, "Omitted": omitted, "Metrics": layout.MetricTables(metrics), "Pictures": pictures,
	})
}
