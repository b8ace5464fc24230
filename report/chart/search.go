package chart

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/plot/plotter"

	"github.com/glmx/glmx/internal/layout"
	"github.com/glmx/glmx/model"
	"github.com/glmx/glmx/train"
)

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

// A trace is a solver's objective after each of its iterations.
type trace struct {
	Solver     string
	Objectives []float64
}

// drawConvergence draws how far each solver is from the least objective that any reached.
func drawConvergence(traces []trace) *Figure {
	f := newFigure("Convergence", "Iteration", "Relative excess over the minimum")
	f.plot.Y.Tick.Marker = powerTicks{}
	best := math.Inf(1)
	for _, trace := range traces {
		best = slices.Min(append(slices.Clone(trace.Objectives), best))
	}
	for k, trace := range traces {
		const floor = 1e-14 // Rounding.
		var points plotter.XYs
		for i, objective := range trace.Objectives {
			excess := max(floor, (objective-best)/math.Abs(best))
			if points = append(points, plotter.XY{X: float64(i + 1), Y: math.Log10(excess)}); excess == floor {
				break
			}
		}
		if f.line(trace.Solver, k, points); len(points) <= 40 {
			f.scatter("", k, points).Radius = 1.8
		}
	}
	return f
}
