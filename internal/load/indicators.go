package load

import (
	"github.com/glmx/glmx/internal/tally"
)

// PlainColumns lists the columns that are just an input, and those inputs.
func (d *Data) PlainColumns() (q tally.Indicators, inputs []int) {
	if d.Model.Sparse {
		return q, nil
	}
	column := 0
	if d.Rows.X.Intercept {
		column++
	}
	for _, t := range d.Model.Terms {
		if input, plain := t.PlainInput(); plain {
			q.Columns, inputs = append(q.Columns, column), append(inputs, input)
		}
		column += t.Width()
	}
	return q, inputs
}
