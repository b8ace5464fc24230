package chart

import (
	"bytes"
	_ "embed"
	"encoding/base64"
	"errors"
	"html/template"
	"io"

	"github.com/glmx/glmx/model"
	"github.com/glmx/glmx/report"
	"github.com/glmx/glmx/score"
)

//go:embed page.html
var pageTemplate string

// Page writes one HTML page with a fit's summary, its metrics on some rows, and figures. The page
// loads nothing else and runs no script.
func Page(w io.Writer, summary *model.Summary, metrics *score.Metrics, figures []*Figure) error {
	if summary == nil || metrics == nil {
		return errors.New("a page needs a summary and metrics")
	}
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
	page, err := template.New("page").Parse(pageTemplate)
	if err != nil {
		return err
	}
	heading := report.Heading(summary)
	coefficients, omitted := report.CoefficientTable(summary)
	tables := []report.Table{coefficients}
	if summary.Terms != nil {
		tables = append(tables, report.Tests("Without the term", summary.Terms...))
	}
	return page.Execute(w, map[string]any{
		"Title": heading[0], "Facts": append(append(heading[1:], report.Statistics(summary)...), summary.Notes...),
		"Tables": tables, "Omitted": omitted, "Metrics": report.MetricTables(metrics), "Pictures": pictures,
	})
}
