package infer

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/model"
)

// A Root has a row for each of some estimates, such that the products of the rows are their covariance.
// A root keeps the digits that the covariance of nearly dependent columns would lose.
type Root struct {
	linalg.Matrix
	Subtracted int // So many of the last columns take from the covariance.
}

// RootOf returns that of a model's coefficients.
func RootOf(m *model.Model) Root {
	r := Root{linalg.New(len(m.Summary.Coefficients), len(m.CovarianceRoot)), m.Subtracted}
	for k, row := range m.CovarianceRoot {
		for a, v := range row {
			*r.At(a, k) = v
		}
	}
	return r
}

// StdError is that of the estimate with the given row. It is NaN for a variance below zero.
func (r Root) StdError(row []float64) float64 {
	added, subtracted := row[:r.Cols-r.Subtracted], row[r.Cols-r.Subtracted:]
	return math.Sqrt(linalg.Dot(added, added) - linalg.Dot(subtracted, subtracted))
}

// A SingularError says that the estimates before the given one leave it no variance.
type SingularError struct{ Estimate int }

func (*SingularError) Error() string {
	return "the covariance of what is tested is singular or not positive, as it is with too few clusters"
}

// ChiSquared is the Wald statistic of the hypothesis that all the estimates are zero.
func (r Root) ChiSquared(ctx context.Context, estimates []float64) (float64, error) {
	covariance, added := linalg.New(r.Rows, r.Rows), r.View(0, 0, r.Rows, r.Cols-r.Subtracted)
	linalg.AddProduct(covariance, 1, added, added)
	if r.Subtracted > 0 {
		subtracted := r.View(0, added.Cols, r.Rows, r.Subtracted)
		linalg.AddProduct(covariance, -1, subtracted, subtracted)
	}
	factor, err := linalg.Factor(ctx, covariance, 1e-12)
	if err != nil {
		return 0, err
	} else if len(factor.Weak) > 0 {
		return 0, &SingularError{factor.Weak[0]}
	}
	whitened := slices.Clone(estimates)
	factor.Forward(whitened)
	return linalg.Dot(whitened, whitened), nil
}

// Pick returns the root of some of the estimates, and their values.
func (r Root) Pick(estimates []float64, picked []int) (Root, []float64) {
	own := Root{linalg.New(len(picked), r.Cols), r.Subtracted}
	for k, a := range picked {
		copy(own.Row(k), r.Row(a))
	}
	return own, linalg.Pick(estimates, picked)
}

// TestWithin is the Wald test of the hypothesis that the estimates are a combination of the rows of
// span, which are independent. It overwrites the root, the estimates and the span.
func (df Reference) TestWithin(ctx context.Context, r Root, estimates []float64, span [][]float64) (model.Test, error) {
	left, sizes := make([]int, r.Rows), make([]float64, r.Rows)
	for a := range left {
		left[a], sizes[a] = a, math.Sqrt(linalg.Dot(r.Row(a), r.Row(a)))
	}
	// Gaussian elimination leaves the contrasts that no row of the span moves.
	for k, along := range span {
		if len(left) == 0 {
			break
		}
		pivot := slices.MaxFunc(left, func(a, b int) int { return cmp.Compare(math.Abs(along[a])/sizes[a], math.Abs(along[b])/sizes[b]) })
		left = slices.DeleteFunc(left, func(a int) bool { return a == pivot })
		for _, a := range left {
			if along[a] == 0 {
				continue
			}
			share := along[a] / along[pivot]
			linalg.Axpy(r.Row(a), -share, r.Row(pivot))
			estimates[a] -= share * estimates[pivot]
			for _, later := range span[k+1:] {
				later[a] -= share * later[pivot]
			}
		}
	}
	own, contrasts := r.Pick(estimates, left)
	chiSquared, err := own.ChiSquared(ctx, contrasts)
	if err != nil {
		return model.Test{}, fmt.Errorf("there is no Wald test: %w", err)
	}
	test := df.Test(chiSquared, float64(len(left)))
	test.Wald = true
	return test, nil
}
