package cli

import (
	"context"
	"io"
	"path/filepath"
	"strings"

	"github.com/glmx/glmx/report/chart"
)

type plotCommand struct {
	Scoring scoringFlags `embed:""`
	Output  string       `short:"o" required:"" placeholder:"FILE" help:"A .png or .svg file."`
	Kind    string       `enum:"auto,fit,boundary,effect,roc,precision-recall,calibration,coefficients,residuals,path,cv,convergence" default:"auto" help:"One of ${enum}."`
	Columns []string     `placeholder:"COL" help:"The column for fit and effect, or the two for boundary."`
}

func (*plotCommand) Help() string {
	return `The kinds path and convergence fit the model again, to DATA. So does cv, unless cv chose the model.

Examples:

	glmx plot model.json data.csv -o fit.png
	glmx plot model.json data.csv --kind boundary --columns age,income -o boundary.svg`
}

func (p *plotCommand) Run(ctx context.Context, c *console) error {
	format := strings.ToLower(strings.TrimPrefix(filepath.Ext(p.Output), "."))
	if format != "png" && format != "svg" {
		return usageError("-o must end in .png or .svg")
	}
	if p.Kind == "convergence" && p.Scoring.Input.Data == "-" {
		return usageError("--kind convergence reads the data once for each solver, so it needs a file")
	}
	m, source, options, err := p.Scoring.open(ctx, c, p.Output)
	if err != nil {
		return err
	}
	figure, err := chart.Draw(ctx, m, source, chart.Options{Kind: p.Kind, Columns: p.Columns, Scoring: options, Progress: c.progress.update})
	if c.progress.clear(); err != nil {
		return err
	}
	return c.write(p.Output, func(w io.Writer) error { return figure.Write(w, format) })
}
