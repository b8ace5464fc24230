package train

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/glmx/glmx/internal/optimum"
	"github.com/glmx/glmx/internal/words"
	"github.com/glmx/glmx/model"
	"github.com/glmx/glmx/score"
)

// withoutAliased holds at zero the columns that earlier ones determine. Unless the rows are a fold's,
// it notes them, and tells the model which rows are still estimable.
func (j *job) withoutAliased(ctx context.Context, p *optimum.Problem) (*optimum.Problem, error) {
	aliased, err := p.Aliased(ctx)
	if err != nil || len(aliased.Columns) == 0 {
		return p, err
	}
	if p.Set == j.whole.Set {
		err = j.recordAliased(ctx, p, aliased)
	}
	return p.WithoutColumns(aliased.Columns), err
}

func (j *job) recordAliased(ctx context.Context, p *optimum.Problem, aliased optimum.Aliasing) error {
	all, names := j.data.ColumnNames(), make([]string, len(aliased.Columns))
	for a, column := range aliased.Columns {
		names[a] = all[column]
	}
	j.data.Notes = append(j.data.Notes, fmt.Sprintf("no estimate for %s: constant, or determined by earlier columns", words.List(names, 20)))
	stored, worst, err := p.Dependence(ctx, aliased)
	if err != nil {
		return err
	}
	d := &model.Dependence{Coef: slices.Clone(stored), Tolerance: max(1e-8, 4*worst)}
	for column, shift := range p.X.Shift { // The intercept is what is left of these, and carries their error.
		d.Tolerance += 1e-12 * math.Abs(shift*stored[column])
	}
	if p.X.Unshift(d.Coef); p.X.Intercept {
		d.Intercept, d.Coef = d.Coef[0], d.Coef[1:]
	}
	j.dependence, j.data.Model.Dependence = stored, d
	return nil
}

// scoreHoldout leaves out, and counts, the rows for which the model would give no prediction.
func (j *job) scoreHoldout(ctx context.Context, m *model.Model, coef []float64) (*score.Metrics, error) {
	rows := j.whole.Resident
	eta, err := rows.Eta(ctx, coef)
	if err != nil {
		return nil, err
	}
	var off []float64
	if j.dependence != nil {
		if off, err = rows.X.Times(ctx, j.dependence); err != nil {
			return nil, err
		}
	}
	gaps := 0
	for i, w := range j.data.Held {
		if w > 0 && (m.Side*eta[0][i] < 0 || off != nil && math.Abs(off[i]) > m.Dependence.Tolerance) {
			j.data.Held[i], gaps = 0, gaps+1
		}
	}
	if gaps > 0 {
		m.Summary.Notes = append(m.Summary.Notes, fmt.Sprintf("left out %s whose mean the fit does not determine, or puts outside its range", words.Count(gaps, "held-out row")))
	}
	scored := score.Scored{Model: m, Family: j.Family, Eta: eta, Y: rows.Y, Weight: j.data.Held}
	return scored.Metrics(ctx, 0.5)
}
