// Package chart draws models and their fit, as PNG or SVG.
package chart

import (
	"fmt"
	"image/color"
	"io"
	"math"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/image/font/opentype"
	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgimg"
	"gonum.org/v1/plot/vg/vgsvg"

	"github.com/glmx/glmx/internal/layout"
	"github.com/glmx/glmx/internal/parallel"
	"github.com/glmx/glmx/internal/words"
)

// A Figure is a picture that is ready to write.
type Figure struct {
	Title string

	plot   *plot.Plot
	height vg.Length
	legend plot.Legend
	named  int      // The entries in the legend.
	texts  []string // All that came from the user.
}

const (
	width       = 16 * vg.Centimeter
	usualHeight = 11 * vg.Centimeter
	fontSize    = 10
)

// palette is Okabe and Ito's, which the colour-blind can tell apart. Shapes and dashes vary too.
var palette = []color.NRGBA{
	{0, 114, 178, 255}, {230, 159, 0, 255}, {0, 158, 115, 255}, {204, 121, 167, 255},
	{86, 180, 233, 255}, {213, 94, 0, 255}, {0, 0, 0, 255}, {200, 185, 40, 255},
}

var (
	grey   = color.Gray{Y: 110}
	shapes = []draw.GlyphDrawer{draw.CircleGlyph{}, draw.PyramidGlyph{}, draw.BoxGlyph{}, draw.CrossGlyph{}, draw.RingGlyph{}}
	dashes = [][]vg.Length{nil, {6, 3}, {2, 2}}
)

func tint(series int, opacity float64) color.NRGBA {
	c := palette[series%len(palette)]
	c.A = uint8(255 * opacity)
	return c
}

func newFigure(title, x, y string) *Figure {
	f := &Figure{plot: plot.New(), legend: plot.NewLegend(), height: usualHeight}
	f.Title = f.label(title, 70)
	f.plot.Title.Text, f.plot.X.Label.Text, f.plot.Y.Label.Text = f.Title, f.label(x, 70), f.label(y, 50)
	f.plot.Title.Padding = 8
	f.plot.X.Tick.Marker, f.plot.Y.Tick.Marker = roundTicks{}, roundTicks{}
	grid := plotter.NewGrid()
	grid.Vertical.Color, grid.Horizontal.Color = color.Gray{Y: 230}, color.Gray{Y: 230}
	f.plot.Add(grid)
	return f
}

// label makes a user's text fit about so many Latin letters, by cutting out its middle.
func (f *Figure) label(s string, most int) string {
	s = layout.Shorten(layout.Plain(s), most)
	f.texts = append(f.texts, s)
	return s
}

func (f *Figure) name(name string, marks ...plot.Thumbnailer) {
	const most = 16
	if name != "" && f.named < most {
		f.legend.Add(f.label(name, 22), marks...)
		f.named++
	}
}

func finite(points plotter.XYs) (kept plotter.XYs) {
	for _, p := range points {
		if math.Abs(p.X) < 1e300 && math.Abs(p.Y) < 1e300 {
			kept = append(kept, p)
		}
	}
	return kept
}

func (f *Figure) line(name string, series int, points plotter.XYs) *plotter.Line {
	l := &plotter.Line{XYs: finite(points), LineStyle: draw.LineStyle{Color: tint(series, 1), Width: 1.6, Dashes: dashes[series%len(dashes)]}}
	if len(l.XYs) > 0 {
		f.plot.Add(l)
		f.name(name, l)
	}
	return l
}

// guide draws a line to compare with.
func (f *Figure) guide(name string, from, to plotter.XY) {
	f.line(name, 0, plotter.XYs{from, to}).LineStyle = draw.LineStyle{Color: grey, Width: 0.8, Dashes: []vg.Length{3, 3}}
}

func (f *Figure) scatter(name string, series int, points plotter.XYs) *plotter.Scatter {
	style := draw.GlyphStyle{Color: tint(series, 0.85), Radius: 2.6, Shape: shapes[series%len(shapes)]}
	key := &plotter.Scatter{GlyphStyle: style}
	if len(points) > 300 {
		style.Color, style.Radius = tint(series, 0.45), 1.7
	}
	s := &plotter.Scatter{XYs: finite(points), GlyphStyle: style}
	if len(s.XYs) > 0 {
		f.plot.Add(s)
		f.name(name, key)
	}
	return s
}

