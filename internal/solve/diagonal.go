package solve

import (
	"context"
	"math"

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

// NewDiagonal takes over each coefficient's sum of wx and of wx², for the rows' curvatures w.
func NewDiagonal(runs []Run, sums, squares []float64) *Diagonal {
	d := &Diagonal{Runs: runs, Mean: make([]float64, len(sums)), Variance: squares}
	for _, run := range runs {
		for j := run.From; j < run.To; j++ {
			if squares[j] = math.Abs(squares[j]); run.Intercept && j > run.From && sums[run.From] > 0 { // A scalar's may be negative.
				d.Mean[j] = sums[j] / sums[run.From]
				squares[j] = max(squares[j]-sums[j]*d.Mean[j], 1e-12*squares[j])
			}
		}
	}
	return d
}

// Describe implements [Factor]. The ratio guesses at the correlations that a diagonal cannot see.
func (*Diagonal) Describe() Traits { return Traits{Quality: Simplified, BoundRatio: 1000, Cost: 4} }

// Bound implements [Factor]. A diagonal gives no dual point.
func (*Diagonal) Bound(context.Context, []float64, []float64, float64) (DualBound, error) {
	return NoBound, nil
}

// Solve implements [Factor].
func (d *Diagonal) Solve(x []float64) {
	for _, run := range d.Runs {
		first, from, level, shift := run.From, run.From, 0.0, 0.0
		if run.Intercept {
			from, level = first+1, x[first]
		}
		for j := from; j < run.To; j++ {
			if d.Variance[j] > 0 {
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

// on returns the inverse of a loss's diagonal with the penalty's curvature added, on a face.
func (d *Diagonal) on(face penalty.Face) func(x []float64) {
	sum := *d
	sum.Variance = make([]float64, len(d.Variance))
	for j, variance := range d.Variance {
		if variance > 0 && !face.Held[j] {
			sum.Variance[j] = variance + face.Curvature(j, j)
		}
	}
	return sum.Solve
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
