package cli

import (
	"context"
	"errors"

	"github.com/glmx/glmx/report"
	"github.com/glmx/glmx/table"
	"github.com/glmx/glmx/train"
)

// pathFlags are those that path and cv share.
type pathFlags struct {
	Print    jsonFlag   `embed:""`
	Model    modelFlags `embed:""`
	Lambda   []float64  `group:"Penalty" placeholder:"L" help:"The strengths. The default is glmnet's grid."`
	Count    int        `group:"Penalty" default:"100" help:"The most strengths on the default grid."`
	MinRatio float64    `group:"Penalty" placeholder:"R" help:"Its last over its first. The default is 1e-4, or 0.01 with more columns than rows."`
	Vcov     string     `hidden:""`
	Input    inputFlags `embed:""`
}

func (f *pathFlags) open(ctx context.Context, c *console) (table.Source, train.PathConfig, error) {
	config, err := f.Model.config(c)
	if err != nil {
		return nil, train.PathConfig{}, err
	}
	config.Vcov = f.Vcov
	source, err := f.Input.toFit(ctx, c)
	ridge := f.Model.L1Ratio != nil && *f.Model.L1Ratio == 0
	return source, train.PathConfig{Config: config, Ridge: ridge, Lambdas: f.Lambda, Count: f.Count, MinRatio: f.MinRatio}, err
}

type pathCommand struct {
	Flags pathFlags `embed:""`
}

func (p *pathCommand) Run(ctx context.Context, c *console) error {
	source, config, err := p.Flags.open(ctx, c)
	if err != nil {
		return err
	}
	path, err := train.FitPath(ctx, source, config)
	if err != nil {
		return err
	}
	c.notes(path.Notes, path.Advice)
	return p.Flags.Print.print(c, path, func() string { return report.Path(path) + jsonHint })
}

type cvCommand struct {
	Output     string    `short:"o" placeholder:"MODEL.json" help:"Save the chosen model, as fitted on all rows."`
	Folds      int       `placeholder:"K" help:"The number of folds, drawn by --seed and stratified by class. The default is 5."`
	FoldColumn string    `placeholder:"COL" help:"The column that gives each row's fold."`
	Choose     string    `enum:"min,1se" default:"min" help:"The least deviance (min), or the strongest penalty within a standard error of it (1se)."`
	Flags      pathFlags `embed:""`
}

func (v *cvCommand) Run(ctx context.Context, c *console) error {
	source, config, err := v.Flags.open(ctx, c)
	if err != nil {
		return err
	}
	if err := c.checkOutput(v.Output, v.Flags.Input); err != nil {
		return err
	}
	cv, err := train.CrossValidate(ctx, source, train.CVConfig{PathConfig: config, Folds: v.Folds, FoldColumn: v.FoldColumn, OneSE: v.Choose == "1se"})
	if err != nil {
		return err
	}
	if c.notes(cv.Path.Notes, cv.Path.Advice); v.Output != "" {
		if err = c.write(v.Output, cv.Model.Write); v.Output == "-" {
			return err
		}
	}
	return errors.Join(err, v.Flags.Print.print(c, cv, func() string { return report.CV(cv) + hintIfAbridged(cv.Model.Summary) }))
}
