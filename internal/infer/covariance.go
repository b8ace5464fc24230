package infer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/internal/memory"
	"github.com/glmx/glmx/internal/optimum"
	"github.com/glmx/glmx/internal/tally"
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

// CheckRoom refuses, before a fit, standard errors whose matrices would not fit in memory.
func CheckRoom(ctx context.Context, p *optimum.Problem, kind string, clusters int) error {
	copies := 6.0
	switch kind {
	case None:
		return nil
	case Model:
		copies = 2.2
	}
	return cmp.Or(optimum.CheckMatrix(ctx, len(p.Free), copies, "computing standard errors", "skip them with --vcov none"),
		memory.Check(ctx, 8*float64(p.Size())*float64(clusters), fmt.Sprintf("the scores of %d clusters", clusters), "use larger clusters, or --vcov hc1"))
}

// CovarianceRoot returns R, with a row for each free coefficient as stored, such that R·Rᵀ is their
// covariance. A root keeps the digits that the covariance of nearly dependent columns would lose.
func (f *Fit) CovarianceRoot(ctx context.Context, kind string) (linalg.Matrix, error) {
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
	var meat linalg.Matrix
	scale = 1 / f.Total
	switch kind {
	case Cluster:
		groups := float64(f.Data.Clusters)
		meat, err = f.clusterMeat(ctx)
		scale *= groups / (groups - 1) / f.Total
	case HC1:
		scale *= f.Observations / f.DFResidual()
		fallthrough
	default:
		meat, err = f.rowMeat(ctx, kind == HC3)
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

func (f *Fit) rowMeat(ctx context.Context, jackknife bool) (meat linalg.Matrix, err error) {
	scores := tally.Weights{Kind: tally.Scores, Coef: f.At}
	if jackknife {
		if scores.Root, err = f.LeverageRoot(ctx, f.At); err != nil {
			return meat, err
		}
	}
	return f.Gram(ctx, tally.Gram{Weights: scores, Set: f.Free})
}

// clusterMeat returns the sum of the squares of each cluster's score.
func (f *Fit) clusterMeat(ctx context.Context) (meat linalg.Matrix, err error) {
	clusters := f.Data.Clusters
	if clusters < 2 {
		return meat, errors.New("clustered errors need at least two clusters; check --cluster")
	}
	scores, err := f.ClusterScores(ctx, f.At, clusters)
	if err != nil {
		return meat, err
	}
	for a, j := range f.Free {
		copy(scores.Row(a), scores.Row(j))
	}
	scores.Rows = len(f.Free)
	return linalg.Product(ctx, scores, scores)
}

// contrast returns the weights on the stored free coefficients that give free coefficient a in the
// data's own units. Only an intercept differs.
func (f *Fit) contrast(a int) []float64 {
	weights, j := make([]float64, f.Size()), f.Free[a]
	if weights[j] = 1; f.X.Intercept && j%f.X.Columns == 0 {
		linalg.Axpy(weights[j:], -1, f.X.Shift)
	}
	return f.Pick(weights)
}

// alongRoot returns Rᵀ·weights, whose squared norm is the variance of that sum of coefficients.
func alongRoot(root linalg.Matrix, weights []float64) []float64 {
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
			copy(root.Row(a), alongRoot(root, f.contrast(a)))
		}
	}
}
