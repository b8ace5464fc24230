package cli

import (
	"context"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/glmx/glmx/internal/parallel"
	"github.com/glmx/glmx/model"
	"github.com/glmx/glmx/score"
)

type predictCommand struct {
	Scoring  scoringFlags `embed:""`
	Output   string       `short:"o" placeholder:"FILE.csv" help:"Write to a file, and not to standard output."`
	Interval bool         `help:"Add a confidence interval of the mean."`
	Level    float64      `default:"0.95" help:"Of the interval."`
}

func (p *predictCommand) Run(ctx context.Context, c *console) error {
	if !(p.Level > 0 && p.Level < 1) {
		return usageError("--level must be between 0 and 1, such as 0.95")
	}
	m, source, options, err := p.Scoring.open(ctx, c, p.Output)
	if err != nil {
		return err
	}
	if p.Interval {
		options.Level = p.Level
	}
	format := newPredictionFormat(m, options)
	return c.write(p.Output, func(w io.Writer) error {
		header := []byte(strings.Join(format.header, ",") + "\n") // Held back until the input has proved readable.
		write := func(text []byte) (err error) {
			if header != nil {
				text, header = append(header, text...), nil
			}
			_, err = w.Write(text)
			return err
		}
		if err := score.Predict(ctx, m, source, options, func(run *score.Predictions) func() error {
			const piece = 1 << 14 // A row group of Parquet can be millions of rows.
			rows := len(run.Linear[0])
			texts := make([][]byte, (rows+piece-1)/piece)
			err := parallel.For(ctx, len(texts), func(_, k int) { texts[k] = format.rows(run, k*piece, min(rows, (k+1)*piece)) })
			return func() error {
				for k := 0; k < len(texts) && err == nil; k++ {
					err = write(texts[k])
				}
				return err
			}
		}); err != nil {
			return err
		}
		return write(nil)
	})
}

type predictionFormat struct {
	model           *model.Model
	threshold       float64
	header, classes []string
	byClass         bool // A row has each class's probability, in place of the linear predictor and the mean.
}

func newPredictionFormat(m *model.Model, options score.Options) *predictionFormat {
	f := &predictionFormat{model: m, threshold: options.Threshold, header: []string{"linear", "mean"}}
	for _, class := range m.Classes {
		f.classes = append(f.classes, csvText(class))
	}
	switch m.Outcome() {
	case model.OutcomeSoftmax:
		f.header, f.byClass = nil, true
		for _, class := range m.Classes {
			f.header = append(f.header, csvText("probability["+class+"]"))
		}
		f.header = append(f.header, "class")
	case model.OutcomeProbability:
		if f.header = []string{"linear", "probability", "class"}; f.classes == nil {
			f.classes = []string{"0", "1"} // The fit was to proportions.
		}
	}
	if options.Level > 0 {
		f.header = append(f.header, "conf_low", "conf_high")
	}
	return f
}

func (f *predictionFormat) rows(run *score.Predictions, first, end int) []byte {
	text, means := make([]byte, 0, (end-first)*20*len(f.header)), make([]float64, len(run.Linear))
	for i := first; i < end; i++ {
		for k, linear := range run.Linear {
			means[k] = linear[i]
		}
		eta, class := means[0], 0
		f.model.ToMeans(means)
		if f.byClass {
			class = slices.Index(means, slices.Max(means))
		} else if text = appendCell(text, eta); means[0] >= f.threshold {
			class = 1
		}
		for _, mean := range means {
			text = appendCell(text, mean)
		}
		if f.classes != nil && !math.IsNaN(means[0]) {
			text = append(text, f.classes[class]...)
		}
		if f.classes != nil {
			text = append(text, ',')
		}
		if run.Low != nil {
			text = appendCell(appendCell(text, run.Low[i]), run.High[i])
		}
		text[len(text)-1] = '\n'
	}
	return text
}
