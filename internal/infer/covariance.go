package infer

import (
	"context"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/internal/optimum"
	"github.com/glmx/glmx/internal/setting"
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

// IsRobust reports whether errors of a kind hold where the likelihood does not, so that tests must use them.
func IsRobust(kind string) bool { return kind != Model && kind != None }

// CheckRoom refuses, before a fit, standard errors whose matrices would not fit in memory.
func CheckRoom(p *optimum.Problem, kind string, ways int) error {
	copies := 6.0
	switch {
	case kind == None:
		return nil
	case kind == Model:
		copies = 2.2
	case ways > 1:
		copies = 10
	}
	remedy := setting.Phrase("skip them with {Config.Vcov none}")
	if ways > 0 {
		remedy += " in place of {Config.Clusters|--cluster}"
	}
	return p.CheckMatrix(len(p.Free), copies, "computing standard errors", remedy)
}

// covarianceRoot returns that of the free coefficients, as stored.
func (f *Fit) covarianceRoot(ctx context.Context, kind string) (Root, error) {
	information, err := f.Information(ctx, f.at())
	if err != nil {
		return Root{}, err
	}
	if len(information.Weak) > 0 {
		return Root{}, setting.Errorf("the curvature at the optimum is singular, so there are no standard errors; " +
			"remove nearly dependent columns, or pass {Config.Vcov none}")
	}
	u, err := information.InverseRoot(ctx)
	switch {
	case err != nil:
		return Root{}, err
	case kind == Model:
		return scaled(Root{Matrix: u}, f.dispersion/f.Total), nil
	case kind == Cluster:
		return f.clustered(ctx, u)
	}
	meat, err := f.rowMeat(ctx, kind == HC3)
	if err != nil {
		return Root{}, err
	}
	root, err := sandwich(ctx, u, meat)
	if kind == HC1 {
		return scaled(Root{Matrix: root}, f.Observations/f.dfResidual()/f.Total), err
	}
	return scaled(Root{Matrix: root}, 1/f.Total), err
}

// scaled multiplies the covariance, in place.
func scaled(r Root, factor float64) Root {
	floats.Scale(math.Sqrt(factor), r.Data)
	return r
}

// sandwich returns a root of U·Uᵀ·M·U·Uᵀ.
func sandwich(ctx context.Context, u, meat linalg.Matrix) (root linalg.Matrix, err error) {
	whitener := u.Transposed()
	for range 2 { // Uᵀ·Mᵀ, and then Uᵀ·M·U.
		if meat, err = linalg.Product(ctx, whitener, meat); err != nil {
			return root, err
		}
	}
	factor, err := linalg.Factor(ctx, meat, 1e-11)
	if err != nil {
		return root, err
	}
	lower := factor.Lower()
	for _, j := range factor.Weak { // As with fewer clusters than coefficients.
		*lower.At(j, j) = 0
	}
	return linalg.Product(ctx, u, lower.Transposed())
}

func (f *Fit) rowMeat(ctx context.Context, jackknife bool) (meat linalg.Matrix, err error) {
	scores := tally.Weights{Kind: tally.Scores, Coef: f.at()}
	if jackknife {
		if scores.Root, err = f.LeverageRoot(ctx, f.at()); err != nil {
			return meat, err
		}
	}
	return f.Gram(ctx, tally.Gram{Weights: scores, Set: f.Free})
}

// contrast returns the weights on the stored free coefficients that give free coefficient a in the
// data's own units. Only an intercept differs.
func (f *Fit) contrast(a int) []float64 {
	weights, j := make([]float64, f.Size()), f.Free[a]
	if weights[j] = 1; f.Params.IsIntercept(j) {
		linalg.Axpy(weights[j:], -1, f.X.Shift)
	}
	return linalg.Pick(weights, f.Free)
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

// unshift turns a covariance root into that of the coefficients in the data's own units, in place.
func (f *Fit) unshift(root linalg.Matrix) {
	for a, j := range f.Free {
		if f.Params.IsIntercept(j) {
			copy(root.Row(a), alongRoot(root, f.contrast(a)))
		}
	}
}
