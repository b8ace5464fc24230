package cli

import (
	"github.com/glmx/glmx/internal/layout"
	"github.com/glmx/glmx/train"
)

type compareCommand struct {
	First  string   `arg:"" help:"A saved model."`
	Second string   `arg:"" help:"Another, fitted to the same rows."`
	Print  jsonFlag `embed:""`
}

func (m *compareCommand) Run(c *console) error {
	first, err := loadSummarized(m.First)
	if err != nil {
		return err
	}
	second, err := loadSummarized(m.Second)
	if err != nil {
		return err
	}
	test, err := train.Compare(first, second)
	if err != nil {
		return err
	}
	return m.Print.print(c, test, func() string {
		test.Name = "The larger against the smaller"
		return layout.Tests("", test).String()
	})
}
