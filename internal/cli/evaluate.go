package cli

import (
	"context"

	"github.com/glmx/glmx/internal/words"
	"github.com/glmx/glmx/report"
	"github.com/glmx/glmx/score"
)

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
