package frame

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/glmx/glmx/internal/backend"
	"github.com/glmx/glmx/internal/design"
	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/model"
	"github.com/glmx/glmx/model/term"
)

// EncodeSparse follows Encode for a window that holds all of a sparse table. It returns X, and the frame's model with a
// term for each sparse column: all that the table declares, or else all that occur.
func (e *Encoder) EncodeSparse(ctx context.Context, window *Window, on *backend.Backend, outputs int) (*design.Matrix, *model.Model, error) {
	p, w, m := e.plan, window.labels, *e.frame.Model
	var rows []design.SparseRow
	columnOf := slices.Repeat([]int32{1}, p.Header.SparseWidth)
	for _, chunk := range window.Sparse {
		for i, to := range chunk.Start[1:] {
			row := design.SparseRow{Index: chunk.Index[chunk.Start[i]:to], Value: chunk.Value[chunk.Start[i]:to]}
			if !w.needs(len(rows)) {
				row = design.SparseRow{}
			}
			for k, j := range row.Index {
				if !linalg.IsFinite(row.Value[k]) {
					return nil, nil, fmt.Errorf("%s: column %d is %g; correct or remove the entry", w.Locate(len(rows)), j, row.Value[k])
				}
				if int(j) >= len(columnOf) {
					columnOf = append(columnOf, make([]int32, int(j)+1-len(columnOf))...)
				}
				columnOf[j] = 1
			}
			rows = append(rows, row)
		}
	}
	columns, offsetInputs := 0, m.Inputs
	m.Inputs = nil
	if p.Parsed.Intercept {
		columns++
	}
	for j, occurs := range columnOf {
		if occurs == 0 {
			continue
		}
		if columns == term.MaxColumns {
			return nil, nil, errTooManyColumns
		}
		m.Inputs = append(m.Inputs, term.Input{Name: strconv.Itoa(j)})
		columnOf[j] = int32(columns)
		columns++
	}
	m.Terms, m.Sparse, m.Offsets = term.PlainTerms(m.Inputs), true, slices.Clone(m.Offsets)
	for i, offset := range m.Offsets {
		m.Offsets[i] = offset.Rebound(func(input int) int { return len(m.Terms) + input })
	}
	m.Inputs = append(m.Inputs, offsetInputs...)
	x, err := design.NewSparse(ctx, on, rows, columnOf, columns, outputs, p.Parsed.Intercept)
	return x, &m, err
}
