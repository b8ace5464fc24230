package train

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/glmx/glmx/internal/cost"
	"github.com/glmx/glmx/internal/infer"
	"github.com/glmx/glmx/internal/param"
	"github.com/glmx/glmx/internal/path"
	"github.com/glmx/glmx/internal/solve"
	"github.com/glmx/glmx/internal/words"
	"github.com/glmx/glmx/model"
	"github.com/glmx/glmx/table"
)

// PathConfig describes a path of penalties. Its zero value is the lasso on glmnet's default grid.
type PathConfig struct {
	// Config is as for [Fit], with no Lambda or C. An L1Ratio of zero means 1, unless Ridge is set.
	Config
	Ridge bool

	// Lambdas are the strengths. Nil means Count of them, falling by equal ratios from the least
	// that zeroes every coefficient down to MinRatio of that, and ending early once the deviance
	// stops changing.
	Lambdas  []float64
	Count    int     // Zero means 100.
	MinRatio float64 // Zero means 1e-4, or 0.01 with more columns than rows.
}

// A Path is the optimum at each of several strengths.
type Path struct {
	Backend string        `json:"backend"`
	Rows    model.Rows    `json:"rows"`
	Points  []Point       `json:"path"`
	Passes  int           `json:"passes"`
	Seconds model.Seconds `json:"seconds"`
	Notes   []string      `json:"notes,omitempty"`
	Advice  string        `json:"-"` // As in [Result].

	skeleton *model.Model
	params   param.Map
}

// A Point is the optimum at one strength.
type Point struct {
	Lambda       float64    `json:"lambda"`
	Objective    float64    `json:"objective"`
	Deviance     float64    `json:"deviance"`
	Coefficients []Estimate `json:"coefficients"` // Those that are not zero.
}

// An Estimate is one coefficient of a [Point].
type Estimate struct {
	Class    string  `json:"class,omitempty"`
	Name     string  `json:"name"`
	Estimate float64 `json:"estimate"`

	at int
}

// Model returns the model at one of the path's points, ready to score or save. It has no Summary.
func (p *Path) Model(point int) (*model.Model, error) {
	if point < 0 || point >= len(p.Points) || p.skeleton == nil {
		return nil, fmt.Errorf("the path has no point %d", point)
	}
	m := withCoef(p.skeleton, p.params, p.coef(point))
	return m, m.Prepare()
}

func (p *Path) coef(point int) []float64 {
	coef := make([]float64, p.params.Size())
	for _, e := range p.Points[point].Coefficients {
		coef[e.at] = e.Estimate
	}
	return coef
}

// pathTol is the default for the points of a path. Each is then taken one step further, which
// brings it to about 1e-8 and saves a second pass at every strength.
const pathTol = 3e-7

func newPathJob(config *PathConfig, paths int) (*job, error) {
	l := config.Family.Likelihood()
	config.Count = cmp.Or(config.Count, 100)
	if err := firstBroken([]rule{
		{config.penalised(), "a path takes a list of strengths, not one {Config.Lambda} or {Config.C|-C}"},
		{config.Holdout > 0, "a path takes no {Config.Holdout}; cv chooses a strength on rows that it holds out"},
		{config.Ridge && config.L1Ratio > 0, "a ridge has a {Config.L1Ratio} of zero"},
		{config.Solver != "" && config.Solver != "auto" && config.Solver != "newton", "a path needs {Config.Solver auto}"},
		{l.Given != nil, "a path's deviances compare only under one theta; give it with {family.NegativeBinomial|--theta}"},
		{slices.ContainsFunc(config.Lambdas, func(l float64) bool { return !(l > 0) || math.IsInf(l, 1) }), "every strength on a path must be above zero"},
		{config.Count < 1 || config.Count > 100_000 || !(config.MinRatio >= 0 && config.MinRatio < 1), "{PathConfig.Count} must be from 1 to 100000, and {PathConfig.MinRatio} below 1"},
	}); err != nil {
		return nil, err
	}
	config.Tol = cmp.Or(config.Tol, pathTol)
	if !config.Ridge {
		config.L1Ratio = cmp.Or(config.L1Ratio, 1)
	}
	return &job{Config: config.Config, penalised: true, proximal: true, passes: float64(cost.PointPasses * paths * cmp.Or(len(config.Lambdas), config.Count))}, nil
}

