// Package solve minimizes objectives. It sees numbers, and knows nothing of graphs or files.
package solve

import (
	"context"
	"errors"

	"github.com/glmx/glmx/internal/linalg"
)

// A Problem is a smooth objective.
type Problem interface {
	// Eval returns the objective at coef, and overwrites grad. Outside its domain it is not finite.
	Eval(ctx context.Context, grad, coef []float64) (float64, error)
	// Curvature estimates the Hessian at coef.
	Curvature(ctx context.Context, coef []float64) (Curvature, error)
	// Diagonal returns the Hessian's diagonal at coef.
	Diagonal(ctx context.Context, coef []float64) (*Diagonal, error)
	// Reach measures a step by how much it changes the rows: one that reaches 1 can change a row's
	// curvature by a factor of e.
	Reach(step []float64) float64
	// Rounding is the absolute error that the objective can carry.
	Rounding() float64
}

// A Curvature is an estimate H of the Hessian.
type Curvature struct {
	// Solve overwrites x with H⁻¹x. If it is nil, the problem's Diagonal is all that there is.
	Solve func(x []float64)
	// Slack is how many times the true excess may exceed the one that H predicts: 1 if H is exact.
	Slack float64
	// Cost is the price of making it, in evaluations.
	Cost float64
	// Singular says that some direction has no curvature left that rounding lets one see.
	Singular bool
}

// A Method chooses directions. All of them stop by the same test.
type Method string

// The methods.
const (
	// Auto is L-BFGS on top of a Curvature that is renewed when that pays.
	Auto Method = "auto"
	// Newton renews the Curvature at every step.
	Newton Method = "newton"
	// LBFGS builds on the Diagonal alone.
	LBFGS Method = "lbfgs"
	// GradientDescent follows the gradient, scaled by the Diagonal.
	GradientDescent Method = "gd"
)

// Options say how to go, and when to stop.
type Options struct {
	Method  Method
	Tol     float64 // Bound on the objective's relative excess over its minimum.
	MaxIter int     // Zero chooses by the method.

	// Settle also requires that a further step barely moves any row. Without a penalty, a
	// coefficient that rests on a few rows hardly shows in the objective.
	Settle bool
	// Polish goes on until the coefficients are exact to about 1e-8, or rounding stops progress.
	Polish bool
	// Diverging is asked about a direction in which steps keep going while the objective has all
	// but stopped falling. Its error ends the search. Last is set if the search is failing anyway.
	Diverging func(direction []float64, last bool) error
	// Trace is told the objective after each iteration.
	Trace func(iteration int, objective float64)
}

// A Result is where a search ended.
type Result struct {
	Coef       []float64
	Evaluated  []float64 // The point that passed the test. Coef is one tiny step further.
	Objective  float64
	Iterations int
}

// The ways in which a search fails. The Result then holds its last point.
var (
	ErrStart      = errors.New("the objective is not finite at the start")
	ErrIterations = errors.New("out of iterations")
	ErrStalled    = errors.New("no step lowers the objective")
)

// Failed reports whether err is one of those.
func Failed(err error) bool { return errors.Is(err, ErrStart) || Stuck(err) }

// Stuck reports whether a search started and then failed.
func Stuck(err error) bool { return errors.Is(err, ErrIterations) || errors.Is(err, ErrStalled) }

func difference(a, b []float64) []float64 {
	d := make([]float64, len(a))
	for i := range d {
		d[i] = a[i] - b[i]
	}
	return d
}

func plus(x []float64, alpha float64, step []float64) []float64 {
	sum := append([]float64(nil), x...)
	linalg.Axpy(sum, alpha, step)
	return sum
}
