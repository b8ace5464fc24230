package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/glmx/glmx/internal/words"
	"github.com/glmx/glmx/model"
	"github.com/glmx/glmx/report/chart"
	"github.com/glmx/glmx/score"
	"github.com/glmx/glmx/table"
	"github.com/glmx/glmx/train"
)

type plotCommand struct {
	Scoring scoringFlags `embed:""`
	Output  string       `short:"o" required:"" placeholder:"FILE" help:"A .png or .svg file."`
	Kind    string       `enum:"auto,fit,boundary,effect,roc,precision-recall,calibration,coefficients,residuals,path,cv,convergence" default:"auto" help:"One of ${enum}."`
	Columns []string     `placeholder:"COL" help:"The column for fit and effect, or the two for boundary."`
}

func (*plotCommand) Help() string {
	return `The kinds path, cv and convergence fit the model again, to DATA.

Examples:

	glmx plot model.json data.csv -o fit.png
	glmx plot model.json data.csv --kind boundary --columns age,income -o boundary.svg`
}

func (p *plotCommand) Run(ctx context.Context, c *console) error {
	format := strings.ToLower(strings.TrimPrefix(filepath.Ext(p.Output), "."))
	if format != "png" && format != "svg" {
		return usageError("-o must end in .png or .svg")
	}
	if err := c.checkOutput(p.Output, p.Scoring.Model, p.Scoring.Input.Data); err != nil {
		return err
	}
	m, source, options, err := p.Scoring.open(ctx, c)
	if err != nil {
		return err
	}
	figure, err := p.draw(ctx, c, m, source, options)
	if err != nil {
		return err
	}
	return c.write(p.Output, func(w io.Writer) error { return figure.Write(w, format) })
}

func (p *plotCommand) draw(ctx context.Context, c *console, m *model.Model, source table.Source, options score.Options) (*chart.Figure, error) {
	inputs, err := chooseInputs(m, p.Columns)
	if err != nil {
		return nil, err
	}
	kind, needed := p.Kind, map[string]int{"fit": 1, "effect": 1, "boundary": 2}
	if kind == "auto" {
		kind = usualKind(m, inputs)
	}
	if n := needed[kind]; n != len(inputs) && (n > 0 || p.Columns != nil) {
		return nil, usageError(fmt.Sprintf("--kind %s takes %s in --columns", kind, words.Count(n, "column")))
	}
	switch kind {
	case "coefficients":
		return chart.Coefficients(m)
	case "path", "cv", "convergence":
		return p.refit(ctx, c, m, source)
	}
	scored, err := readScored(ctx, m, source, options, needed[kind] > 0)
	if err != nil {
		return nil, err
	}
	return drawScored(ctx, kind, scored, inputs)
}

func readScored(ctx context.Context, m *model.Model, source table.Source, options score.Options, withInputs bool) (*score.Scored, error) {
	var all []int
	for j := 0; withInputs && j < len(m.Inputs); j++ {
		all = append(all, j)
	}
	return score.Read(ctx, m, source, options, all...)
}

func drawScored(ctx context.Context, kind string, s *score.Scored, inputs []int) (*chart.Figure, error) {
	switch kind {
	case "fit":
		return chart.Fit(s, inputs[0])
	case "effect":
		return chart.Effect(s, inputs[0])
	case "boundary":
		return chart.Boundary(s, inputs[0], inputs[1])
	case "roc":
		return chart.ROC(s)
	case "precision-recall":
		return chart.PrecisionRecall(s)
	case "calibration":
		return chart.Calibration(s)
	case "coefficients":
		return chart.Coefficients(s.Model)
	}
	return chart.Residuals(ctx, s)
}

// chooseInputs finds the named inputs or, with no names, all that the terms read.
func chooseInputs(m *model.Model, columns []string) (inputs []int, err error) {
	names, inTerms := make([]string, len(m.Inputs)), make([]bool, len(m.Inputs))
	for _, part := range slices.Concat(m.Terms...) {
		part.Inputs(func(j int) { inTerms[j] = true })
	}
	for j, input := range m.Inputs {
		if names[j] = input.Name; columns == nil && inTerms[j] {
			inputs = append(inputs, j)
		}
	}
	for _, column := range columns {
		if inputs = append(inputs, slices.Index(names, column)); !slices.Contains(names, column) {
			return nil, fmt.Errorf("the model has no column %s; %s", words.Quote(column), words.Suggest(column, names))
		}
	}
	return inputs, nil
}

func usualKind(m *model.Model, inputs []int) string {
	switch {
	case m.Sparse:
	case len(inputs) == 1:
		return "fit"
	case len(inputs) == 2 && m.Classes != nil && !m.Inputs[inputs[0]].Categorical() && !m.Inputs[inputs[1]].Categorical():
		return "boundary"
	}
	return "coefficients"
}

func (p *plotCommand) refit(ctx context.Context, c *console, m *model.Model, source table.Source) (*chart.Figure, error) {
	config, err := train.ConfigOf(m)
	if err != nil {
		return nil, err
	}
	if p.Kind == "convergence" {
		if p.Scoring.Input.Data == "-" {
			return nil, usageError("--kind convergence reads the data once for each solver, so it needs a file")
		}
		return convergence(ctx, source, config)
	}
	path := train.PathConfig{Config: config, Ridge: config.Lambda > 0 && config.L1Ratio == 0}
	path.Standardize = path.Standardize || config.Lambda == 0 // The fit chose no scale for a penalty.
	path.Lambda, path.Firth, path.Progress = 0, false, c.progress.update
	defer c.progress.clear()
	if p.Kind == "path" {
		result, err := train.FitPath(ctx, source, path)
		if err != nil {
			return nil, err
		}
		return chart.Path(result), nil
	}
	result, err := train.CrossValidate(ctx, source, train.CVConfig{PathConfig: path})
	if err != nil {
		return nil, err
	}
	return chart.CV(result), nil
}

func convergence(ctx context.Context, source table.Source, config train.Config) (*chart.Figure, error) {
	if config.Firth {
		return nil, errors.New("a fit by Firth's method changes its objective as it goes, so it has no curve of convergence")
	}
	solvers := []string{"auto", "newton", "lbfgs", "gd"}
	if config.L1Ratio > 0 {
		solvers = solvers[:1]
	}
	var traces []chart.Trace
	for _, solver := range solvers {
		trace := chart.Trace{Solver: solver}
		config.Solver, config.Vcov, config.MaxIter, config.Tol = solver, "none", 200, 1e-12
		config.Progress = func(p train.Progress) {
			if p.Stage == "fitting" {
				trace.Objectives = append(trace.Objectives, p.Objective)
			}
		}
		if _, err := train.Fit(ctx, source, config); err != nil && !errors.Is(err, train.ErrNotConverged) {
			return nil, err
		}
		traces = append(traces, trace)
	}
	return chart.Convergence(traces), nil
}
