package train

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"

	"gonum.org/v1/gonum/floats"

	"github.com/glmx/glmx/internal/load"
	"github.com/glmx/glmx/internal/memory"
	"github.com/glmx/glmx/internal/parallel"
	"github.com/glmx/glmx/internal/setting"
	"github.com/glmx/glmx/internal/solve"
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
func CrossValidate(ctx context.Context, source table.Source, config CVConfig) (cv *CV, err error) {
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
	err = j.run(ctx, source, func(ctx context.Context) (err error) {
		cv, err = j.crossValidate(ctx, config)
		return err
	})
	if err != nil {
		return nil, err
	}
	return cv, nil
}

func (j *job) crossValidate(ctx context.Context, config CVConfig) (*CV, error) {
	folds, err := j.assignFolds(config.Folds)
	if err != nil {
		return nil, err
	}
	path, p, solutions, err := j.fitPath(ctx, config.PathConfig)
	if err != nil {
		return nil, err
	}
	lambdas := make([]float64, len(path.Points))
	for i, point := range path.Points {
		lambdas[i] = point.Lambda
	}
	deviances, weights := make([][]float64, len(folds)), make([]float64, len(folds))
	err = parallel.Each(ctx, j.foldsAtOnce(), len(folds), func(_, k int) (err error) {
		if deviances[k], weights[k], err = j.scoreFold(ctx, folds[k], lambdas); err != nil {
			return fmt.Errorf("without fold %s: %w", folds[k].name, j.explain(err))
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	cv := &CV{Path: path}
	chosen, err := cv.choose(deviances, weights, config.OneSE)
	if err != nil {
		return nil, err
	}
	if skipped := len(lambdas) - len(cv.Scores); skipped > 0 {
		j.data.Notes = append(j.data.Notes, "no score for "+words.Count(skipped, "strength")+", where "+unscorable)
		path.Notes = j.data.Notes
	}
	j.Lambda = lambdas[chosen]
	if _, err := p.lasso.Start(ctx, solutions[chosen].expand(p.Size())); err != nil {
		return nil, err
	}
	options := j.options()
	options.Tol = min(options.Tol, defaultTol) // The model is held to the standard of a single fit.
	solution, err := p.lasso.Minimize(ctx, p.at(j.Lambda), options)
	if err != nil {
		return nil, err
	}
	result, err := j.conclude(ctx, p.Problem, solution, p.value(j.Lambda, solution.Coef))
	if err != nil {
		return nil, err
	}
	cv.Model, cv.Seconds = result.Model, j.seconds()
	cv.Model.Validation = new(cv.Validation)
	return cv, nil
}

// foldsAtOnce lets some folds compute while others are in their serial steps. Each takes memory
// for its own vectors, Hessians and screened columns, so under a limit there is one.
func (j *job) foldsAtOnce() int {
	const most = 5
	rows, size := float64(j.whole.X.Rows), float64(min(j.whole.Size(), 4000))
	each := 2*j.whole.X.Numbers() + 80*rows*float64(j.whole.Outputs) + 32*size*size
	if j.Memory > 0 || parallel.Cores() == 1 || most*each > memory.Available()/2 {
		return 1
	}
	return most
}

type fold struct {
	name string
	rows []int
}

func (j *job) assignFolds(count int) (folds []fold, err error) {
	rows := j.whole.Resident
	if given := j.data.Fold; given != nil {
		folds = make([]fold, len(given.Levels))
		for i, w := range rows.Weight {
			if w > 0 {
				f := &folds[given.Codes[i]]
				f.name, f.rows = given.Levels[given.Codes[i]], append(f.rows, i)
			}
		}
		if folds = slices.DeleteFunc(folds, func(f fold) bool { return f.rows == nil }); len(folds) < 2 {
			return nil, fmt.Errorf("column %s gives only one fold, and cross-validation needs two", words.Quote(j.folds))
		}
	} else {
		if count > j.data.Count.Used {
			return nil, setting.Errorf("there are only %s for %d folds; lower {CVConfig.Folds}", words.Count(j.data.Count.Used, "row"), count)
		}
		folds = make([]fold, count)
		for turn, row := range slices.Concat(load.Strata(rows.Y, rows.Weight, len(j.data.Model.Classes), j.Seed)...) {
			f := &folds[turn%count]
			f.name, f.rows = cmp.Or(f.name, strconv.Itoa(turn%count+1)), append(f.rows, row)
		}
	}
	return folds, j.checkFolds(folds)
}

// checkFolds refuses a fold that holds all of some class.
func (j *job) checkFolds(folds []fold) error {
	classes := j.data.Model.Classes
	if classes == nil {
		return nil
	}
	holders := make([][]string, len(classes))
	for _, f := range folds {
		for _, row := range f.rows {
			if names := &holders[int(j.whole.Resident.Y[row])]; len(*names) < 2 && !slices.Contains(*names, f.name) {
				*names = append(*names, f.name)
			}
		}
	}
	for class, names := range holders {
		if len(names) == 1 {
			return setting.Errorf("fold %s holds every row of class %s, so the rows that are fitted without it lack that class; "+
				"change the folds, or leave the class out with {Config.Classes}", names[0], words.Quote(classes[class]))
		}
	}
	return nil
}

// scoreFold returns the fold's mean deviance at each strength, when it is left out, and its weight.
func (j *job) scoreFold(ctx context.Context, f fold, lambdas []float64) (deviances []float64, weight float64, err error) {
	rows := j.whole.Resident
	fitted, held := slices.Clone(rows.Weight), make([]float64, len(rows.Weight))
	for _, row := range f.rows {
		fitted[row], held[row] = 0, fitted[row]
	}
	training, err := j.whole.Reweighted(ctx, fitted)
	if err != nil {
		return nil, 0, err
	}
	defer training.Free()
	test, err := j.whole.Reweighted(ctx, held)
	if err != nil {
		return nil, 0, err
	}
	defer test.Free()
	p, err := j.penalise(ctx, j.whole.On(training))
	if err != nil {
		return nil, 0, err
	}
	if err := j.startPath(ctx, p); err != nil {
		return nil, 0, err
	}
	p.test, deviances = test, make([]float64, len(lambdas))
	return deviances, test.Total, j.walk(ctx, p, lambdas, "fold "+f.name, func(i int, _ solve.Result, heldOut float64) (bool, error) {
		deviances[i] = heldOut
		return true, nil
	})
}

const unscorable = "a held-out row's mean overflows or leaves its range, as it can for a far outlier or under a link that is not the default"

// choose fills in the scores and the two strengths, and returns the place on the path of the one asked for.
func (cv *CV) choose(deviances [][]float64, weights []float64, oneSE bool) (int, error) {
	total, best, places := floats.Sum(weights), 0, []int(nil)
	for i, point := range cv.Path.Points {
		s := CVScore{Lambda: point.Lambda}
		for k, w := range weights {
			s.MeanDeviance += w / total * deviances[k][i]
		}
		for k, w := range weights {
			off := deviances[k][i] - s.MeanDeviance
			s.StdError += w / total * off * off
		}
		if s.StdError = math.Sqrt(s.StdError / float64(len(weights)-1)); !nonNegative(s.StdError) {
			continue
		}
		for _, e := range point.Coefficients {
			if e.Name != model.InterceptName {
				s.NonZero++
			}
		}
		cv.Scores, places = append(cv.Scores, s), append(places, i)
		if least := cv.Scores[best]; s.MeanDeviance < least.MeanDeviance || s.MeanDeviance == least.MeanDeviance && s.Lambda > least.Lambda {
			best = len(places) - 1
		}
	}
	if places == nil {
		return 0, setting.Errorf("at every strength " + unscorable + "; correct the row, or change {link|--link}")
	}
	simplest := best
	for i, s := range cv.Scores {
		if s.MeanDeviance <= cv.Scores[best].MeanDeviance+cv.Scores[best].StdError && s.Lambda > cv.Scores[simplest].Lambda {
			simplest = i
		}
	}
	if cv.LambdaMin, cv.Lambda1SE = cv.Scores[best].Lambda, cv.Scores[simplest].Lambda; oneSE {
		return places[simplest], nil
	}
	return places[best], nil
}
