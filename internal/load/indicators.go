package load

import (
	"context"

	"github.com/glmx/glmx/internal/tally"
)

// plainColumns lists the columns that are just an input, and those inputs.
func (d *Data) plainColumns() (q tally.Indicators, inputs []int) {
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

// MarkIndicators finds which of the inputs that went straight into X hold only 0 and 1. The survey
// has seen the others.
func (d *Data) MarkIndicators(ctx context.Context) error {
	q, inputs := d.plainColumns()
	if len(inputs) == 0 {
		return nil
	}
	found, err := d.Rows.Indicators(ctx, q)
	for k, indicator := range found {
		d.Model.Inputs[inputs[k]].Indicator = indicator
	}
	return err
}
