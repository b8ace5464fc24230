package path

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/glmx/glmx/internal/cost"
	"github.com/glmx/glmx/internal/memory"
	"github.com/glmx/glmx/internal/optimum"
	"github.com/glmx/glmx/internal/parallel"
	"github.com/glmx/glmx/internal/sample"
	"github.com/glmx/glmx/internal/setting"
	"github.com/glmx/glmx/internal/solve"
	"github.com/glmx/glmx/internal/tally"
	"github.com/glmx/glmx/internal/words"
	"github.com/glmx/glmx/model"
	"github.com/glmx/glmx/table"
)

// A Fold is some rows to leave out.
type Fold struct {
	Name string
	Rows []int
}

// Folds deals the rows that have weight into so many folds, stratified by class, or takes their folds from a column of the given name.
func Folds(ctx context.Context, rows *tally.Set, classes []string, count int, seed uint64, column string, given *table.Values) (folds []Fold, err error) {
	y, weight, err := rows.Responses(ctx)
	if err != nil {
		return nil, err
	}
	if given != nil {
		folds = make([]Fold, len(given.Levels))
		for i, w := range weight {
			if w > 0 {
				f := &folds[given.Codes[i]]
				f.Name, f.Rows = given.Levels[given.Codes[i]], append(f.Rows, i)
			}
		}
		if folds = slices.DeleteFunc(folds, func(f Fold) bool { return f.Rows == nil }); len(folds) < 2 {
			return nil, fmt.Errorf("column %s gives only one fold, and cross-validation needs two", words.Quote(column))
		}
		return folds, checkClasses(folds, y, classes)
	}
	shuffled := slices.Concat(sample.Strata(y, weight, len(classes), seed)...)
	if count > len(shuffled) {
		return nil, setting.Errorf("there are only %s for %d folds; lower {CVConfig.Folds}", words.Count(len(shuffled), "row"), count)
	}
	folds = make([]Fold, count)
	for turn, row := range shuffled {
		f := &folds[turn%count]
		f.Name, f.Rows = cmp.Or(f.Name, strconv.Itoa(turn%count+1)), append(f.Rows, row)
	}
	return folds, checkClasses(folds, y, classes)
}

// checkClasses refuses a fold that holds all of some class.
func checkClasses(folds []Fold, y []float64, classes []string) error {
	if classes == nil {
		return nil
	}
	holders := make([][]string, len(classes))
	for _, f := range folds {
		for _, row := range f.Rows {
			if names := &holders[int(y[row])]; len(*names) < 2 && !slices.Contains(*names, f.Name) {
				*names = append(*names, f.Name)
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

// FoldsAtOnce lets some folds compute while others are in their serial steps. Each takes memory
// for its own vectors and Hessians, so under a limit there is one.
func FoldsAtOnce(rows *tally.Set) int {
	const most = 5
	size := float64(min(rows.Size(), cost.LargestWorkingSet))
	each := rows.X.Numbers() + 120*rows.Cost.Count*rows.Cost.Predictors + 32*size*size
	if rows.X.Memory.Capped || parallel.Cores() == 1 || most*each > memory.Available()/2 {
		return 1
	}
	return most
}

// A Score is a fold's mean deviance at each strength, when it is left out, and its weight.
type Score struct {
	Deviances []float64
	Weight    float64
}

// Score walks the path of a problem without the fold.
func (f Fold) Score(ctx context.Context, whole *optimum.Problem, spec Spec, lambdas []float64) (s Score, err error) {
	rows, err := whole.Through(ctx, tally.Fold{Rows: f.Rows})
	if err != nil {
		return s, err
	}
	defer rows.Free()
	p, err := New(ctx, whole.On(rows), spec)
	if err != nil {
		return s, err
	}
	defer p.Close()
	if err := p.Start(ctx); err != nil {
		return s, err
	}
	p.isFold, s = true, Score{make([]float64, len(lambdas)), whole.Total - rows.Total}
	return s, p.Walk(ctx, lambdas, "fold "+f.Name, func(i int, _ solve.Result, heldOut float64) (bool, error) {
		s.Deviances[i] = heldOut
		return true, nil
	})
}

// Unscorable says why a strength may have no score.
const Unscorable = "a held-out row's mean overflows or leaves its range, as it can for a far outlier or under a link that is not the default"

// Choose combines the folds' scores at each of the points, which have their strengths, as cv.glmnet does.
func Choose(points []model.CVScore, folds []Score) (v model.Validation, err error) {
	total := 0.0
	for _, fold := range folds {
		total += fold.Weight
	}
	for i, s := range points {
		for _, fold := range folds {
			s.MeanDeviance += fold.Weight / total * fold.Deviances[i]
		}
		for _, fold := range folds {
			off := fold.Deviances[i] - s.MeanDeviance
			s.StdError += fold.Weight / total * off * off
		}
		if s.StdError = math.Sqrt(s.StdError / float64(len(folds)-1)); s.StdError <= math.MaxFloat64 {
			v.Scores = append(v.Scores, s)
		}
	}
	if v.Scores == nil {
		return v, setting.Errorf("at every strength " + Unscorable + "; correct the row, or change {the link|--link}")
	}
	best := slices.MinFunc(v.Scores, func(a, b model.CVScore) int {
		return cmp.Or(cmp.Compare(a.MeanDeviance, b.MeanDeviance), cmp.Compare(b.Lambda, a.Lambda))
	})
	v.LambdaMin = best.Lambda
	for _, s := range v.Scores {
		if s.MeanDeviance <= best.MeanDeviance+best.StdError {
			v.Lambda1SE = max(v.Lambda1SE, s.Lambda)
		}
	}
	return v, nil
}