// FitPath fits a model at each of several strengths of penalty, each starting from the last.
func FitPath(ctx context.Context, source table.Source, config PathConfig) (*Path, error) {
	j, err := newPathJob(&config, 1)
	if err != nil {
		return nil, err
	}
	return run(ctx, j, source, func() (*Path, error) {
		whole, _, err := j.fitPath(ctx, config)
		return whole, err
	})
}

// fitPath also returns the problem, which cross-validation goes on from.
func (j *job) fitPath(ctx context.Context, config PathConfig) (*Path, *path.Problem, error) {
	p, err := j.penalise(ctx)
	if err != nil {
		return nil, nil, err
	} else if err := p.Start(ctx); err != nil {
		return nil, nil, err
	} else if err := j.recordAliased(ctx, p.Aliased); err != nil {
		return nil, nil, err
	}
	lambdas, isGrid := config.Lambdas, len(config.Lambdas) == 0
	if isGrid && j.data.Count.Used < p.X.Columns {
		lambdas = p.Grid(config.Count, cmp.Or(config.MinRatio, 0.01))
	} else if isGrid {
		lambdas = p.Grid(config.Count, cmp.Or(config.MinRatio, 1e-4))
	}
	points, length, estimates, name := make([]Point, len(lambdas)), len(lambdas), 0, infer.Names(j.model, p.Params)
	var coef []float64
	err = p.Walk(ctx, lambdas, "path", func(i int, solution solve.Result, _ float64) (bool, error) {
		coef = j.unshift(p.Set, append(coef[:0], solution.Coef...))
		count := floats.Count(func(c float64) bool { return c != 0 }, coef)
		estimates += count
		if err := j.checkEstimates(estimates, i+1); err != nil {
			return false, err
		}
		points[i] = Point{lambdas[i], solution.Objective, 2 * p.Total * (solution.Objective - solution.Penalty), make([]Estimate, 0, count)}
		for at, estimate := range coef {
			if estimate != 0 {
				class, name := name(at)
				points[i].Coefficients = append(points[i].Coefficients, Estimate{class, name, estimate, at})
			}
		}
		if isGrid {
			length = i + 1
		}
		return !isGrid || !hasLevelledOff(points[:length]), nil
	})
	if err == nil {
		err = j.markIndicators(ctx)
	}
	return &Path{
		Backend: j.data.Backend, Rows: j.data.Count, Points: points[:length], Passes: int(p.Meter.Passes.Load()), Seconds: j.seconds(),
		Notes: j.notes, Advice: j.data.Advice, skeleton: j.model, params: p.Params.Alone(),
	}, p, err
}

// checkEstimates refuses a path whose points would not fit in memory.
func (j *job) checkEstimates(estimates, points int) error {
	const estimateBytes = 80 // An Estimate has 48. It takes more as it is printed, but then the rows are gone.
	what := fmt.Sprintf("the %d estimates of %s of the path", estimates, words.Count(points, "point"))
	return j.whole.X.Memory.Check(estimateBytes*float64(estimates), what, "ask for fewer points with {PathConfig.Count} or {PathConfig.Lambdas|--lambda}")
}

// hasLevelledOff is glmnet's rule: the share of the deviance explained has passed 0.999, or gains under 1e-5.
// A deviance below zero is measured from no saturated model, and has no such share.
func hasLevelledOff(points []Point) bool {
	n := len(points)
	return n >= 5 && points[n-1].Deviance >= 0 && (points[n-1].Deviance < 1e-3*points[0].Deviance || points[n-2].Deviance-points[n-1].Deviance < 1e-5*points[0].Deviance)
}
