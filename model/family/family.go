// Package family holds the losses of generalized linear models, each as one GoMLX formula in the
// response y and the linear predictor eta. Gradients, curvature and standard errors all come from
// differentiating that formula.
package family

import (
	"fmt"
	"math"
	"strings"
	"sync/atomic"

	"github.com/gomlx/gomlx/core/graph"
	"github.com/gomlx/gomlx/support/exceptions"

	"github.com/glmx/glmx/model/link"
)

// A Family is a loss, a link, and the facts about them that inference needs.
// The zero Family stands for [Logistic].
type Family struct{ spec *Spec }

// A Spec is what a [Family] is made of. It is for code that fits or scores families: to make one, use [New].
type Spec struct {
	Name string
	Link link.Link
	// Key is equal for families whose Loss builds the same graph.
	Key string

	// Loss returns each row's loss. Eta is [outputs, rows], y and the result are [1, rows], and
	// theta is a scalar. Less Saturated, it is half the unit deviance. It is not finite where eta
	// takes the mean out of its range.
	Loss func(y, eta, theta *graph.Node) *graph.Node
	// Saturated is the least Loss that a row can have. Nil means zero, or for a custom family not known.
	Saturated func(y, theta float64) float64
	// LogDensity is the log-likelihood of one row with the given weight and dispersion, when the
	// mean equals y. Nil means that the family has no likelihood.
	LogDensity func(y, weight, dispersion, theta float64) float64
	// Start turns the mean of y into a mean to start from. Nil leaves it as it is.
	Start func(mean float64) float64
	// Support is the range of y.
	Support Range

	Dispersion bool    // The dispersion is estimated, not 1.
	Custom     bool    // The curvature may not be linear in y, so only the observed information is known.
	Precision  bool    // In LogDensity a weight divides the variance; it does not repeat the row.
	Binary     bool    // The response is one of two classes, or a proportion.
	Multiclass bool    // The response is a class's index, and eta has a row for each class.
	Power      float64 // Tweedie's.
	Theta      float64 // The negative binomial's shape; zero if it is to be estimated.
	HasTheta   bool

	// Err is set when the family was given bad arguments. Fitting returns it.
	Err error
}

// Spec returns a copy of the family's parts.
func (f Family) Spec() Spec {
	if f.spec == nil {
		f = Logistic()
	}
	return *f.spec
}

// Name is the family's name, as the command line spells it.
func (f Family) Name() string { return f.Spec().Name }

// Link is the family's link.
func (f Family) Link() link.Link { return f.Spec().Link }

// Loss returns each row's loss, up to a term that does not depend on eta. Y and eta have one
// shape, except for [Multinomial], where eta is [classes, rows] and y is [1, rows].
func (f Family) Loss(y, eta *graph.Node) *graph.Node {
	s := f.Spec()
	return s.Loss(y, eta, graph.Scalar(eta.Graph(), eta.DType(), s.Theta))
}

// Canonical reports whether the curvature is the same for every y, so that the observed
// information is the expected.
func (s *Spec) Canonical() bool {
	return !s.Custom && (s.Link == link.Logit || s.Link == link.Log && strings.HasSuffix(s.Name, "poisson") ||
		s.Link == link.Identity && s.Name == "gaussian")
}

// Steepness bounds the slope in eta of the logarithm of a row's curvature, wherever that has not
// underflowed. For a link with units, eta counts in those of the response. Where the loss is not
// convex there is no such bound, and this only gives the scale.
func (s *Spec) Steepness() float64 {
	switch {
	case s.Link == link.Identity && s.Name == "gaussian":
		return 0
	case s.Link == link.Probit:
		return 39 // The slope is about eta.
	case s.Link == link.CLogLog:
		return 745 // It is about exp(eta).
	case s.Link == link.Logit || s.Canonical():
		return 1
	}
	return max(2, s.Power-1)
}

