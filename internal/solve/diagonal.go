package solve

import "slices"

// A Diagonal estimates the Hessian by its diagonal once the columns are centred, which removes
// their one large correlation: that with the intercept.
type Diagonal struct {
	Columns   int  // The coefficients come in runs of this length, one for each output.
	Intercept bool // The first of each run is one.

	Mean     []float64 // Of each column, weighted by curvature. Zero with no intercept.
	Variance []float64 // The diagonal, with the ridge. Zero for a coefficient that must not move.
	Ridge    []float64 // A lower bound on the curvature; nil if there is none.
}

// Solve overwrites x with H⁻¹x. Coefficients that held marks, which may be nil, stay put.
func (d *Diagonal) Solve(x []float64, held []bool) {
	for first := 0; first < len(x); first += d.Columns {
		from, level, shift := first, 0.0, 0.0
		if d.Intercept {
			from, level = first+1, x[first]
		}
		for j := from; j < first+d.Columns; j++ {
			if d.Variance[j] > 0 && (held == nil || !held[j]) {
				x[j] = (x[j] - d.Mean[j]*level) / d.Variance[j]
				shift += d.Mean[j] * x[j]
			} else {
				x[j] = 0
			}
		}
		if d.Intercept && d.Variance[first] > 0 {
			x[first] = level/d.Variance[first] - shift
		}
	}
}

// under returns the diagonal of a loss with a penalty's ridge added.
func (d *Diagonal) under(penalty Penalty) *Diagonal {
	sum := *d
	sum.Variance = slices.Clone(d.Variance)
	for j, ridge := range penalty.Ridge {
		if sum.Variance[j] > 0 {
			sum.Variance[j] += ridge
		}
	}
	return &sum
}

// uncentred returns the Hessian's own diagonal.
func (d *Diagonal) uncentred() []float64 {
	diagonal := make([]float64, len(d.Variance))
	for j, variance := range d.Variance {
		diagonal[j] = variance + d.Mean[j]*d.Mean[j]*d.Variance[j-j%d.Columns]
	}
	return diagonal
}

// excessBound predicts the bound that strong convexity will give. It is infinite or NaN where there is no ridge.
func (d *Diagonal) excessBound(grad []float64) (bound float64) {
	for j, g := range grad {
		switch first := j - j%d.Columns; {
		case d.Variance[j] == 0:
		case d.Intercept && j == first:
			bound += g * g / d.Variance[j]
		case g != 0:
			centred := g - d.Mean[j]*grad[first]
			bound += centred * centred / d.Ridge[j]
		}
	}
	return bound / 2
}
