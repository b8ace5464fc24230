package infer

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/internal/memory"
	"github.com/glmx/glmx/internal/objective"
	"github.com/glmx/glmx/internal/optimum"
)

// The kinds of standard error.
const (
	Model   = "model"
	HC0     = "hc0"
	HC1     = "hc1"
	HC3     = "hc3"
	Cluster = "cluster"
	None    = "none"
)

// CovarianceRoot returns R, with a row for each free coefficient as stored, such that R·Rᵀ is their
// covariance. A root keeps the digits that the covariance of nearly dependent columns would lose.
func (f *Fit) CovarianceRoot(ctx context.Context, kind string) (linalg.Matrix, error) {
	copies := 2.2
	if kind != Model {
		copies = 6
	}
	if err := optimum.CheckMatrix(len(f.Free), copies, "computing standard errors", "skip them with --vcov none"); err != nil {
		return linalg.Matrix{}, err
	}
	information, err := f.Information(ctx, f.At)
	if err != nil {
		return linalg.Matrix{}, err
	}
	if len(information.Weak) > 0 {
		return linalg.Matrix{}, errors.New("the curvature at the optimum is singular, so there are no standard errors; " +
			"remove nearly dependent columns, or pass --vcov none")
	}
	root, err := information.InverseRoot(ctx)
	scale := f.Dispersion / f.Total
	if err == nil && kind != Model {
		root, scale, err = f.sandwich(ctx, root, kind)
	}
	scale = math.Sqrt(scale)
	for i := range root.Data {
		root.Data[i] *= scale
	}
	return root, err
}

// sandwich returns a root of U·Uᵀ·M·U·Uᵀ, where M is the mean square of the scores, and the factor
// that makes that a covariance.
func (f *Fit) sandwich(ctx context.Context, u linalg.Matrix, kind string) (root linalg.Matrix, scale float64, err error) {
	slopes, err := f.ByRow(ctx, f.At, objective.Slope, 0)
	if err != nil {
		return root, 0, err
	}
	var meat linalg.Matrix
	scale = 1 / f.Total
	switch kind {
	case Cluster:
		var groups float64
		meat, groups, err = f.clusterMeat(ctx, slopes)
		scale *= groups / (groups - 1) / f.Total
	case HC1:
		scale *= f.Observations / f.DFResidual()
		fallthrough
	default:
		meat, err = f.rowMeat(ctx, slopes, kind == HC3)
	}
	whitener := u.Transposed()
	for range 2 { // Uᵀ·Mᵀ, and then Uᵀ·M·U.
		if err == nil {
			meat, err = linalg.Product(ctx, whitener, meat)
		}
	}
	if err != nil {
		return root, 0, err
	}
	factor, err := linalg.Factor(ctx, meat, 1e-11)
	if err != nil {
		return root, 0, err
	}
	lower := factor.Lower()
	for _, j := range factor.Weak { // As with fewer clusters than coefficients.
		*lower.At(j, j) = 0
	}
	root, err = linalg.Product(ctx, u, lower.Transposed())
	return root, scale, err
}

func (f *Fit) rowMeat(ctx context.Context, slopes [][]float64, jackknife bool) (meat linalg.Matrix, err error) {
	leverage := make([]float64, len(f.Y))
	if jackknife {
		if leverage, err = f.Leverage(ctx, f.At); err != nil {
			return meat, err
		}
	}
	divisor := leverage
	for i, w := range f.Weight {
		if w == 0 {
			divisor[i] = 1
			continue
		}
		times := f.Data.Frequency(i)
		rest := 1 - leverage[i]/times
		if rest < 1e-10 {
			return meat, errors.New("a row has leverage 1, as the only row of a level has, so HC3 is not defined; use --vcov hc1")
		}
		divisor[i] = times * rest * rest
	}
	return f.BlockGram(ctx, func(l int) ([][]float64, error) {
		products := make([][]float64, len(slopes))
		for k := l; k < len(slopes); k++ {
			products[k] = slices.Clone(slopes[k])
			for i, s := range slopes[l] {
				products[k][i] *= s / divisor[i]
			}
		}
		return products, nil
	})
}

// clusterMeat returns the sum of the squares of each cluster's score, and the number of clusters.
func (f *Fit) clusterMeat(ctx context.Context, slopes [][]float64) (meat linalg.Matrix, groups float64, err error) {
	group, present := make([]int32, len(f.Y)), make([]bool, len(f.Data.Cluster.Levels))
	for i, code := range f.Data.Cluster.Codes {
		if f.Weight[i] > 0 {
			if group[i] = code; !present[code] {
				present[code], groups = true, groups+1
			}
		}
	}
	if groups < 2 {
		return meat, 0, errors.New("clustered errors need at least two clusters; check --cluster")
	}
	what := fmt.Sprintf("the scores of %d clusters", len(present))
	if err := memory.Check(8*float64(f.Size())*float64(len(present)), what, "use larger clusters, or --vcov hc1"); err != nil {
		return meat, 0, err
	}
	scores := linalg.New(f.Size(), len(present))
	for k := range slopes {
		if err := f.X.AddByGroup(ctx, scores.View(k*f.X.Columns, 0, f.X.Columns, scores.Cols), slopes[k], group); err != nil {
			return meat, 0, err
		}
	}
	for a, j := range f.Free {
		copy(scores.Row(a), scores.Row(j))
	}
	scores.Rows = len(f.Free)
	meat, err = linalg.Product(ctx, scores, scores)
	return meat, groups, err
}

// Contrast returns the weights on the stored free coefficients that give free coefficient a in the
// data's own units. Only an intercept differs.
func (f *Fit) Contrast(a int) []float64 {
	weights, j := make([]float64, f.Size()), f.Free[a]
	if weights[j] = 1; f.X.Intercept && j%f.X.Columns == 0 {
		linalg.Axpy(weights[j:], -1, f.X.Shift)
	}
	return f.Pick(weights)
}

// Along returns Rᵀ·weights, whose squared norm is the variance of that sum of coefficients.
func Along(root linalg.Matrix, weights []float64) []float64 {
	sum := make([]float64, root.Cols)
	for a, w := range weights {
		if w != 0 {
			linalg.Axpy(sum, w, root.Row(a))
		}
	}
	return sum
}

// Unshift turns a covariance root into that of the coefficients in the data's own units, in place.
func (f *Fit) Unshift(root linalg.Matrix) {
	for a, j := range f.Free {
		if f.X.Intercept && j%f.X.Columns == 0 {
			copy(root.Row(a), Along(root, f.Contrast(a)))
		}
	}
}
