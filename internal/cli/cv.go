package cli

import (
	"context"
	"errors"

	"github.com/glmx/glmx/report"
	"github.com/glmx/glmx/train"
)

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
	if err := c.checkOutput(v.Output, v.Flags.Input.Data); err != nil {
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
