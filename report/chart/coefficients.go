package chart

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"

	"github.com/glmx/glmx/internal/layout"
	"github.com/glmx/glmx/model"
)

// An interval is an estimate and its limits, which are NaN if it has none.
type interval struct {
	name             string
	value, low, high float64
}

// drawCoefficients draws the estimates with their intervals, but for the intercept. Of very many, it
// keeps those furthest from zero: in standard errors, if there are any.
func drawCoefficients(m *model.Model) (*Figure, error) {
	if m.Summary == nil {
		return nil, errors.New("the model has no summary")
	}
	var rows []interval
	nan := math.NaN()
	for _, c := range m.Summary.Coefficients {
		if c.Estimate != nil && c.Name != model.InterceptName {
			rows = append(rows, interval{layout.Label(c), *c.Estimate, *cmp.Or(c.ConfLow, &nan), *cmp.Or(c.ConfHigh, &nan)})
		}
	}
	if rows == nil {
		return nil, errors.New("the model has no coefficient but the intercept")
	}
	what := "Estimate"
	if m.Summary.Vcov != "none" {
		what += fmt.Sprintf(", with its %.4g%% interval", 100*m.Summary.Level)
	}
	f := newFigure("Coefficients for "+m.Response.Label, "", "")
	shown := f.intervals(rows, what, func(e interval) float64 {
		if e.high > e.low {
			return math.Abs(e.value) / (e.high - e.low)
		}
		return math.Abs(e.value)
	})
	f.guide("", plotter.XY{Y: -0.6}, plotter.XY{Y: float64(shown) - 0.4})
	return f, nil
}

// intervals gives each row a line of its own, and returns how many had room: those that rank highest.
func (f *Figure) intervals(rows []interval, what string, rank func(interval) float64) int {
	const most = 40
	if len(rows) > most {
		what += fmt.Sprintf(" (the top %d of %d)", most, len(rows))
		slices.SortStableFunc(rows, func(a, b interval) int { return cmp.Compare(rank(b), rank(a)) })
		rows = rows[:most]
	}
	var (
		points plotter.XYs
		ticks  plot.ConstantTicks
	)
	for i, row := range rows {
		y := float64(len(rows) - 1 - i)
		points, ticks = append(points, plotter.XY{X: row.value, Y: y}), append(ticks, plot.Tick{Value: y, Label: f.label(row.name, 34)})
		f.line("", 0, plotter.XYs{{X: row.low, Y: y}, {X: row.high, Y: y}})
	}
	f.scatter("", 0, points)
	f.plot.Y.Tick.Marker, f.plot.Y.Min, f.plot.Y.Max = ticks, -0.6, float64(len(rows))-0.4
	f.plot.X.Label.Text, f.plot.Y.Label.Text = f.label(what, 70), ""
	f.height = max(6*vg.Centimeter, 3*vg.Centimeter+vg.Length(len(rows))*13)
	return len(rows)
}
