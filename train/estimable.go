package train

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/glmx/glmx/internal/infer"
	"github.com/glmx/glmx/internal/optimum"
	"github.com/glmx/glmx/internal/words"
	"github.com/glmx/glmx/model"
	"github.com/glmx/glmx/score"
)

// recordAliased notes the columns that earlier ones determine, and tells the model which rows are still estimable.
func (j *job) recordAliased(ctx context.Context, aliased optimum.Aliasing) error {
	if len(aliased.Columns) == 0 {
		return nil
	}
	p := j.whole
	j.notes = append(j.notes, fmt.Sprintf("no estimate for %s: constant, or determined by earlier columns", words.List(j.namesOf(aliased.Columns), 20)))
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
	j.dependence, j.model.Dependence = stored, d
	return nil
}

// scoreHoldout leaves out, and counts, the rows for which the model would give no prediction.
func (j *job) scoreHoldout(ctx context.Context, m *model.Model, fit *infer.Fit) (*score.Metrics, error) {
	y, _, err := fit.Responses(ctx)
	if err != nil {
		return nil, err
	}
	eta, err := fit.Eta(ctx, fit.Solution.Coef, j.dependence)
	if err != nil {
		return nil, err
	}
	eta, off, held := eta[:m.Outputs()], slices.Concat(eta[m.Outputs():]...), slices.Clone(j.data.Held)
	gaps := 0
	for i, w := range held {
		if w > 0 && (m.Side*eta[0][i] < 0 || len(off) > 0 && math.Abs(off[i]) > m.Dependence.Tolerance) {
			held[i], gaps = 0, gaps+1
		}
	}
	if gaps > 0 {
		m.Summary.Notes = append(m.Summary.Notes, fmt.Sprintf("left out %s whose mean the fit does not determine, or puts outside its range", words.Count(gaps, "held-out row")))
	}
	scored := score.Scored{Model: m, Family: j.Family, Eta: eta, Y: y, Weight: held}
	return scored.Metrics(ctx, 0.5)
}

func (j *job) namesOf(columns []int) (names []string) {
	name := infer.Names(j.model, j.whole.Params)
	for _, column := range columns {
		_, own := name(column)
		names = append(names, own)
	}
	return names
}

// markIndicators tells the model which of the inputs that went straight into X hold only 0 and 1.
func (j *job) markIndicators(ctx context.Context) error {
	q, inputs := j.data.PlainColumns()
	if len(inputs) == 0 {
		return nil
	}
	found, err := j.whole.Indicators(ctx, q)
	for k, indicator := range found {
		j.model.Inputs[inputs[k]].Indicator = indicator
	}
	return err
}