// Side is 1 if the mean leaves its range where eta is below zero, -1 if it does above, and else 0.
func (s *Spec) Side() float64 {
	switch {
	case s.Custom:
	case s.Binary && s.Link == link.Log:
		return -1
	case s.Support.Min == 0 && s.Link.HasUnits():
		return 1
	}
	return 0
}

// Runaway returns the way in which eta can grow without the loss of a row with response y ever
// rising: 1 for up, -1 for down, 0 for neither or not known. Rows that all can are separated.
func (s *Spec) Runaway(y float64) float64 {
	switch {
	case s.Custom || s.Multiclass || s.Link == link.Identity || s.Link == link.Sqrt:
		return 0
	case s.Link == link.Inverse && y == 0, s.Binary && y == 1 && s.Link != link.Log:
		return 1
	case s.Link != link.Inverse && y <= 0:
		return -1
	}
	return 0
}

// A Range is the interval in which a response must lie.
type Range struct {
	Min, Max float64
	OpenMin  bool // Min itself is outside.
}

// Common ranges.
var (
	Real        = Range{Min: math.Inf(-1), Max: math.Inf(1)}
	NonNegative = Range{Max: math.Inf(1)}
	Positive    = Range{Max: math.Inf(1), OpenMin: true}
	Unit        = Range{Max: 1}
)

// Contains reports whether y lies in the range.
func (r Range) Contains(y float64) bool { return y <= r.Max && (y > r.Min || y == r.Min && !r.OpenMin) }

// String describes the range in words.
func (r Range) String() string {
	switch {
	case !math.IsInf(r.Max, 1):
		return fmt.Sprintf("between %g and %g", r.Min, r.Max)
	case r.OpenMin:
		return fmt.Sprintf("above %g", r.Min)
	}
	return fmt.Sprintf("of %g or more", r.Min)
}

// An Option tells [New] something that the loss does not show.
type Option func(*Spec)

// WithSupport refuses responses outside r. The default is [Real].
func WithSupport(r Range) Option { return func(s *Spec) { s.Support = r } }

// WithStart sets the mean that the fit starts from, given the mean of the response.
func WithStart(start func(mean float64) float64) Option { return func(s *Spec) { s.Start = start } }

// WithDispersion says that the loss is a negative log-likelihood only up to a factor, which is
// then estimated from the fit, as the variance of a Gaussian is.
func WithDispersion() Option { return func(s *Spec) { s.Dispersion = true } }

// WithSaturated gives the least loss that a row with response y can have, so that deviances are
// measured from it. Without it, that is found by a search for each distinct response.
func WithSaturated(least func(y float64) float64) Option {
	return func(s *Spec) { s.Saturated = func(y, _ float64) float64 { return least(y) } }
}

var customFamilies atomic.Int64

// New makes a family from each row's loss: a negative log-likelihood, written with elementwise
// GoMLX operations on y and eta, which have one shape. The link says how a fitted model turns eta
// into a mean. Standard errors come from the observed information.
//
// Make a family once and reuse it, since compiled graphs are kept for each.
func New(name string, l link.Link, loss func(y, eta *graph.Node) *graph.Node, options ...Option) Family {
	s := &Spec{
		Name: name, Link: l, Key: fmt.Sprint("custom ", customFamilies.Add(1)),
		Loss: func(y, eta, _ *graph.Node) *graph.Node {
			rows := loss(y, eta)
			if rows == nil || !rows.Shape().Equal(eta.Shape()) {
				exceptions.Panicf("the loss of family %q must have eta's shape: one value for each row, not their sum", name)
			}
			return rows
		},
		Support: Real, Custom: true, Err: l.Check(),
	}
	if _, taken := byName[name]; taken || name == "" || loss == nil {
		s.Err = fmt.Errorf("family %q needs a loss, and a name that no built-in family has", name)
	}
	for _, option := range options {
		option(s)
	}
	return Family{s}
}
