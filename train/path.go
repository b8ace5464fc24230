package train

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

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

	skeleton      *model.Model
	outputs, size int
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
	coef := make([]float64, p.size)
	for _, e := range p.Points[point].Coefficients {
		coef[e.at] = e.Estimate
	}
	m := withCoef(p.skeleton, p.outputs, coef)
	return m, m.Prepare()
}

// pathTol is the default for the points of a path. Each is then taken one step further, which
// brings it to about 1e-8 and saves a second pass at every strength.
const pathTol = 3e-7

func newPathJob(config *PathConfig, paths int) (*job, error) {
	f := config.Family.Spec()
	config.Count = cmp.Or(config.Count, 100)
	if err := firstBroken([]rule{
		{config.penalised(), "a path takes a list of strengths, not one {Config.Lambda} or {Config.C|-C}"},
		{config.Holdout > 0, "a path takes no {Config.Holdout}; cv chooses a strength on rows that it holds out"},
		{config.Ridge && config.L1Ratio > 0, "a ridge has a {Config.L1Ratio} of zero"},
		{config.Solver != "" && config.Solver != "auto" && config.Solver != "newton", "a path needs {Config.Solver auto}"},
		{f.HasTheta && f.Theta == 0, "a path of negative binomial models needs {theta|--theta}, so that its deviances compare"},
		{slices.ContainsFunc(config.Lambdas, func(l float64) bool { return !(l > 0) || math.IsInf(l, 1) }), "every strength on a path must be above zero"},
		{config.Count < 1 || config.Count > 100_000 || !(config.MinRatio >= 0 && config.MinRatio < 1), "{PathConfig.Count} must be from 1 to 100000, and {PathConfig.MinRatio} below 1"},
	}); err != nil {
		return nil, err
	}
	config.Tol = cmp.Or(config.Tol, pathTol)
	if !config.Ridge {
		config.L1Ratio = cmp.Or(config.L1Ratio, 1)
	}
	return &job{Config: config.Config, penalised: true, passes: float64(2 * paths * cmp.Or(len(config.Lambdas), config.Count))}, nil
}

// FitPath fits a model at each of several strengths of penalty, each starting from the last.
func FitPath(ctx context.Context, source table.Source, config PathConfig) (path *Path, err error) {
	j, err := newPathJob(&config, 1)
	if err != nil {
		return nil, err
	}
	err = j.run(ctx, source, func(ctx context.Context) (err error) {
		path, _, _, err = j.fitPath(ctx, config)
		return err
	})
	if err != nil {
		return nil, err
	}
	return path, nil
}

// fitPath also returns the problem, and for cross-validation each point's solution without its zeros.
func (j *job) fitPath(ctx context.Context, config PathConfig) (*Path, *penalised, []sparseSolution, error) {
	p, err := j.penalise(ctx, j.whole)
	if err == nil {
		err = j.startPath(ctx, p)
	}
	if err != nil {
		return nil, nil, nil, err
	}
	lambdas := config.Lambdas
	if len(lambdas) == 0 {
		lambdas = defaultGrid(p, config, j.data.Count.Used)
	}
	path := &Path{
		Backend: j.data.Backend, Rows: j.data.Count, Points: make([]Point, len(lambdas)), Advice: j.data.Advice,
		skeleton: j.data.Model, outputs: p.Outputs, size: p.Size(),
	}
	names, solutions, length := j.data.ColumnNames(), make([]sparseSolution, len(lambdas)), len(lambdas)
	estimates := 0
	err = j.walk(ctx, p, lambdas, "path", func(i int, solution solve.Result, _ float64) (bool, error) {
		coef := j.unshifted(solution.Coef)
		count := floats.Count(func(c float64) bool { return c != 0 }, coef)
		estimates += count - len(path.Points[i].Coefficients)
		if err := j.checkEstimates(estimates, i+1); err != nil {
			return false, err
		}
		point := Point{
			Lambda: lambdas[i], Objective: solution.Objective, Coefficients: make([]Estimate, 0, count),
			Deviance: 2 * p.Total * (solution.Objective - p.value(lambdas[i], solution.Coef)),
		}
		for at, estimate := range coef {
			if estimate != 0 {
				e := Estimate{Name: names[at%len(names)], Estimate: estimate, at: at}
				if p.Outputs > 1 {
					e.Class = j.data.Model.Classes[at/len(names)]
				}
				point.Coefficients = append(point.Coefficients, e)
			}
		}
		if path.Points[i] = point; j.crossValidates {
			solutions[i] = compress(solution.Coef)
		}
		if len(config.Lambdas) == 0 {
			length = i + 1
		}
		return len(config.Lambdas) > 0 || j.family.Custom || !hasLevelledOff(path.Points[:length]), nil
	})
	if err == nil {
		err = j.data.MarkIndicators(ctx)
	}
	path.Points = path.Points[:length]
	path.Notes, path.Passes, path.Seconds = j.data.Notes, int(j.whole.Meter.Passes.Load()), j.seconds()
	return path, p, solutions, err
}

// checkEstimates refuses a path whose points would not fit in memory.
func (j *job) checkEstimates(estimates, points int) error {
	const estimateBytes = 80 // An Estimate has 48. It takes more as it is printed, but then the rows are gone.
	what := fmt.Sprintf("the %d estimates of %s of the path", estimates, words.Count(points, "point"))
	return j.whole.X.Memory.Check(estimateBytes*float64(estimates), what, "ask for fewer points with {PathConfig.Count} or {PathConfig.Lambdas|--lambda}")
}

func defaultGrid(p *penalised, config PathConfig, rows int) []float64 {
	ratio := 1e-4
	if rows < p.X.Columns {
		ratio = 0.01
	}
	ratio = cmp.Or(config.MinRatio, ratio)
	lambdas := make([]float64, config.Count)
	for i := range lambdas {
		lambdas[i] = cmp.Or(p.top, 1) * math.Pow(ratio, float64(i)/float64(max(1, len(lambdas)-1)))
	}
	return lambdas
}

// hasLevelledOff is glmnet's rule: the share of the deviance explained has passed 0.999, or gains under 1e-5.
func hasLevelledOff(points []Point) bool {
	n := len(points)
	return n >= 5 && (points[n-1].Deviance < 1e-3*points[0].Deviance || points[n-2].Deviance-points[n-1].Deviance < 1e-5*points[0].Deviance)
}

// A sparseSolution keeps a solution's non-zeros, so that a wide path takes little memory.
type sparseSolution map[int]float64

func compress(coef []float64) sparseSolution {
	s := sparseSolution{}
	for j, c := range coef {
		if c != 0 {
			s[j] = c
		}
	}
	return s
}

func (s sparseSolution) expand(size int) []float64 {
	coef := make([]float64, size)
	for j, c := range s {
		coef[j] = c
	}
	return coef
}
