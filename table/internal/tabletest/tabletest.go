// Package tabletest turns a table into text that a test can compare.
package tabletest

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"github.com/glmx/glmx/table"
)

// Describe reads the named columns, or all that are not row labels, as in `x: 1 NaN; g: "a" ""`.
func Describe(ctx context.Context, source table.Source, names ...string) (string, error) {
	return Under(ctx, source, table.Query{}, names...)
}

// Under is Describe under a query's limits.
func Under(ctx context.Context, source table.Source, query table.Query, names ...string) (string, error) {
	reader, err := table.OpenWithin(ctx, source, query.Memory)
	if err != nil {
		return "", err
	}
	defer reader.Close()
	var columns [][]byte
	_, allLevels := source.(asLevels)
	for j, column := range reader.Header().Columns {
		if names == nil && !column.Label || slices.Contains(names, column.Name) {
			query.Columns, columns = append(query.Columns, table.Request{Column: j, Text: column.Text || allLevels}), append(columns, []byte(column.Name+":"))
		}
	}
	if reader.Header().Sparse > 0 {
		columns = append(columns, []byte("sparse:"))
	}
	err = reader.Scan(ctx, query, func(chunk *table.Chunk) (func() error, error) {
		if query.ChunkRows > 0 && chunk.Rows > query.ChunkRows {
			return nil, fmt.Errorf("a chunk has %d rows", chunk.Rows)
		}
		return func() error { return appendChunk(columns, chunk, query) }, nil
	})
	if err != nil {
		return "", err
	}
	return string(bytes.Join(columns, []byte("; "))), nil
}

// AsLevels has [Describe] ask for every column as levels, as a formula's factor() does.
func AsLevels(source table.Source) table.Source { return asLevels{source} }

type asLevels struct{ table.Source }

func appendChunk(columns [][]byte, chunk *table.Chunk, query table.Query) error {
	for k, request := range query.Columns {
		values, err := chunk.Column(k, new(table.Values))
		if err != nil {
			return err
		}
		levels := append([]string{""}, values.Levels...)
		for i := range chunk.Rows {
			if request.Text {
				columns[k] = fmt.Appendf(columns[k], " %q", levels[values.Codes[i]+1])
			} else {
				columns[k] = fmt.Appendf(columns[k], " %v", values.Numbers[i])
			}
		}
	}
	for i, last := 0, len(columns)-1; chunk.Sparse != nil && i < chunk.Rows; i++ {
		from, to := chunk.Sparse.Start[i], chunk.Sparse.Start[i+1]
		columns[last] = fmt.Appendf(columns[last], " %v=%v", chunk.Sparse.Index[from:to], chunk.Sparse.Value[from:to])
	}
	return nil
}
