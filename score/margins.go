package score

import (
	"context"
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/glmx/glmx/internal/infer"
	"github.com/glmx/glmx/model"
	"github.com/glmx/glmx/table"
)

// Margins returns average marginal effects over labelled rows: for a number, the mean slope of the
// expected response in it; for a level, the mean change from the reference level. A multinomial
// model has one for each class's probability. Standard errors are by the delta method.
func Margins(ctx context.Context, m *model.Model, source table.Source, options Options) ([]model.Coefficient, error) {
	if m == nil || m.Sparse {
		return nil, errors.New("marginal effects need a fitted model with named columns")
	}
	inputs, inTerms, curved := make([]int, len(m.Inputs)), make([]bool, len(m.Inputs)), make([]bool, len(m.Inputs))
	for j := range inputs {
		inputs[j] = j
	}
	for _, part := range slices.Concat(m.Terms...) {
		part.Inputs(func(j int) { inTerms[j], curved[j] = true, curved[j] || part.Value != nil && part.Value.Args != nil })
	}
	scored, err := Read(ctx, m, source, options, inputs...)
	if err != nil {
		return nil, err
	}
	var changes []change
	for j, input := range m.Inputs {
		c := change{name: input.Name, input: j, touched: touchedBy(m, j)}
		if inTerms[j] && !input.Categorical() {
			c.step, c.curved = scored.smallStep(j), curved[j]
			changes = append(changes, c)
		}
		for c.level = 1; c.level < len(input.Levels); c.level++ {
			c.name = input.Name + "[" + input.Levels[c.level] + "]"
			changes = append(changes, c)
		}
	}
	sums, err := scored.sumChanges(ctx, changes)
	if err != nil {
		return nil, err
	}
	var effects []model.Coefficient
	total := floats.Sum(scored.Weight)
	for i, c := range changes {
		effects = append(effects, sums.list(m, i, c, total)...)
	}
	return effects, nil
}

// A change moves one input of every row: by a small step each way, or from the reference to a level.
type change struct {
	name         string
	input, level int
	step         float64
	touched      touched
	curved       bool // Some term is a function of the input, which may not be defined at zero.
}

func (s *Scored) smallStep(input int) float64 {
	var used []float64
	for i, w := range s.Weight {
		if w > 0 {
			used = append(used, s.Inputs[input][i])
		}
	}
	mean, spread := stat.PopMeanStdDev(used, nil)
	return max(1e-5*spread, 1e-12*math.Abs(mean), 1e-150)
}

// ends returns the input's value before and after the change, and what to divide the difference by.
func (c *change) ends(x float64) (ends [2]float64, divisor float64) {
	if c.level > 0 {
		return [2]float64{0, float64(c.level)}, 1
	}
	step := c.step
	if size := math.Abs(x); size > 0 && size < 1e4*step && c.curved {
		step = 1e-4 * size // Keeps inside the domain of a logarithm.
	}
	ends = [2]float64{x - step, x + step}
	return ends, ends[1] - ends[0]
}

// list returns the effects of change i, one for each output.
func (s *changeSums) list(m *model.Model, i int, c change, total float64) []model.Coefficient {
	listed := make([]model.Coefficient, m.Outputs())
	for k := range listed {
		if listed[k] = (model.Coefficient{Name: c.name, Estimate: infer.Number(*s.effects.At(i, k) / total)}); m.Multinomial() {
			listed[k].Class = m.Classes[k]
		}
		if m.CovarianceRoot != nil && listed[k].Estimate != nil {
			var gradient []float64
			for l := range listed {
				gradient = append(gradient, s.gradients.Row((i*len(listed)+k)*len(listed)+l)...)
			}
			reference, variance := infer.ReferenceOf(m.Summary), m.Variance(gradient[len(gradient)-len(m.Summary.Coefficients):])
			reference.Fill(&listed[k], math.Sqrt(variance)/total, reference.Quantile(m.Summary.Level))
		}
	}
	return listed
}
