package cli

import (
	"context"

	"github.com/glmx/glmx/internal/layout"
	"github.com/glmx/glmx/score"
)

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
