package solve

import (
	"context"
	"slices"

	"github.com/glmx/glmx/internal/penalty"
)

// A Diagonal estimates the Hessian by its diagonal once the columns are centred, which removes
// their one large correlation: that with the intercept.
type Diagonal struct {
	Runs []Run // Each predictor's coefficients.

	Mean     []float64 // Of each column, weighted by curvature. Zero with no intercept.
	Variance []float64 // The diagonal, with the penalty's. Zero for a coefficient that must not move.
	Ridge    []float64 // A lower bound on the curvature; nil if there is none.
}

// A Run is the coefficients from From up to To, of which the first may be an intercept.
type Run struct {
	From, To  int
	Intercept bool
}

// Describe implements [Factor]. The ratio guesses at the correlations that a diagonal cannot see.
func (*Diagonal) Describe() Traits { return Traits{Quality: Simplified, BoundRatio: 1000, Cost: 4} }

// Bound implements [Factor]. A diagonal gives no dual point.
func (*Diagonal) Bound(context.Context, []float64, []float64, float64) (DualBound, error) {
	return NoBound, nil
}

// Solve implements [Factor].
func (d *Diagonal) Solve(x []float64) { d.solveHolding(x, nil) }

// solveHolding leaves the coefficients that held marks, which may be nil, where they are.
func (d *Diagonal) solveHolding(x []float64, held []bool) {
	for _, run := range d.Runs {
		first, from, level, shift := run.From, run.From, 0.0, 0.0
		if run.Intercept {
			from, level = first+1, x[first]
		}
		for j := from; j < run.To; j++ {
			if d.Variance[j] > 0 && (held == nil || !held[j]) {
				x[j] = (x[j] - d.Mean[j]*level) / d.Variance[j]
				shift += d.Mean[j] * x[j]
			} else {
				x[j] = 0
			}
		}
		if run.Intercept && d.Variance[first] > 0 {
			x[first] = level/d.Variance[first] - shift
		}
	}
}

// under returns the diagonal of a loss with a penalty's ridge added.
func (d *Diagonal) under(pen penalty.Penalty) *Diagonal {
	sum := *d
	sum.Variance = slices.Clone(d.Variance)
	for j, ridge := range pen.Ridge {
		if sum.Variance[j] > 0 {
			sum.Variance[j] += ridge
		}
	}
	return &sum
}

// uncentred returns the Hessian's own diagonal.
func (d *Diagonal) uncentred() []float64 {
	diagonal := make([]float64, len(d.Variance))
	for _, run := range d.Runs {
		for j := run.From; j < run.To; j++ {
			diagonal[j] = d.Variance[j] + d.Mean[j]*d.Mean[j]*d.Variance[run.From]
		}
	}
	return diagonal
}

// excessBound predicts the bound that strong convexity will give. It is infinite or NaN where there is no ridge.
func (d *Diagonal) excessBound(grad []float64) (bound float64) {
	for _, run := range d.Runs {
		for j := run.From; j < run.To; j++ {
			switch g := grad[j]; {
			case d.Variance[j] == 0:
			case run.Intercept && j == run.From:
				bound += g * g / d.Variance[j]
			case g != 0:
				centred := g - d.Mean[j]*grad[run.From]
				bound += centred * centred / d.Ridge[j]
			}
		}
	}
	return bound / 2
}
