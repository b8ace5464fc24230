// Command width times one feature through the Go API, and prints the seconds. width.py runs it.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/glmx/glmx/benchmarks"
	"github.com/glmx/glmx/model"
	"github.com/glmx/glmx/model/family"
	"github.com/glmx/glmx/model/link"
	"github.com/glmx/glmx/model/onnx"
	"github.com/glmx/glmx/report"
	"github.com/glmx/glmx/report/chart"
	"github.com/glmx/glmx/score"
	"github.com/glmx/glmx/table"
	"github.com/glmx/glmx/table/parquet"
	"github.com/glmx/glmx/table/xlsx"
	"github.com/glmx/glmx/train"
)

// A task is what to time. Settings has the fields of [train.Config], with the family by name.
type task struct {
	Command, Data string
	FromFile      bool // Reading is part of it.
	Models        []string
	Settings      struct {
		train.Config
		Family, Kind string
		Link         link.Link
		Power        float64
		Interval     bool
	}
}

func main() {
	var t task
	benchmarks.Check(json.NewDecoder(os.Stdin).Decode(&t))
	work := t.prepare(context.Background())
	var times []float64
	for start := time.Now(); len(times) == 0 || len(times) < 7 && time.Since(start) < 2*time.Second; {
		began := time.Now()
		work()
		times = append(times, time.Since(began).Seconds())
	}
	fmt.Println(slices.Min(times))
}

func (t *task) source(ctx context.Context) table.Source {
	var source table.Source = table.CSV{Path: t.Data}
	switch filepath.Ext(t.Data) {
	case ".parquet":
		source = parquet.File{Path: t.Data}
	case ".xlsx":
		source = xlsx.File{Path: t.Data}
	case ".svm":
		source = table.LIBSVM{Path: t.Data}
	}
	if t.FromFile {
		return source
	}
	reader := benchmarks.Must(source.Open(ctx))
	defer reader.Close()
	var query table.Query
	columns := make(table.Columns, len(reader.Header().Columns))
	for j, column := range reader.Header().Columns {
		columns[j].Name, query.Columns = column.Name, append(query.Columns, table.Request{Column: j, Text: column.Text})
	}
	benchmarks.Check(reader.Scan(ctx, query, func(chunk *table.Chunk) (func() error, error) {
		return func() error {
			for j := range columns {
				values := benchmarks.Must(chunk.Column(j, new(table.Values)))
				for _, code := range values.Codes {
					columns[j].Text = append(columns[j].Text, values.Levels[code])
				}
				columns[j].Numbers = append(columns[j].Numbers, values.Numbers...)
			}
			return nil
		}, nil
	}))
	return columns
}

func (t *task) prepare(ctx context.Context) func() {
	s, models := t.Settings, make([]*model.Model, 2)
	s.Config.Family = benchmarks.Must(family.Named(s.Family, family.Parameters{Link: s.Link, Power: s.Power}))
	for i, path := range t.Models {
		models[i] = benchmarks.Must(model.Load(path))
	}
	m, rows, options, path := models[0], t.source(ctx), score.Options{}, train.PathConfig{Config: s.Config}
	if s.Interval {
		options.Level = 0.95
	}
	discard := func(*score.Predictions) func() error { return nil }
	return map[string]func(){
		"fit":      func() { benchmarks.Must(train.Fit(ctx, rows, s.Config)) },
		"path":     func() { benchmarks.Must(train.FitPath(ctx, rows, path)) },
		"cv":       func() { benchmarks.Must(train.CrossValidate(ctx, rows, train.CVConfig{PathConfig: path})) },
		"predict":  func() { benchmarks.Check(score.Predict(ctx, m, rows, options, discard)) },
		"evaluate": func() { benchmarks.Must(score.Evaluate(ctx, m, rows, options)) },
		"margins":  func() { benchmarks.Must(score.Margins(ctx, m, rows, options)) },
		"summary":  func() { report.Summary(m.Summary) },
		"compare":  func() { benchmarks.Must(train.Compare(m, models[1])) },
		"test":     func() { benchmarks.Must(train.Wald(m, "x0 = x1")) },
		"export":   func() { benchmarks.Must(onnx.Export(m)) },
		"report":   func() { benchmarks.Check(chart.Report(ctx, io.Discard, m, rows, options)) },
		"plot": func() {
			figure := benchmarks.Must(chart.Draw(ctx, m, rows, chart.Options{Kind: s.Kind}))
			benchmarks.Check(figure.Write(io.Discard, "png"))
		},
	}[t.Command]
}
