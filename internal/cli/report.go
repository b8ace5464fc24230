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
	m, source, options, err := r.Scoring.open(ctx, c, r.Output)
	if err != nil {
		return err
	}
	return c.write(r.Output, func(w io.Writer) error { return chart.Report(ctx, w, m, source, options) })
}
