package chart

import (
	"cmp"
	"fmt"
	"image"
	"image/color"
	"slices"

	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg/draw"

	"github.com/glmx/glmx/internal/setting"
	"github.com/glmx/glmx/internal/words"
	"github.com/glmx/glmx/model"
	"github.com/glmx/glmx/score"
)

// mostPoints is about how many rows a picture shows.
const mostPoints = 3000

// scatterRows draws a series for each class, with its name unless names is nil. It picks rows evenly
// within each class, so that a rare class stays visible.
func (f *Figure) scatterRows(s *score.Scored, names []string, point func(row int) plotter.XY) {
	groups := make([][]int, max(1, len(s.Model.Classes)))
	for i, w := range s.Weight {
		if group := 0; w > 0 {
			if s.Model.Classes != nil {
				group = int(s.Y[i])
			}
			groups[group] = append(groups[group], i)
		}
	}
	for group, rows := range groups {
		shown := len(rows)
		if most := max(200/len(groups), mostPoints*len(rows)/len(s.Y)); most > 0 {
			shown = min(shown, most)
		}
		points, name := make(plotter.XYs, shown), ""
		for k := range points {
			points[k] = point(rows[k*len(rows)/shown])
		}
		if names != nil {
			name = names[group]
		}
		f.scatter(name, group, points)
	}
}

// drawBoundary shades the probability over two numeric inputs, and draws where the class changes, under
// the labelled rows. Other inputs are held at their medians, or commonest levels.
func drawBoundary(s *score.Scored, across, up int) (*Figure, error) {
	m := s.Model
	x, err := typicalRow(s)
	if err != nil {
		return nil, err
	} else if m.Classes == nil || across == up || m.Inputs[across].Categorical() || m.Inputs[up].Categorical() {
		return nil, setting.Errorf("a boundary needs a model of classes, and two numeric columns; try {Options.Kind effect}")
	}
	f := newFigure("Decision boundary for "+m.Response.Label, m.Inputs[across].Name, m.Inputs[up].Name)
	left, right := extent(s, across, 0.06)
	bottom, top := extent(s, up, 0.06)
	const columns, rows = 720, 540
	shade, classes, p := image.NewRGBA(image.Rect(0, 0, columns, rows)), make([]int, columns*rows), []float64(nil)
	for at := range classes {
		column, row := at%columns, at/columns
		x[across], x[up] = left+(right-left)*(float64(column)+0.5)/columns, top-(top-bottom)*(float64(row)+0.5)/rows
		p = m.Probabilities(p[:0], x)
		classes[at] = slices.Index(p, slices.Max(p))
		if classes[at] < 0 { // Outside the domain of a term.
			shade.Set(column, row, color.White)
			continue
		}
		even := 1 / float64(len(p))
		shade.Set(column, row, onWhite(palette[classes[at]%len(palette)], 0.4*min(1, (p[classes[at]]-even)/(1-even))))
		for _, neighbour := range []int{at - min(column, 1), at - columns*min(row, 1)} {
			if classes[neighbour] != classes[at] && classes[neighbour] >= 0 {
				shade.Set(column, row, color.Black)
				shade.Set(neighbour%columns, neighbour/columns, color.Black)
			}
		}
	}
	if m.Dependence != nil && slices.Max(classes) < 0 {
		return nil, fmt.Errorf("%s: %w", words.List([]string{m.Inputs[across].Name, m.Inputs[up].Name}, 2), errCannotMove)
	}
	f.plot.Add(plotter.NewImage(shade, left, bottom, right, top))
	f.scatterRows(s, m.Classes, func(i int) plotter.XY { return plotter.XY{X: s.Inputs[across][i], Y: s.Inputs[up][i]} })
	f.name("boundary", &plotter.Line{LineStyle: draw.LineStyle{Color: color.Black, Width: 1}})
	return f, nil
}

