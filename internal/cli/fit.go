package cli

import (
	"cmp"
	"context"
	"errors"
	"io"
	"path/filepath"
	"strconv"

	"github.com/glmx/glmx/model"
	"github.com/glmx/glmx/report"
	"github.com/glmx/glmx/score"
	"github.com/glmx/glmx/train"
)

type fitCommand struct {
	Output  string     `short:"o" placeholder:"MODEL.json" help:"Save the model."`
	Holdout float64    `placeholder:"SHARE" help:"Hold out a stratified share of the rows, and report on it."`
	Print   jsonFlag   `embed:""`
	Model   modelFlags `embed:""`

	Lambda float64  `group:"Penalty" placeholder:"L" help:"The penalty's strength. There is none by default."`
	C      *float64 `group:"Penalty" name:"inverse-strength" short:"C" placeholder:"C" help:"scikit-learn's spelling: L = 1 / (C × total weight)."`

	Vcov          string   `group:"Inference" placeholder:"KIND" help:"Standard errors: model, hc0, hc1, hc3 or none."`
	Cluster       []string `group:"Inference" placeholder:"COL" help:"Clustered standard errors, in one way or more."`
	Level         float64  `group:"Inference" default:"0.95" help:"Of the intervals."`
	Profile       bool     `group:"Inference" help:"Profile-likelihood intervals."`
	TestTerms     bool     `group:"Inference" help:"Test dropping each term, as R's drop1, or by Wald's test with robust errors."`
	Residuals     string   `group:"Inference" placeholder:"FILE.csv" help:"Write each row's residuals, leverage and Cook's distance."`
	Firth         bool     `group:"Inference" help:"Firth's bias-reduced fit, which is finite under separation."`
	DropSeparated bool     `group:"Inference" help:"Drop the rows of levels that alone separate, and fit the rest."`

	Input inputFlags `embed:""`
}

func (*fitCommand) Help() string {
	return `Examples:

	glmx fit data.csv --target sold --holdout 0.2 -o model.json
	glmx fit wine.csv --target quality --classes 3,8 --features acidity,alcohol -C 1
	glmx fit claims.csv --formula 'n ~ ns(age, 4) + region' --family poisson --exposure years`
}

func (f *fitCommand) config(c *console) (train.Config, error) {
	config, err := f.Model.config(c)
	config.Holdout, config.Lambda, config.Firth, config.DropSeparated = f.Holdout, f.Lambda, f.Firth, f.DropSeparated
	config.Vcov, config.Clusters, config.Level = f.Vcov, f.Cluster, f.Level
	config.Profile, config.TestTerms, config.Residuals = f.Profile, f.TestTerms, f.Residuals != ""
	if f.C != nil {
		if config.C = *f.C; !(config.C > 0) {
			return config, usageError("-C must be above zero; leave it out for no penalty")
		}
	}
	if f.Output != "" && f.Residuals != "" && filepath.Clean(f.Output) == filepath.Clean(f.Residuals) {
		return config, usageError("-o and --residuals name the same file")
	}
	return config, err
}

func (f *fitCommand) Run(ctx context.Context, c *console) error {
	config, err := f.config(c)
	if err != nil {
		return err
	}
	if err := cmp.Or(c.checkOutput(f.Output, f.Input), c.checkOutput(f.Residuals, f.Input)); err != nil {
		return err
	}
	source, err := f.Input.toFit(ctx, c)
	if err != nil {
		return err
	}
	result, err := train.Fit(ctx, source, config)
	if err != nil {
		return err
	}
	summary := result.Model.Summary
	c.notes(summary.Notes, result.Advice)
	if f.Output != "" {
		err = c.write(f.Output, result.Model.Write)
	}
	if f.Residuals != "" && err == nil {
		err = c.write(f.Residuals, func(w io.Writer) error { return writeResiduals(w, result.Residuals) })
	}
	if f.Output == "-" || f.Residuals == "-" {
		return err
	}
	whole := struct {
		*model.Summary
		Holdout *score.Metrics `json:"holdout,omitempty"`
	}{summary, result.Holdout}
	// The summary is printed even if saving failed, so that a long fit is not lost.
	return errors.Join(err, f.Print.print(c, whole, func() string {
		text := report.Summary(summary) + hintIfAbridged(summary)
		if result.Holdout != nil {
			text += "\nOn the held-out rows:\n\n" + report.Metrics(result.Holdout)
		}
		return text
	}))
}

func writeResiduals(w io.Writer, r *train.Residuals) error {
	line := []byte("row,deviance_residual,pearson_residual,leverage,cooks_distance\n")
	for i := range r.Deviance {
		line = append(strconv.AppendInt(line, int64(i+1), 10), ',')
		for _, column := range [][]float64{r.Deviance, r.Pearson, r.Leverage, r.Cook} {
			line = appendCell(line, column[i])
		}
		line[len(line)-1] = '\n'
		if _, err := w.Write(line); err != nil {
			return err
		}
		line = line[:0]
	}
	return nil
}
