package score

import (
	"cmp"
	"errors"
	"math"

	"github.com/glmx/glmx/model"
	"github.com/glmx/glmx/model/term"
	"github.com/glmx/glmx/table"
)

// scoreSparse ignores an index that the fit never saw, whose coefficient would be zero.
func (s *scanner) scoreSparse(b *batch, chunk *table.Chunk) {
	m, rows, d := s.model, chunk.Sparse, cmp.Or(s.model.Dependence, new(model.Dependence))
	offsets, x := make([]term.Expr, len(m.Offsets)), make([]float64, len(b.inputs))
	for k := range offsets {
		offsets[k] = m.Offsets[k].Rebound(func(input int) int { return input - s.sparse })
	}
	for i, to := range rows.Start[1:] {
		off, size := d.Intercept, math.Abs(d.Intercept)
		for at := rows.Start[i]; at < to; at++ {
			j, known := s.inputOf[rows.Index[at]]
			if !known {
				continue
			}
			for k := range b.eta {
				b.eta[k][i] += m.Coef[k*s.sparse+j] * rows.Value[at]
			}
			if d.Coef != nil {
				off, size = off+d.Coef[j]*rows.Value[at], size+math.Abs(d.Coef[j]*rows.Value[at])
			}
		}
		for k := range offsets {
			b.eta[0][i] += offsets[k].Eval(b.row(x, i))
		}
		r := remark{row: chunk.First + i}
		switch {
		case math.IsNaN(b.eta[0][i]):
			continue
		case !b.isInRange(i, 0):
			r.explain = locatedAt(chunk, i, errors.New("the prediction is infinite; check the row's values"))
		case !d.Holds(off, size):
			r.kind = undetermined
		case !b.isInRange(i, m.Side):
			r.kind = outOfRange
		default:
			continue
		}
		b.blank(i)
		b.remarks = append(b.remarks, r)
	}
}
