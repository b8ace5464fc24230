package cli

import (
	"context"
	"io"

	"github.com/glmx/glmx/report/chart"
)

type reportCommand struct {
	Scoring scoringFlags `embed:""`
	Output  string       `short:"o" required:"" placeholder:"FILE.html" help:"The page to write."`
}

func (r *reportCommand) Run(ctx context.Context, c *console) error {
	if err := c.checkOutput(r.Output, r.Scoring.Model, r.Scoring.Input.Data); err != nil {
		return err
	}
	m, source, options, err := r.Scoring.open(ctx, c)
	if err != nil {
		return err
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
	var figures []*chart.Figure
	for _, kind := range append(kinds, "calibration") {
		figure, err := drawScored(ctx, kind, scored, inputs)
		if err != nil {
			return err
		}
		figures = append(figures, figure)
	}
	return c.write(r.Output, func(w io.Writer) error { return chart.Page(w, m.Summary, metrics, figures) })
}
