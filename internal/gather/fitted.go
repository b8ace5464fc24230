package gather

import (
	"context"
	"slices"

	"github.com/glmx/glmx/internal/cell"
	"github.com/glmx/glmx/model"
	"github.com/glmx/glmx/table"
)

// AsFitted has a table read as the model's own was: what marked a gap there does here, and a text
// such as NA is a level if it was one there.
func AsFitted(source table.Source, m *model.Model) table.Source { return asFitted{source, m} }

type asFitted struct {
	table.Source
	model *model.Model
}

func (a asFitted) Open(ctx context.Context) (table.Reader, error) {
	reader, err := a.Source.Open(ctx)
	if err != nil {
		return nil, err
	}
	r, header := fittedReader{reader, a.model.Missing, map[string][]string{}}, reader.Header()
	keep := func(column string, levels []string) {
		for _, level := range levels {
			if !cell.MissingNumber(level) {
				continue
			}
			if at, err := header.Find(column); err == nil { // Whoever needs the column reports that it is not there.
				name := header.Columns[at].Name
				r.notMissing[name] = append(r.notMissing[name], level)
			}
		}
	}
	for _, input := range a.model.Inputs {
		keep(input.Name, slices.Concat(input.Levels, input.Separated))
	}
	for _, column := range a.model.Response.Columns {
		keep(column, a.model.Classes)
	}
	return r, nil
}

type fittedReader struct {
	table.Reader
	missing    []string
	notMissing map[string][]string
}

func (r fittedReader) Scan(ctx context.Context, query table.Query, visit table.Visitor) error {
	query.Missing, query.NotMissing = r.missing, r.notMissing
	return r.Reader.Scan(ctx, query, visit)
}
