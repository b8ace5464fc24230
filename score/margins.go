package score

import (
	"context"
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/glmx/glmx/internal/infer"
	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/internal/parallel"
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
		if inTerms[j] && !input.Categorical() {
			changes = append(changes, change{name: input.Name, input: j, step: scored.smallStep(j), curved: curved[j]})
		}
		for level := 1; level < len(input.Levels); level++ {
			changes = append(changes, change{name: input.Name + "[" + input.Levels[level] + "]", input: j, level: level})
		}
	}
	effects := make([][]model.Coefficient, len(changes))
	err = parallel.Each(ctx, parallel.Cores(), len(changes), func(_, i int) (err error) {
		effects[i], err = scored.effect(ctx, changes[i])
		return err
	})
	return slices.Concat(effects...), err
}

// A change moves one input of every row: by a small step each way, or from the reference to a level.
type change struct {
	name         string
	input, level int
	step         float64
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

// A meanMover finds a row's expected response, and its derivatives in the linear predictors.
type meanMover struct {
	model        *model.Model
	mean, slopes []float64 // Slopes is outputs × outputs.
}

func (mm *meanMover) at(x []float64) {
	m := mm.model
	if !m.Multinomial() {
		eta := m.Linear(x)
		h := 1e-3 // A five-point difference of the link, good to about 1e-12.
		if m.Link.HasUnits() {
			h *= max(math.Abs(eta), 1e-100)
		}
		mean := m.Link.Mean
		mm.mean, mm.slopes[0] = append(mm.mean[:0], mean(eta)), (8*(mean(eta+h)-mean(eta-h))-mean(eta+2*h)+mean(eta-2*h))/(12*h)
		return
	}
	mm.mean = m.Probabilities(mm.mean[:0], x)
	for k, p := range mm.mean {
		for l, q := range mm.mean {
			mm.slopes[k*len(mm.mean)+l] = -p * q
		}
		mm.slopes[k*len(mm.mean)+k] += p
	}
}

func (s *Scored) effect(ctx context.Context, c change) ([]model.Coefficient, error) {
	m, outputs := s.Model, s.Model.Outputs()
	inputs, x, columns := make([][]float64, len(m.Inputs)), make([]float64, len(m.Inputs)), []float64(nil)
	for j := range inputs {
		inputs[j] = s.Inputs[j]
	}
	rows, mover := batch{inputs: inputs}, meanMover{model: m, slopes: make([]float64, outputs*outputs)}
	width := len(m.Columns(nil, x))
	effects, gradients, total := make([]float64, outputs), linalg.New(outputs, outputs*width), 0.0
	for i, w := range s.Weight {
		if i%4096 == 0 && ctx.Err() != nil {
			return nil, ctx.Err()
		} else if w == 0 {
			continue
		}
		rows.row(x, i)
		ends, divisor := [2]float64{0, float64(c.level)}, 1.0
		if c.level == 0 {
			step := c.step
			if size := math.Abs(x[c.input]); size > 0 && size < 1e4*step && c.curved {
				step = 1e-4 * size // Keeps inside the domain of a logarithm.
			}
			ends = [2]float64{x[c.input] - step, x[c.input] + step}
			divisor = ends[1] - ends[0]
		}
		for end, sign := range [2]float64{-1, 1} {
			x[c.input] = ends[end]
			mover.at(x)
			linalg.Axpy(effects, sign*w/divisor, mover.mean)
			columns = m.Columns(columns[:0], x)
			for at, slope := range mover.slopes {
				linalg.Axpy(gradients.Row(at / outputs)[at%outputs*width:], sign*w/divisor*slope, columns)
			}
		}
		total += w
	}
	listed := make([]model.Coefficient, outputs)
	for k := range listed {
		if listed[k] = (model.Coefficient{Name: c.name, Estimate: infer.Number(effects[k] / total)}); m.Multinomial() {
			listed[k].Class = m.Classes[k]
		}
		if m.CovarianceRoot != nil && listed[k].Estimate != nil {
			reference, gradient := infer.ReferenceOf(m.Summary), gradients.Row(k)
			variance := m.Variance(gradient[len(gradient)-len(m.Summary.Coefficients):])
			reference.Fill(&listed[k], math.Sqrt(variance)/total, reference.Quantile(m.Summary.Level))
		}
	}
	return listed, nil
}
