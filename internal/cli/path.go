package cli

import (
	"context"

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
