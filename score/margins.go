package score

import (
	"context"
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/glmx/glmx/internal/gather"
	"github.com/glmx/glmx/internal/infer"
	"github.com/glmx/glmx/internal/likelihood"
	"github.com/glmx/glmx/internal/words"
	"github.com/glmx/glmx/model"
	"github.com/glmx/glmx/model/term"
	"github.com/glmx/glmx/table"
)

// Margins returns average marginal effects on the expected response. A number gets its mean slope. A
// level gets the mean change from the reference level, and a column of 0 and 1, or a step such as
// I(x > 0), that from 0 to 1. A multinomial model has an effect on each class's probability. One that
// the fit does not determine has no estimate. Standard errors are by the delta method.
//
// Rows are weighted as in the fit, but not by class. The response is not needed.
func Margins(ctx context.Context, m *model.Model, source table.Source, options Options) ([]model.Coefficient, error) {
	if m == nil || m.Sparse {
		return nil, errors.New("marginal effects need a fitted model with named columns")
	}
	inputs := make([]int, len(m.Inputs))
	for j := range inputs {
		inputs[j] = j
	}
	scored, err := read(ctx, m, source, options, inputs, (*scanner).labelledIfPossible)
	if err != nil {
		return nil, err
	}
	if scored.Dropped > 0 {
		options.note("dropped %s with a missing value", words.Count(scored.Dropped, "row"))
	}
	effects := effectsOf(m)
	sums, err := scored.sumEffects(ctx, effects)
	if err != nil {
		return nil, err
	}
	var listed []model.Coefficient
	var lacking []string
	total := floats.Sum(scored.Weight)
	for i, e := range effects {
		own := sums.list(m, i, e, total)
		if listed = append(listed, own...); own[0].Estimate == nil {
			lacking = append(lacking, e.name)
		}
	}
	if lacking != nil {
		options.note("no effect for %s: in some row it is not determined by the fit, is infinite, or takes the mean outside its range", words.List(lacking, 20))
	}
	return listed, nil
}

// labelledIfPossible picks and weighs rows as the fit did, but for class weights, as far as the table has the columns for it.
func (s *scanner) labelledIfPossible(r model.Response, f *likelihood.Likelihood) (labelling, error) {
	has := func(name string) bool {
		_, err := s.Header.Find(name)
		return err == nil
	}
	r.ClassWeights = nil
	for _, name := range []*string{&r.Weights, &r.Freq} {
		if *name != "" && !has(*name) {
			s.options.note("there is no column %s, so the rows are not weighted by it", words.Quote(*name))
			*name = ""
		}
	}
	bare := model.Response{Value: &term.Expr{Op: term.OpNumber}, Weights: r.Weights, Freq: r.Freq}
	if trials := r.Trials; trials != nil && trials.Op == term.OpInput && has(r.Columns[trials.Input]) {
		bare.Columns, bare.Trials = []string{r.Columns[trials.Input]}, &term.Expr{Op: term.OpInput}
	}
	without, err := s.labelledBy(bare, anyNumber)
	if err != nil || slices.ContainsFunc(r.Columns, func(name string) bool { return !has(name) }) {
		return without, err
	}
	with, err := s.labelledBy(r, f)
	return func(c *gather.Columns, gap []bool) (*gather.Labels, error) {
		labels, err := with(c, slices.Clone(gap))
		if errors.Is(err, gather.ErrNoRows) { // The response's column is there, and empty.
			return without(c, gap)
		}
		return labels, err
	}, err
}

// list returns effect i on each output.
func (s *effectSums) list(m *model.Model, i int, e effect, total float64) []model.Coefficient {
	listed := make([]model.Coefficient, m.Outputs())
	for k, class := range m.MeanClasses() {
		c := &listed[k]
		*c = model.Coefficient{Class: class, Name: e.name, Kind: "change", Estimate: infer.Number(*s.effects.At(i, k) / total)}
		if e.moves == nil {
			c.Kind = "slope"
		}
		if m.CovarianceRoot != nil && c.Estimate != nil {
			var gradient []float64
			for l := range listed {
				gradient = append(gradient, s.gradients.Row((i*len(listed)+k)*len(listed)+l)...)
			}
			reference, variance := infer.ReferenceOf(m.Summary), m.Variance(gradient[len(gradient)-len(m.Summary.Coefficients):])
			reference.Fill(c, math.Sqrt(variance)/total, reference.Quantile(m.Summary.Level))
		}
	}
	return listed
}
