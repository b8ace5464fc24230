// Command width times one feature through the Go API, and prints the seconds. width.py runs it.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"slices"
	"time"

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
	if err := json.NewDecoder(os.Stdin).Decode(&t); err != nil {
		log.Fatal(err)
	}
	work, err := t.prepare(context.Background())
	var times []float64
	for start := time.Now(); err == nil && (len(times) == 0 || len(times) < 7 && time.Since(start) < 2*time.Second); {
		began := time.Now()
		err = work()
		times = append(times, time.Since(began).Seconds())
	}
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(slices.Min(times))
}

func (t *task) source(ctx context.Context) (table.Source, error) {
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
		return source, nil
	}
	reader, err := source.Open(ctx)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	var query table.Query
	columns := make(table.Columns, len(reader.Header().Columns))
	for j, column := range reader.Header().Columns {
		columns[j].Name, query.Columns = column.Name, append(query.Columns, table.Request{Column: j, Text: column.Text})
	}
	return columns, reader.Scan(ctx, query, func(chunk *table.Chunk) (func() error, error) {
		return func() error {
			for j := range columns {
				values, err := chunk.Column(j, new(table.Values))
				if err != nil {
					return err
				}
				for _, code := range values.Codes {
					columns[j].Text = append(columns[j].Text, values.Levels[code])
				}
				columns[j].Numbers = append(columns[j].Numbers, values.Numbers...)
			}
			return nil
		}, nil
	})
}

func second[T any](_ T, err error) error { return err }

func (t *task) prepare(ctx context.Context) (func() error, error) {
	s, models := t.Settings, make([]*model.Model, 2)
	f, err := family.Named(s.Family, family.Parameters{Link: s.Link, Power: s.Power})
	for i := 0; err == nil && i < len(t.Models); i++ {
		models[i], err = model.Load(t.Models[i])
	}
	rows, readErr := t.source(ctx)
	m, options := models[0], score.Options{}
	if s.Config.Family = f; s.Interval {
		options.Level = 0.95
	}
	return map[string]func() error{
		"fit":  func() error { return second(train.Fit(ctx, rows, s.Config)) },
		"path": func() error { return second(train.FitPath(ctx, rows, train.PathConfig{Config: s.Config})) },
		"cv": func() error {
			return second(train.CrossValidate(ctx, rows, train.CVConfig{PathConfig: train.PathConfig{Config: s.Config}}))
		},
		"predict": func() error {
			return score.Predict(ctx, m, rows, options, func(*score.Predictions) func() error { return nil })
		},
		"evaluate": func() error { return second(score.Evaluate(ctx, m, rows, options)) },
		"margins":  func() error { return second(score.Margins(ctx, m, rows, options)) },
		"summary":  func() error { return second(io.WriteString(io.Discard, report.Summary(m.Summary))) },
		"compare":  func() error { return second(train.Compare(m, models[1])) },
		"test":     func() error { return second(train.Wald(m, "x0 = x1")) },
		"export":   func() error { return second(onnx.Export(m)) },
		"report":   func() error { return chart.Report(ctx, io.Discard, m, rows, options) },
		"plot": func() error {
			figure, err := chart.Draw(ctx, m, rows, chart.Options{Kind: s.Kind})
			if err != nil {
				return err
			}
			return figure.Write(io.Discard, "png")
		},
	}[t.Command], errors.Join(err, readErr)
}
