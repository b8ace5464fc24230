// Package solve minimizes objectives. It sees numbers, and knows nothing of graphs or files.
package solve

import (
	"context"
	"errors"

	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/internal/penalty"
)

// An Objective is a smooth function, with what it takes to prove a point optimal.
type Objective interface {
	// Eval returns the objective at coef, and overwrites grad. Outside its domain it is not finite.
	Eval(ctx context.Context, grad, coef []float64) (float64, error)
	// Diagonal returns the Hessian's diagonal at coef.
	Diagonal(ctx context.Context, coef []float64) (*Diagonal, error)
	// HessianTimes multiplies v by the exact Hessian at coef, without any ridge.
	HessianTimes(ctx context.Context, coef, v []float64) ([]float64, error)
	// NewtonBound is that of the dual point that a step gives under that Hessian, in which it has the given squared length.
	NewtonBound(ctx context.Context, coef, step []float64, square float64) (DualBound, error)
	// EtaChange estimates how much a step changes the rows: a change of 1 can change a row's
	// curvature by a factor of e. It is far too high where columns are nearly dependent.
	EtaChange(step []float64) float64
	// ExactEtaChange asks the rows.
	ExactEtaChange(ctx context.Context, step []float64) (float64, error)
	// Rounding is the absolute error that the objective can carry.
	Rounding() float64
	// Room is the bytes that a solver may take.
	Room() float64
}

// A Problem is an objective for [Minimize].
type Problem interface {
	Objective
	// Factor estimates the Hessian at coef, with the penalty's.
	Factor(ctx context.Context, coef []float64) (Factor, error)
	// Quadratic is the penalty, which is part of the objective, and has no L1 part.
	Quadratic() penalty.Penalty
}

// A Factor is an estimate H of the Hessian, in a form that solves: dense, a Kronecker product or a [Diagonal].
// It steers, and only its bound can end a search.
type Factor interface {
	// Solve overwrites x with H⁻¹x.
	Solve(x []float64)
	// Bound is on the excess at any later point, penalty included. It may stop at the first that is within the budget.
	Bound(ctx context.Context, coef, grad []float64, budget float64) (DualBound, error)
	Describe() Traits
}

// Traits say how good a [Factor] is.
type Traits struct {
	Quality Quality
	// BoundRatio guesses how many times the bound will exceed the excess that H predicts. It only says when to ask.
	BoundRatio float64
	// Cost is the work of making it, in evaluations.
	Cost float64
	// Doubtful says that columns are nearly dependent, and Singular that some direction has no
	// curvature left that rounding lets one see.
	Doubtful, Singular bool
}

// Describe implements [Factor].
func (t Traits) Describe() Traits { return t }

// A Quality says how near an estimate of the Hessian is.
type Quality int

// The qualities, from the best.
const (
	AllRows     Quality = iota
	LargeSample         // Of many rows for each coefficient.
	SmallSample
	Simplified // It has a simpler form than the Hessian.
)

// A Method chooses directions. All of them stop by the same test.
type Method string

// The methods.
const (
	// Auto is L-BFGS on top of a Factor that is renewed when that pays.
	Auto Method = "auto"
	// Newton renews the Factor at every step.
	Newton Method = "newton"
	// LBFGS builds on the Diagonal alone.
	LBFGS Method = "lbfgs"
	// GradientDescent follows the gradient, scaled by the Diagonal.
	GradientDescent Method = "gd"
)

// IsFirstOrder reports whether the method steers without a [Factor].
func (m Method) IsFirstOrder() bool { return m == LBFGS || m == GradientDescent }

// Options say how to go, and when to stop.
type Options struct {
	Method  Method
	Tol     float64 // Bound on the objective's relative excess over its minimum.
	MaxIter int     // Zero chooses by the method.

	// Ceiling, if not zero, is an objective above which a start is as bad as one that is not finite.
	Ceiling float64
	// Rough ends on an estimate, with no proof. It is for a point that another search will start from.
	Rough bool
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
	Evaluated  []float64 // The point that passed the test. Coef may be a tiny step further.
	Objective  float64
	Penalty    float64 // Its share of the objective.
	First      float64 // The objective at the start of a smooth search.
	Iterations int
	DualNorm   float64 // A lasso's: the [DualBound.Norm] of its proof, by which columns that it never saw can be checked.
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

// etaRounding is the change that is lost in computing eta at coef.
func etaRounding(p Objective, coef []float64) float64 {
	return min(1e-13+1e-15*p.EtaChange(coef), 1e-7)
}

func plus(x []float64, alpha float64, step []float64) []float64 {
	sum := append([]float64(nil), x...)
	linalg.Axpy(sum, alpha, step)
	return sum
}
