package cli

import (
	"strings"

	"github.com/glmx/glmx/internal/layout"
	"github.com/glmx/glmx/model"
	"github.com/glmx/glmx/report"
	"github.com/glmx/glmx/score"
)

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
