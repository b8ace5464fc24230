// Package likelihood is what the rest of glmx knows of a family: named predictors, one loss, and what
// the family declares about that loss. Package family fills it in, and nothing else asks which family it is.
package likelihood

import (
	"fmt"
	"math"

	"github.com/gomlx/gomlx/core/graph"

	"github.com/glmx/glmx/model/link"
)

// A Likelihood does not change once it is made. A declaration that is left out costs speed or a feature, never accuracy.
type Likelihood struct {
	Name         string
	Link         link.Link
	Power, Theta float64 // As a model saves them.
	Err          error   // Set if the family was given bad arguments.

	Response Response
	// Predictors are those that have columns, and then the scalars.
	Predictors []Predictor
	// ForClasses, if not nil, returns the likelihood of a response with these classes. Until then it has no predictors.
	ForClasses func(classes []string) *Likelihood
	// Given, if not nil, says that the scalars are nuisance parameters. It returns the likelihood with them held at their
	// estimates, which a fit then reports on.
	Given func(scalars []float64) *Likelihood

	// Loss returns each row's, as [1, rows]. Less Saturated, it is half the unit deviance. It is not finite where
	// eta takes the mean out of its range.
	Loss func(in Operands) *graph.Node
	// Constants follow the scalars among the operands, so that no new value needs a new graph.
	Constants []float64
	// Key is equal for likelihoods whose Loss builds the same graph.
	Key string
	// Mean takes eta to the expected response, or to each class's probability.
	Mean func(eta *graph.Node) *graph.Node
	// Saturated is the least loss that a row can have. If it is nil, that is found by search.
	Saturated func(y float64) float64
	Density   *Density // Nil if there is no log-likelihood.
	// Dispersion says that the loss is a negative log-likelihood only up to a factor, which is estimated.
	Dispersion bool

	// Start returns values for all the predictors to have in every row, the most promising first. With none, there is no finite fit.
	Start func(Totals) [][]float64
	// Recession, if not nil, appends the margins of a row with response y.
	Recession func(dst []Margin, y float64) []Margin
	// Jeffreys, if not nil, returns a row with half its leverage added, as Firth's method needs.
	Jeffreys func(y, weight, leverage float64) (newY, newWeight float64)

	// LinearInY says that the loss is so, but for a term with no eta. The expected information is then the curvature
	// at y = mu, and the best constant mean is the mean of y.
	LinearInY bool
	// Canonical says that the loss is convex, with the same curvature for every y.
	Canonical bool
	// Steepness bounds the slope in eta of the logarithm of a row's curvature, wherever that has not underflowed. For
	// a link with units, eta counts in those of the response. Where the loss is not convex it only gives the scale.
	Steepness float64
	// Side is 1 if the mean leaves its range where eta is below zero, -1 if it does above, and else 0.
	Side float64
	// Invariant says that adding one number to all the predictors changes nothing.
	Invariant bool
	Coupling  Coupling // May be nil.
}

// A Predictor is one of the numbers that a row's loss depends on.
type Predictor struct {
	Name   string
	Scalar bool // It is one coefficient, the same in every row.
	// RunsOff, if not nil, is the failure of a fit in which a scalar passes Limit and still gains by growing.
	RunsOff error
	Limit   func(Totals) float64
}

// Operands are the inputs of a loss.
type Operands struct {
	Y       *graph.Node   // [1, rows]
	Eta     *graph.Node   // [outputs, rows]
	Scalars []*graph.Node // Each [1, 1] or [1, rows].
}

// Outputs counts the predictors that have columns.
func (l *Likelihood) Outputs() int {
	outputs := len(l.Predictors)
	for outputs > 0 && l.Predictors[outputs-1].Scalar {
		outputs--
	}
	return outputs
}

// Of returns the likelihood of a response with the given classes, which are nil for a number.
func (l *Likelihood) Of(classes []string) *Likelihood {
	if l.ForClasses == nil {
		return l
	}
	return l.ForClasses(classes)
}

// HasExpectedInformation reports whether that is known for all the predictors together.
func (l *Likelihood) HasExpectedInformation() bool {
	return l.LinearInY && l.Outputs() == len(l.Predictors)
}

// A Response says how y is read.
type Response struct {
	Kind    Kind
	Support Range
}

// A Kind is what a response holds.
type Kind int

// The kinds.
const (
	Number Kind = iota
	Binary      // One of two classes, or a proportion of trials.
	Class       // The index of one of any number.
)

// A Range is an interval.
type Range struct {
	Min, Max float64
	OpenMin  bool // Min itself is outside.
}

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

// Totals are what is known of the rows without X. Means are weighted.
type Totals struct {
	Total        float64   // Of the weights.
	Observations float64   // Rows with weight, each counted as often as its frequency.
	MeanY, SizeY float64   // The mean of y, and of its magnitude.
	HasFractions bool      // Some y is not whole.
	Classes      []float64 // The weight of each, for a response of the kind [Class].
	Intercept    bool      // The model has one.

	HasOffset                         bool
	MeanOffset, LowOffset, HighOffset float64
	MeanExposure                      float64 // Of e to the offset.
}

// A Density completes a loss to a log-likelihood, which is the sum of Saturated less the deviance over twice the dispersion.
type Density struct {
	// Saturated is a row's log-density when its mean equals y.
	Saturated func(row Row, dispersion float64) float64
	// Dispersion estimates that for this purpose. Nil means 1.
	Dispersion func(deviance float64, totals Totals) float64
	// Round, if not nil, returns the response that the density takes in place of a fraction.
	Round func(row Row) float64
}

// A Row is one row's labels. Weight has the frequency and the trials in it.
type Row struct {
	Y, Weight, Freq float64
	Trials          float64 // Zero if there are none.
}

// A Coupling gives in closed form what would take a graph's call for each predictor, of which a softmax may have thousands.
// It says that a row of weight 1 has the curvature diag(p) - ppᵀ, for shares p that add up to 1.
type Coupling interface {
	// Shares overwrites the weighted slopes of some rows in one predictor with its shares.
	Shares(slopes, weights []float64)
	// OwnCurvatures overwrites them with its weighted curvature with itself, which keeps its digits where the share is nearly 1.
	OwnCurvatures(slopes, weights []float64)
	// DualCost is for the change δ in a row's slopes that is its curvature at the eta then, times a move. It returns
	// δᵀH⁻¹δ for the curvature H now, δᵀδ, and the largest entry of H⁻¹δ. It may overwrite both etas.
	DualCost(then, now, move []float64) (quadratic, squares, largest float64)
}