// roundTicks marks multiples of 1, 2 or 5 times a power of ten.
type roundTicks struct{}

func (roundTicks) Ticks(low, high float64) (ticks []plot.Tick) {
	step := math.Pow(10, math.Floor(math.Log10((high-low)/7)))
	for _, factor := range []float64{2, 2.5, 2} {
		if (high-low)/step > 7 {
			step *= factor
		}
	}
	for i := range 9 {
		if value := (math.Ceil(low/step-1e-9) + float64(i)) * step; value <= high+1e-9*step {
			ticks = append(ticks, plot.Tick{Value: value, Label: strconv.FormatFloat(value+0, 'g', 10, 64)})
		}
	}
	return ticks
}

// powerTicks label an axis whose values are logarithms to base 10.
type powerTicks struct{}

func (powerTicks) Ticks(low, high float64) []plot.Tick {
	var whole []plot.Tick
	for power := math.Ceil(low); power <= high; power += math.Ceil((high - low + 0.01) / 8) {
		whole = append(whole, plot.Tick{Value: power})
	}
	if len(whole) < 2 {
		whole = roundTicks{}.Ticks(low, high)
	}
	for i, tick := range whole {
		whole[i].Label = strconv.FormatFloat(math.Pow(10, tick.Value), 'g', 3, 64)
	}
	return whole
}

var fontFamily = regexp.MustCompile(`style="font-family:[^;"]*;`)

// Write writes the figure as "png" or "svg". A PNG of names that the built-in fonts cannot draw
// needs the path of a font in the environment variable GLMX_FONT.
func (f *Figure) Write(w io.Writer, format string) error {
	face, lacking, err := f.chooseFont()
	if err != nil {
		return err
	}
	return parallel.Guard(func() error {
		switch {
		case format == "svg":
			canvas, svg := vgsvg.New(width, f.height), new(strings.Builder)
			f.draw(canvas, face)
			if _, err = canvas.WriteTo(svg); err == nil {
				// Text stays text, in whatever sans-serif font of the viewer's has its characters.
				_, err = io.WriteString(w, fontFamily.ReplaceAllString(svg.String(), `style="font-family:Liberation Sans,Arial,Helvetica,sans-serif;`))
			}
		case format != "png":
			err = fmt.Errorf("a picture is png or svg, not %q", format)
		case lacking != "":
			err = fmt.Errorf("no built-in font can draw %s; write an SVG, or set GLMX_FONT to the path of a font that can", words.Quote(lacking))
		default:
			canvas := vgimg.NewWith(vgimg.UseWH(width, f.height), vgimg.UseDPI(150))
			f.draw(canvas, face)
			_, err = vgimg.PngCanvas{Canvas: canvas}.WriteTo(w)
		}
		return err
	})
}

// draw puts the legend beside the plot, where it hides nothing.
func (f *Figure) draw(canvas vg.CanvasSizer, face *opentype.Font) {
	p, legend, name := f.plot, f.legend, font.Font{Typeface: "glmx"}
	handler := text.Plain{Fonts: font.NewCache(font.Collection{{Font: name, Face: face}})}
	for _, style := range []*text.Style{&p.Title.TextStyle, &p.X.Label.TextStyle, &p.Y.Label.TextStyle, &p.X.Tick.Label, &p.Y.Tick.Label, &legend.TextStyle} {
		style.Handler, style.Font = handler, font.From(name, fontSize)
	}
	p.Title.TextStyle.Font.Size, p.X.Tick.Label.Font.Size, p.Y.Tick.Label.Font.Size = fontSize+2, fontSize-1, fontSize-1
	whole := draw.New(canvas)
	whole.SetColor(color.White)
	whole.Fill(whole.Path())
	area := draw.Crop(whole, 8, -12, 8, -8)
	legend.Top, legend.Left, legend.Padding = true, true, 3
	if f.named > 0 {
		size := legend.Rectangle(area).Size().X
		legend.Draw(draw.Crop(area, area.Size().X-size, 0, 0, -26))
		area = draw.Crop(area, 0, -size-10, 0, 0)
	}
	p.Draw(area)
}
