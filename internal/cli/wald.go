package cli

import (
	"github.com/glmx/glmx/internal/layout"
	"github.com/glmx/glmx/train"
)

type testCommand struct {
	Model      string   `arg:"" help:"A model that fit saved."`
	Hypotheses []string `arg:"" help:"Such as 'age = 0' or 'region[north] - region[south] = 0'."`
	Print      jsonFlag `embed:""`
}

func (t *testCommand) Run(c *console) error {
	m, err := loadSummarized(t.Model)
	if err != nil {
		return err
	}
	test, err := train.Wald(m, t.Hypotheses...)
	if err != nil {
		return err
	}
	return t.Print.print(c, test, func() string {
		test.Name = "All together"
		return layout.Estimates(test.Contrasts, m.Summary, "").String() + "\n" + layout.Tests("", test.Test).String()
	})
}
