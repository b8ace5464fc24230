package chart

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/glmx/glmx/internal/setting"
	"github.com/glmx/glmx/internal/words"
	"github.com/glmx/glmx/model"
	"github.com/glmx/glmx/score"
	"github.com/glmx/glmx/table"
	"github.com/glmx/glmx/train"
)

// Options choose a picture. The zero value chooses the one that suits the model.
type Options struct {
	// Kind is "auto", "fit", "effect", "boundary", "roc", "precision-recall", "calibration",
	// "coefficients" or "residuals"; or "path", "cv" or "convergence", which fit the model again.
	// A model that cross-validation chose has its own curve for "cv".
	Kind string
	// Columns are the one for "fit" and "effect", or the two for "boundary". Nil means all that the terms read.
	Columns  []string
	Scoring  score.Options
	Progress func(train.Progress) // As in [train.Config].
}

// Draw pictures a model, on the labelled rows of a source. "coefficients" needs no source.
func Draw(ctx context.Context, m *model.Model, source table.Source, options Options) (*Figure, error) {
	if m == nil {
		return nil, errors.New("a picture needs a model")
	}
	inputs, err := chooseInputs(m, options.Columns)
	if err != nil {
		return nil, err
	}
	kind, needed := options.Kind, map[string]int{"fit": 1, "effect": 1, "boundary": 2}
	if kind == "" || kind == "auto" {
		kind = usualKind(m, inputs)
	}
	if n := needed[kind]; n != len(inputs) && (n > 0 || options.Columns != nil) {
		return nil, setting.Errorf("%w: {Options.Kind} %s takes %s in {Options.Columns}",
			&train.ConfigError{Reason: "the columns do not suit the picture"}, kind, words.Count(n, "column"))
	}
	switch {
	case kind == "coefficients":
		return drawCoefficients(m)
	case kind == "cv" && m.Validation != nil:
		return drawValidation(m.Validation), nil
	case kind == "path" || kind == "cv" || kind == "convergence":
		return refit(ctx, m, source, options)
	}
	scored, err := readScored(ctx, m, source, options.Scoring, needed[kind] > 0)
	if err != nil {
		return nil, err
	}
	if kind != options.Kind {
		return drawOrCoefficients(ctx, kind, scored, inputs)
	}
	return drawScored(ctx, kind, scored, inputs)
}

// drawOrCoefficients is for a kind that the user did not ask for by name.
func drawOrCoefficients(ctx context.Context, kind string, s *score.Scored, inputs []int) (*Figure, error) {
	figure, err := drawScored(ctx, kind, s, inputs)
	if errors.Is(err, errCannotMove) {
		return drawCoefficients(s.Model)
	}
	return figure, err
}

func readScored(ctx context.Context, m *model.Model, source table.Source, options score.Options, withInputs bool) (*score.Scored, error) {
	var inputs []int
	for j := 0; withInputs && j < len(m.Inputs); j++ {
		inputs = append(inputs, j)
	}
	for _, offset := range m.Offsets {
		offset.Inputs(func(j int) { inputs = append(inputs, j) })
	}
	return score.Read(ctx, m, source, options, inputs...)
}

func drawScored(ctx context.Context, kind string, s *score.Scored, inputs []int) (*Figure, error) {
	switch kind {
	case "fit", "effect":
		return along(s, inputs[0], kind == "fit")
	case "boundary":
		return drawBoundary(s, inputs[0], inputs[1])
	case "roc":
		return drawROC(s)
	case "precision-recall":
		return drawPrecisionRecall(s)
	case "calibration":
		return drawCalibration(s)
	case "coefficients":
		return drawCoefficients(s.Model)
	case "residuals":
		return drawResiduals(ctx, s)
	}
	return nil, &train.ConfigError{Reason: "there is no picture of the kind " + words.Quote(kind)}
}

// chooseInputs finds the named inputs or, with no names, all that the terms read.
func chooseInputs(m *model.Model, columns []string) (inputs []int, err error) {
	names, inTerms := make([]string, len(m.Inputs)), make([]bool, len(m.Inputs))
	for _, part := range slices.Concat(m.Terms...) {
		part.Inputs(func(j int) { inTerms[j] = true })
	}
	for j, input := range m.Inputs {
		if names[j] = input.Name; columns == nil && inTerms[j] {
			inputs = append(inputs, j)
		}
	}
	for _, column := range columns {
		if inputs = append(inputs, slices.Index(names, column)); !slices.Contains(names, column) {
			return nil, fmt.Errorf("the model has no column %s; %s", words.Quote(column), words.Suggest(column, names))
		}
	}
	return inputs, nil
}

func usualKind(m *model.Model, inputs []int) string {
	switch {
	case m.Sparse:
	case len(inputs) == 1:
		return "fit"
	case len(inputs) == 2 && m.Classes != nil && !m.Inputs[inputs[0]].Categorical() && !m.Inputs[inputs[1]].Categorical():
		return "boundary"
	}
	return "coefficients"
}
