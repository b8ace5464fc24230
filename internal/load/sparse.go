package load

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/glmx/glmx/internal/design"
	"github.com/glmx/glmx/model/term"
	"github.com/glmx/glmx/table"
)

func cloneRows(rows *table.SparseRows) (clone table.SparseRows) {
	if rows == nil {
		return clone
	}
	from, to := rows.Start[0], rows.Start[len(rows.Start)-1]
	clone = table.SparseRows{Start: slices.Clone(rows.Start), Index: slices.Clone(rows.Index[from:to]), Value: slices.Clone(rows.Value[from:to])}
	for i := range clone.Start {
		clone.Start[i] -= from
	}
	return clone
}

// finishSparse makes a term of each sparse column: all that the table declares, or else all that occur.
func (l *loader) finishSparse(ctx context.Context, w *window) (*design.Matrix, error) {
	var rows []design.SparseRow
	columnOf := slices.Repeat([]int32{1}, l.Header.SparseWidth)
	for _, chunk := range l.sparse {
		for i, to := range chunk.Start[1:] {
			row := design.SparseRow{Index: chunk.Index[chunk.Start[i]:to], Value: chunk.Value[chunk.Start[i]:to]}
			if !w.needs(len(rows)) {
				row = design.SparseRow{}
			}
			for k, j := range row.Index {
				if !finite(row.Value[k]) {
					return nil, fmt.Errorf("%s: column %d is %g; correct or remove the entry", l.Locate(len(rows)), j, row.Value[k])
				}
				if int(j) >= len(columnOf) {
					columnOf = append(columnOf, make([]int32, int(j)+1-len(columnOf))...)
				}
				columnOf[j] = 1
			}
			rows = append(rows, row)
		}
	}
	columns, offsetInputs := 0, l.model.Inputs
	l.model.Inputs = nil
	if l.formula.Intercept {
		columns++
	}
	for j, occurs := range columnOf {
		if occurs == 0 {
			continue
		}
		if columns == term.MaxColumns {
			return nil, errTooManyColumns
		}
		l.model.Inputs = append(l.model.Inputs, term.Input{Name: strconv.Itoa(j)})
		columnOf[j] = int32(columns)
		columns++
	}
	l.model.Terms, l.model.Sparse, l.sparse = term.PlainTerms(l.model.Inputs), true, nil
	for i, offset := range l.model.Offsets {
		l.model.Offsets[i] = offset.Rebound(func(input int) int { return len(l.model.Terms) + input })
	}
	l.model.Inputs = append(l.model.Inputs, offsetInputs...)
	return design.NewSparse(ctx, l.backend, rows, columnOf, columns, l.outputs(), l.formula.Intercept)
}
