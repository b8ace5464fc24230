package cli

import (
	"fmt"
	"io"
	"strings"

	"github.com/glmx/glmx/internal/layout"
	"github.com/glmx/glmx/model"
	"github.com/glmx/glmx/model/onnx"
	"github.com/glmx/glmx/report"
	"github.com/glmx/glmx/score"
	"github.com/glmx/glmx/train"
)

// loadSummarized loads a model for a command that needs its summary.
func loadSummarized(path string) (*model.Model, error) {
	m, err := model.Load(path)
	if err == nil && m.Summary == nil {
		return nil, fmt.Errorf("%s holds coefficients but no summary; `glmx fit` saves both", path)
	}
	return m, err
}

type summaryCommand struct {
	Model      string   `arg:"" help:"A model that fit or cv saved."`
	Covariance bool     `help:"Print the covariance matrix of the estimates, as CSV."`
	Print      jsonFlag `embed:""`
}

func (s *summaryCommand) Run(c *console) error {
	m, err := loadSummarized(s.Model)
	if err != nil {
		return err
	}
	if !s.Covariance {
		return s.Print.print(c, m.Summary, func() string { return report.Summary(m.Summary) + hintIfAbridged(m.Summary) })
	}
	covariance := m.Covariance()
	if covariance == nil {
		return score.ErrNoCovariance
	}
	return s.Print.print(c, struct {
		*model.Summary
		Covariance [][]float64 `json:"covariance"`
	}{m.Summary, covariance}, func() string {
		header, body := []string{"name"}, []byte(nil)
		for i, row := range covariance {
			name := csvText(layout.Label(m.Summary.Coefficients[i]))
			header, body = append(header, name), append(body, name+","...)
			for _, x := range row {
				body = appendCell(body, x)
			}
			body[len(body)-1] = '\n'
		}
		return strings.Join(header, ",") + "\n" + string(body)
	})
}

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

type exportCommand struct {
	Model  string `arg:"" help:"A model that fit or cv saved."`
	Output string `short:"o" required:"" placeholder:"FILE.onnx" help:"The file to write."`
}

func (e *exportCommand) Run(c *console) error {
	if err := c.checkOutput(e.Output, inputFlags{}, e.Model); err != nil {
		return err
	}
	m, err := model.Load(e.Model)
	if err != nil {
		return err
	}
	file, err := onnx.Export(m)
	if err != nil {
		return err
	}
	return c.write(e.Output, func(w io.Writer) error {
		_, err := w.Write(file)
		return err
	})
}
