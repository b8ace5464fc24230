package family

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/glmx/glmx/internal/likelihood"
	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/model/link"
)

// A glm is a likelihood in the making whose mean is one linear predictor, through a link.
type glm struct {
	likelihood.Likelihood
	startingMean func(mean float64) float64
}

type formula func(mu mean, in likelihood.Operands) *node

// newGLM declares only what holds for any loss.
func newGLM(name string, l link.Link, support Range, loss formula) *glm {
	g := &glm{startingMean: func(mean float64) float64 { return mean }}
	g.Likelihood = likelihood.Likelihood{
		Name: name, Link: l, Key: fmt.Sprint(name, " ", l), Response: likelihood.Response{Support: likelihood.Range(support)},
		Predictors: []likelihood.Predictor{{Name: "mean"}},
		Loss:       func(in likelihood.Operands) *node { return loss(mean{l, in.Eta}, in) },
		Mean:       func(eta *node) *node { return Mean(l, eta) },
		Start:      g.starts,
		Steepness:  cmp.Or(steepnessOf[l], 2),
	}
	return g
}

// steepnessOf has the links under which that is not 2. A probit's is about eta, and a cloglog's about exp(eta).
var steepnessOf = map[link.Link]float64{link.Logit: 1, link.Probit: 39, link.CLogLog: 745}

// exponential is for an exponential family. The first of links is its default.
func exponential(name string, l link.Link, links []link.Link, support Range, loss formula) *glm {
	g := newGLM(name, cmp.Or(l, links[0]), support, loss)
	if !slices.Contains(links, g.Link) {
		g.Err = fmt.Errorf("the %s family has no link %q: use one of %v", name, string(g.Link), links)
	}
	g.LinearInY, g.Recession, g.Saturated = true, g.recession, func(float64) float64 { return 0 }
	if support.Min == 0 && g.Link.HasUnits() {
		g.Side = 1
	}
	return g
}

func (g *glm) family() Family { return Family{&g.Likelihood} }

// quasi keeps a family's loss, gives up its likelihood, and estimates its dispersion.
func quasi(f Family) Family {
	l := *f.likelihood
	l.Name, l.Dispersion, l.Density, l.Jeffreys = "quasi-"+l.Name, true, nil, nil
	return Family{&l}
}

// recession lets eta run towards a response that the link reaches only at infinity.
func (g *glm) recession(dst []likelihood.Margin, y float64) []likelihood.Margin {
	margin := likelihood.Margin{Up: 0, Down: likelihood.Zero}
	switch {
	case g.Link == link.Identity || g.Link == link.Sqrt:
		margin.Fixed = true
	case g.Link == link.Inverse:
		margin.Fixed = y != 0
	case y <= 0:
		margin.Up, margin.Down = margin.Down, margin.Up
	default:
		margin.Fixed = g.Link == link.Log || y != 1
	}
	return append(dst, margin)
}

// starts give every row about the mean response.
func (g *glm) starts(t likelihood.Totals) (starts [][]float64) {
	eta, zero := g.Link.Eta(g.startingMean(t.MeanY)), []float64{0}
	if !linalg.IsFinite(eta) && g.Response.Support.Min < 0 {
		eta = g.Link.Eta(t.SizeY)
	}
	// With no intercept, a constant takes a regression to find, and zero is as good where it is in the middle of the range.
	zeroWillDo := !t.Intercept && g.Side == 0 && g.Link != link.Inverse && g.Link != link.Sqrt
	switch {
	case !linalg.IsFinite(eta) && t.Intercept && g.Recession != nil:
		return nil
	case !linalg.IsFinite(eta) || zeroWillDo && g.Link != link.Log:
		return [][]float64{zero}
	}
	for _, offset := range g.typicalOffsets(t) {
		starts = append(starts, []float64{eta - offset})
	}
	if zeroWillDo {
		starts = append(starts, zero)
	}
	return starts
}

// typicalOffsets returns the mean offset, and then the extremes, one of which keeps a bounded mean in range.
func (g *glm) typicalOffsets(t likelihood.Totals) []float64 {
	if !t.HasOffset {
		return []float64{0}
	}
	mean := t.MeanOffset
	if exposure := math.Log(t.MeanExposure); g.Link == link.Log && !math.IsInf(exposure, 0) {
		mean = exposure // Then it is the mean of the exposures that matters.
	}
	return []float64{mean, t.HighOffset, t.LowOffset}
}

// repeated is the density of a family in which a weight repeats a row.
func repeated(saturated func(y, dispersion float64) float64) *likelihood.Density {
	return &likelihood.Density{Saturated: func(row likelihood.Row, dispersion float64) float64 { return row.Weight * saturated(row.Y, dispersion) }}
}
