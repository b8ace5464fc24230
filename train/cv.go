package train

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/glmx/glmx/internal/parallel"
	"github.com/glmx/glmx/internal/path"
	"github.com/glmx/glmx/internal/words"
	"github.com/glmx/glmx/model"
	"github.com/glmx/glmx/table"
)

// CVConfig describes a cross-validated path.
type CVConfig struct {
	PathConfig
	Folds      int    // Zero means 5. They are drawn by Seed, and stratified by class.
	FoldColumn string // A column that gives each row's fold, in place of those.
	OneSE      bool   // Choose Lambda1SE and not LambdaMin.
}

// CV is the result of cross-validation.
type CV struct {
	model.Validation               // The model keeps it too.
	Seconds          model.Seconds `json:"seconds"`

	Path  *Path        `json:"-"` // On all rows.
	Model *model.Model `json:"-"` // On all rows, at the chosen strength.
}

// A CVScore is the result at one strength.
type CVScore = model.CVScore

// CrossValidate fits a path on all rows and again without each fold, and chooses a strength as
// cv.glmnet does. The folds share the data and the compiled graphs.
func CrossValidate(ctx context.Context, source table.Source, config CVConfig) (*CV, error) {
	if err := firstBroken([]rule{
		{config.Folds != 0 && config.FoldColumn != "", "give {CVConfig.Folds} or {CVConfig.FoldColumn}, not both"},
		{config.Folds < 0 || config.Folds == 1, "{CVConfig.Folds} must be 2 or more"},
	}); err != nil {
		return nil, err
	}
	config.Folds = cmp.Or(config.Folds, 5)
	j, err := newPathJob(&config.PathConfig, config.Folds+1)
	if err != nil {
		return nil, err
	}
	j.crossValidates, j.folds = true, config.FoldColumn
	return run(ctx, j, source, func() (*CV, error) { return j.crossValidate(ctx, config) })
}

func (j *job) crossValidate(ctx context.Context, config CVConfig) (*CV, error) {
	folds, err := path.Folds(ctx, j.data.Rows, j.data.Model.Classes, config.Folds, j.Seed, j.folds, j.data.Fold)
	if err != nil {
		return nil, err
	}
	whole, problem, err := j.fitPath(ctx, config.PathConfig)
	if err != nil {
		return nil, err
	}
	var (
		lambdas []float64
		points  []CVScore
	)
	for _, point := range whole.Points {
		slopes := slices.DeleteFunc(slices.Clone(point.Coefficients), func(e Estimate) bool { return e.Name == model.InterceptName })
		lambdas, points = append(lambdas, point.Lambda), append(points, CVScore{Lambda: point.Lambda, NonZero: len(slopes)})
	}
	scores := make([]path.Score, len(folds))
	err = parallel.Each(ctx, path.FoldsAtOnce(j.data.Rows), len(folds), func(_, k int) (err error) {
		if scores[k], err = folds[k].Score(ctx, j.whole, problem.Spec, lambdas); err != nil {
			return fmt.Errorf("without fold %s: %w", folds[k].Name, j.explain(err))
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	cv := &CV{Path: whole}
	if cv.Validation, err = path.Choose(points, scores); err != nil {
		return nil, err
	}
	if skipped := len(lambdas) - len(cv.Scores); skipped > 0 {
		j.notes = append(j.notes, "no score for "+words.Count(skipped, "strength")+", where "+path.Unscorable)
		cv.Path.Notes = j.notes
	}
	if j.Lambda = cv.LambdaMin; config.OneSE {
		j.Lambda = cv.Lambda1SE
	}
	options := j.options()
	options.Tol = min(options.Tol, defaultTol) // The model is held to the standard of a single fit.
	start := whole.coef(slices.Index(lambdas, j.Lambda))
	problem.Params.Shift(start)
	solution, err := problem.Refit(ctx, j.Lambda, start, options)
	if err != nil {
		return nil, err
	}
	result, err := j.conclude(ctx, problem.Problem, solution)
	if err != nil {
		return nil, err
	}
	cv.Model, cv.Seconds = result.Model, j.seconds()
	cv.Model.Validation = new(cv.Validation)
	return cv, nil
}
