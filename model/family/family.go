// Package family holds the losses of generalized linear models, each as one GoMLX formula in the
// response y and the linear predictor eta. Gradients, curvature and standard errors all come from
// differentiating that formula.
package family

import (
	"fmt"
	"math"
	"sync/atomic"

	"github.com/gomlx/gomlx/core/graph"
	"github.com/gomlx/gomlx/support/exceptions"

	"github.com/glmx/glmx/internal/likelihood"
	"github.com/glmx/glmx/model/link"
)

// A Family is a loss, a link, and the facts about them that inference needs.
// The zero Family stands for [Logistic].
type Family struct{ likelihood *likelihood.Likelihood }

// Likelihood is for glmx's own packages. To make a family, use [New].
func (f Family) Likelihood() *likelihood.Likelihood {
	if f.likelihood == nil {
		f = Logistic()
	}
	return f.likelihood
}

// Name is the family's name, as the command line spells it.
func (f Family) Name() string { return f.Likelihood().Name }

// Link is the family's link.
func (f Family) Link() link.Link { return f.Likelihood().Link }

// Loss returns each row's loss, up to a term that does not depend on eta. Y and eta have one
// shape, except for [Multinomial], where eta is [classes, rows] and y is [1, rows].
func (f Family) Loss(y, eta *graph.Node) *graph.Node {
	l, in := f.Likelihood(), likelihood.Operands{Y: y, Eta: eta}
	if l.Err != nil {
		panic(l.Err)
	} else if unknown := l.Predictors[l.Outputs():]; len(unknown) > 0 {
		exceptions.Panicf("the loss of the %s family needs its %s", l.Name, unknown[0].Name)
	}
	for _, constant := range l.Constants {
		in.Scalars = append(in.Scalars, graph.Scalar(eta.Graph(), eta.DType(), constant))
	}
	return l.Loss(in)
}

// A Range is the interval in which a response must lie.
type Range struct {
	Min, Max float64
	OpenMin  bool // Min itself is outside.
}

// Contains reports whether y lies in the range.
func (r Range) Contains(y float64) bool { return likelihood.Range(r).Contains(y) }

// Common ranges.
var (
	Real        = Range{Min: math.Inf(-1), Max: math.Inf(1)}
	NonNegative = Range{Max: math.Inf(1)}
	Positive    = Range{Max: math.Inf(1), OpenMin: true}
	Unit        = Range{Max: 1}
)

// An Option tells [New] something that the loss does not show.
type Option func(*glm)

// WithSupport refuses responses outside r. The default is [Real].
func WithSupport(r Range) Option { return func(g *glm) { g.Response.Support = likelihood.Range(r) } }

// WithStart sets the mean that the fit starts from, given the mean of the response.
func WithStart(start func(mean float64) float64) Option {
	return func(g *glm) { g.startingMean = start }
}

// WithDispersion says that the loss is a negative log-likelihood only up to a factor, which is
// then estimated from the fit, as the variance of a Gaussian is.
func WithDispersion() Option { return func(g *glm) { g.Dispersion = true } }

// WithSaturated gives the least loss that a row with response y can have, so that deviances are
// measured from it. Without it, that is found by a search for each distinct response.
func WithSaturated(least func(y float64) float64) Option { return func(g *glm) { g.Saturated = least } }

var customFamilies atomic.Int64

// New makes a family from each row's loss: a negative log-likelihood, written with elementwise
// GoMLX operations on y and eta, which have one shape. The link says how a fitted model turns eta
// into a mean. Standard errors come from the observed information.
//
// Make a family once and reuse it, since compiled graphs are kept for each.
func New(name string, l link.Link, loss func(y, eta *graph.Node) *graph.Node, options ...Option) Family {
	g := newGLM(name, l, Real, func(mu mean, in likelihood.Operands) *node {
		rows := loss(in.Y, mu.eta)
		if rows == nil || !rows.Shape().Equal(mu.eta.Shape()) {
			exceptions.Panicf("the loss of family %q must have eta's shape: one value for each row, not their sum", name)
		}
		return rows
	})
	g.Key, g.Err = fmt.Sprint("custom ", customFamilies.Add(1)), l.Check()
	if _, taken := byName[name]; taken || name == "" || loss == nil {
		g.Err = fmt.Errorf("family %q needs a loss, and a name that no built-in family has", name)
	}
	for _, option := range options {
		option(g)
	}
	return g.family()
}
