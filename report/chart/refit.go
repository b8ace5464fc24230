package chart

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"gonum.org/v1/plot/plotter"

	"github.com/glmx/glmx/internal/gather"
	"github.com/glmx/glmx/internal/layout"
	"github.com/glmx/glmx/model"
	"github.com/glmx/glmx/table"
	"github.com/glmx/glmx/train"
)

func refit(ctx context.Context, m *model.Model, source table.Source, options Options) (*Figure, error) {
	config, err := train.ConfigOf(m)
	if err != nil {
		return nil, err
	}
	if source = gather.AsFitted(source, m); options.Kind == "convergence" {
		return compareSolvers(ctx, source, config)
	}
	path := train.PathConfig{Config: config, Ridge: config.Lambda > 0 && config.L1Ratio == 0}
	path.Standardize = path.Standardize || config.Lambda == 0 // The fit chose no scale for a penalty.
	path.Lambda, path.Firth, path.Progress = 0, false, options.Progress
	if options.Kind == "path" {
		result, err := train.FitPath(ctx, source, path)
		if err != nil {
			return nil, err
		}
		return Path(result), nil
	}
	result, err := train.CrossValidate(ctx, source, train.CVConfig{PathConfig: path})
	if err != nil {
		return nil, err
	}
	return CV(result), nil
}

func compareSolvers(ctx context.Context, source table.Source, config train.Config) (*Figure, error) {
	if config.Firth {
		return nil, errors.New("a fit by Firth's method changes its objective as it goes, so it has no curve of convergence")
	}
	solvers := []string{"auto", "newton", "lbfgs", "gd"}
	if config.L1Ratio > 0 || len(config.Lower)+len(config.Upper) > 0 {
		solvers = solvers[:1]
	}
	objectives := make([][]float64, len(solvers))
	for k, solver := range solvers {
		config.Solver, config.Vcov, config.MaxIter, config.Tol = solver, "none", 200, 1e-12
		config.Progress = func(p train.Progress) {
			if p.Stage == "fitting" {
				objectives[k] = append(objectives[k], p.Objective)
			}
		}
		if _, err := train.Fit(ctx, source, config); err != nil && !errors.Is(err, train.ErrNotConverged) {
			return nil, err
		}
	}
	return drawConvergence(solvers, objectives), nil
}

// Path draws each coefficient against the penalty's strength, and names those that grow largest.
func Path(path *train.Path) *Figure {
	const most = 300
	points := slices.SortedFunc(slices.Values(path.Points), func(a, b train.Point) int { return cmp.Compare(a.Lambda, b.Lambda) })
	curves, sizes, names := map[string]plotter.XYs{}, map[string]float64{}, []string(nil)
	for _, point := range points {
		for _, e := range point.Coefficients {
			if name := layout.Label(model.Coefficient{Class: e.Class, Name: e.Name}); e.Name != model.InterceptName {
				if sizes[name] == 0 {
					names = append(names, name)
				}
				sizes[name] = max(sizes[name], math.Abs(e.Estimate))
			}
		}
	}
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(sizes[b], sizes[a]) })
	names = names[:min(most, len(names))]
	for i, point := range points {
		for _, name := range names {
			curves[name] = append(curves[name], plotter.XY{X: math.Log10(point.Lambda)})
		}
		for _, e := range point.Coefficients {
			if curve := curves[layout.Label(model.Coefficient{Class: e.Class, Name: e.Name})]; curve != nil {
				curve[i].Y = e.Estimate
			}
		}
	}
	f := newFigure("Penalty path", "Lambda", "Coefficient")
	f.plot.X.Tick.Marker = powerTicks{}
	named := min(len(palette), len(names))
	for _, name := range names[named:] {
		line := f.line("", 0, curves[name])
		line.Color, line.Width = tint(6, 0.2), 0.7
	}
	for k, name := range names[:named] {
		f.line(name, k, curves[name])
	}
	return f
}

// CV draws the held-out deviance, with a standard error each way, against the penalty's strength.
func CV(cv *train.CV) *Figure { return drawValidation(&cv.Validation) }

func drawValidation(cv *model.Validation) *Figure {
	f := newFigure("Cross-validation", "Lambda", "Mean deviance on held-out rows")
	f.plot.X.Tick.Marker = powerTicks{}
	var means plotter.XYs
	for _, s := range cv.Scores {
		x := math.Log10(s.Lambda)
		means = append(means, plotter.XY{X: x, Y: s.MeanDeviance})
		bar := f.line("", 0, plotter.XYs{{X: x, Y: s.MeanDeviance - s.StdError}, {X: x, Y: s.MeanDeviance + s.StdError}})
		bar.Color, bar.Width = tint(0, 0.45), 0.8
	}
	f.scatter("", 0, means).Radius = 1.8
	for k, lambda := range []float64{cv.LambdaMin, cv.Lambda1SE} {
		x := math.Log10(lambda)
		f.line([]string{"minimum", "within 1 SE"}[k], 1+k, plotter.XYs{{X: x, Y: f.plot.Y.Min}, {X: x, Y: f.plot.Y.Max}})
	}
	return f
}

// drawConvergence draws how far each solver is, after each iteration, from the least objective that any reached.
func drawConvergence(solvers []string, objectives [][]float64) *Figure {
	f := newFigure("Convergence", "Iteration", "Relative excess over the minimum")
	f.plot.Y.Tick.Marker = powerTicks{}
	best := slices.Min(append(slices.Concat(objectives...), math.Inf(1)))
	for k, solver := range solvers {
		const floor = 1e-14 // Rounding.
		var points plotter.XYs
		for i, objective := range objectives[k] {
			excess := max(floor, (objective-best)/math.Abs(best))
			if points = append(points, plotter.XY{X: float64(i + 1), Y: math.Log10(excess)}); excess == floor {
				break
			}
		}
		if f.line(solver, k, points); len(points) <= 40 {
			f.scatter("", k, points).Radius = 1.8
		}
	}
	return f
}