func onWhite(c color.NRGBA, opacity float64) color.RGBA {
	mix := func(v uint8) uint8 { return uint8(255 - opacity*float64(255-v)) }
	return color.RGBA{mix(c.R), mix(c.G), mix(c.B), 255}
}

func meanName(m *model.Model) string {
	switch {
	case m.Classes == nil:
		return "Mean of " + m.Response.Label
	case hasOneMean(m):
		return fmt.Sprintf("Probability that %s is %s", m.Response.Label, m.Classes[1])
	}
	return "Probability"
}

// hasOneMean reports whether a row's response and its prediction are single numbers, which can share an axis.
func hasOneMean(m *model.Model) bool { return len(m.MeanClasses()) == 1 }

// along draws the mean along one input, with others held as in drawBoundary. Without the labelled rows, it is
// at the scale of the effect.
func along(s *score.Scored, input int, withRows bool) (*Figure, error) {
	x, err := typicalRow(s)
	if err != nil {
		return nil, err
	}
	m, in := s.Model, s.Model.Inputs[input]
	what := meanName(m)
	title := m.Response.Label + " by " + in.Name
	if len(m.Inputs) > 1 {
		title += ", with the rest at typical values"
	}
	f := newFigure(title, in.Name, what)
	if in.Categorical() {
		f.levels(s, x, input, what)
		return f, nil
	}
	if withRows && hasOneMean(m) {
		f.scatterRows(s, m.Classes, func(i int) plotter.XY { return plotter.XY{X: s.Inputs[input][i], Y: s.Y[i]} })
	} else if withRows { // Each class has a line of its own, above the probabilities.
		f.scatterRows(s, nil, func(i int) plotter.XY {
			return plotter.XY{X: s.Inputs[input][i], Y: 1.04 + 0.1*s.Y[i]/float64(len(m.Classes))}
		})
	}
	const steps = 300
	low, high := extent(s, input, 0)
	names := m.MeanClasses()
	curves := make([]plotter.XYs, len(names))
	var lower, upper plotter.XYs
	for i := range steps + 1 {
		x[input] = low + (high-low)*float64(i)/steps
		for k, e := range expect(s, x) {
			curves[k] = append(curves[k], plotter.XY{X: x[input], Y: e.value})
			lower, upper = append(lower, plotter.XY{X: x[input], Y: e.low}), append(upper, plotter.XY{X: x[input], Y: e.high})
		}
	}
	if m.Dependence != nil && len(finite(curves[0])) < 3 {
		return nil, fmt.Errorf("%s: %w", words.Quote(in.Name), errCannotMove)
	}
	slices.Reverse(upper)
	if band := finite(append(lower, upper...)); len(band) > 2 {
		polygon := &plotter.Polygon{XYs: []plotter.XYs{band}, Color: color.NRGBA{A: 35}, LineStyle: draw.LineStyle{Color: color.Transparent}}
		f.plot.Add(polygon)
		defer f.name("95% interval", polygon)
	}
	for k, curve := range curves {
		if line := f.line(cmp.Or(names[k], "model"), k, curve); len(curves) == 1 {
			line.Color = color.Black
		}
	}
	return f, nil
}

// expect returns the mean, or each class's probability, with an interval if the model can give one.
func expect(s *score.Scored, x []float64) (expected []interval) {
	low, high := score.Interval(s.Model, x, 0.95)
	names := s.Model.MeanClasses()
	for k, mean := range s.Model.Means(nil, x) {
		expected = append(expected, interval{names[k], mean, low, high})
	}
	return expected
}

func (f *Figure) levels(s *score.Scored, x []float64, input int, what string) {
	var rows []interval
	for level, name := range s.Model.Inputs[input].Levels {
		x[input] = float64(level)
		for _, e := range expect(s, x) {
			if e.name != "" {
				e.name = ": " + e.name
			}
			e.name = name + e.name
			rows = append(rows, e)
		}
	}
	f.intervals(rows, what, func(e interval) float64 { return e.value })
}
