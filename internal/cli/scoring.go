package cli

import (
	"context"
	"io"
	"path/filepath"
	"strings"

	"github.com/glmx/glmx/internal/layout"
	"github.com/glmx/glmx/internal/words"
	"github.com/glmx/glmx/model"
	"github.com/glmx/glmx/report"
	"github.com/glmx/glmx/report/chart"
	"github.com/glmx/glmx/score"
	"github.com/glmx/glmx/table"
)

// scoringFlags are for the commands that apply a model to a table.
type scoringFlags struct {
	Model string     `arg:"" help:"A model that fit or cv saved."`
	Input inputFlags `embed:""`

	Unseen    string  `enum:"error,reference" default:"error" help:"What a level that the fit never saw is: an error, or the reference."`
	Threshold float64 `default:"0.5" help:"The probability from which the positive class is predicted."`
}

// open also checks the path that the command will write, which may be empty.
func (f *scoringFlags) open(ctx context.Context, c *console, output string) (*model.Model, table.Source, score.Options, error) {
	options := score.Options{UnseenAsReference: f.Unseen == "reference", Threshold: f.Threshold, Note: func(note string) { c.note("%s", note) }}
	if !(f.Threshold > 0 && f.Threshold <= 1) {
		return nil, nil, options, usageError("--threshold must be above 0 and at most 1")
	}
	if err := c.checkOutput(output, f.Input, f.Model); err != nil {
		return nil, nil, options, err
	}
	source, err := f.Input.source(ctx, c)
	if err != nil {
		return nil, nil, options, err
	}
	m, err := model.Load(f.Model)
	return m, source, options, err
}

type evaluateCommand struct {
	Scoring scoringFlags `embed:""`
	Print   jsonFlag     `embed:""`
}

func (e *evaluateCommand) Run(ctx context.Context, c *console) error {
	m, source, options, err := e.Scoring.open(ctx, c, "")
	if err != nil {
		return err
	}
	metrics, err := score.Evaluate(ctx, m, source, options)
	if err != nil {
		return err
	}
	if metrics.Dropped > 0 {
		c.note("dropped %s with a missing value", words.Count(metrics.Dropped, "row"))
	}
	return e.Print.print(c, metrics, func() string { return report.Metrics(metrics) })
}

type marginsCommand struct {
	Scoring scoringFlags `embed:""`
	Print   jsonFlag     `embed:""`
}

func (e *marginsCommand) Run(ctx context.Context, c *console) error {
	m, source, options, err := e.Scoring.open(ctx, c, "")
	if err != nil {
		return err
	}
	effects, err := score.Margins(ctx, m, source, options)
	if err != nil {
		return err
	}
	return e.Print.print(c, map[string]any{"effects": effects}, func() string {
		return "Average marginal effects on the mean\n\n" + layout.Effects(effects, m.Summary).String()
	})
}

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

type reportCommand struct {
	Scoring scoringFlags `embed:""`
	Output  string       `short:"o" required:"" placeholder:"FILE.html" help:"The page to write."`
}

func (r *reportCommand) Run(ctx context.Context, c *console) error {
	m, source, options, err := r.Scoring.open(ctx, c, r.Output)
	if err != nil {
		return err
	}
	return c.write(r.Output, func(w io.Writer) error { return chart.Report(ctx, w, m, source, options) })
}
