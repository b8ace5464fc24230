package optimum

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/internal/penalty"
	"github.com/glmx/glmx/internal/tally"
)

// An Aliasing is the columns of a problem that earlier ones determine, and how they do.
type Aliasing struct {
	Columns []int // Ascending.

	varying []int // The columns of the factor. The other aliased ones are zero as stored.
	factor  *linalg.Cholesky
	spread  []float64 // Of each column.
}

// Aliased looks at the columns of the free coefficients.
func (p *Problem) Aliased(ctx context.Context) (a Aliasing, err error) {
	columns := p.Params.ColumnsOf(p.Free)
	if len(columns) == 0 || len(columns) == 1 && p.Params.IsIntercept(columns[0]) {
		return a, nil
	}
	if err := p.CheckMatrix(len(columns), 1.2, "a fit with no penalty", "add one with {Config.Lambda}"); err != nil {
		return a, err
	}
	if independent, err := p.areClearlyIndependent(ctx, columns); independent || err != nil {
		return a, err
	}
	means, squares, err := p.Moments(ctx, tally.Weights{})
	if err != nil {
		return a, err
	}
	var norms []float64
	a.spread = make([]float64, p.X.Columns)
	for _, j := range columns {
		shift := p.X.Shift[j]
		size := math.Sqrt(max(0, squares[j]+2*shift*means[j]+shift*shift))
		// What the tolerance lets through must stay small beside this.
		a.spread[j] = cmp.Or(max(math.Sqrt(squares[j]), 1e6*linalg.Aliased*size), 1)
		if math.Sqrt(squares[j]) <= linalg.Aliased*size {
			a.Columns = append(a.Columns, j)
		} else {
			a.varying, norms = append(a.varying, j), append(norms, size)
		}
	}
	if a.factor, err = p.factorColumns(ctx, a.varying, norms); err != nil {
		return a, err
	}
	for _, weak := range a.factor.Weak {
		a.Columns = append(a.Columns, a.varying[weak])
	}
	slices.Sort(a.Columns)
	return a, nil
}

// Dependence returns a random mixture of the combinations of stored columns that are zero in every row,
// in which each aliased column counts about 1, and the furthest from zero that it is in any row.
func (p *Problem) Dependence(ctx context.Context, a Aliasing) (mixture []float64, worst float64, err error) {
	mixture = make([]float64, p.X.Columns)
	rng := rand.New(rand.NewPCG(1, 2))
	for _, j := range a.Columns {
		mixture[j] = (1 + rng.Float64()) / a.spread[j]
	}
	own := a.factor.Mixture(func(weak int) float64 { return mixture[a.varying[weak]] })
	// One step of refinement from the rows wins back the digits that the Gram matrix lost.
	left, err := p.multiplier(ctx, tally.Weights{}, a.varying, penalty.Penalty{})(own)
	if err != nil {
		return nil, 0, err
	}
	a.factor.SolveOnStrong(left)
	for k, j := range a.varying {
		// A speck of rounding would tell in a row that is far out in that column.
		if mixture[j] = own[k] - left[k]; math.Abs(mixture[j])*a.spread[j] < 1e-9 {
			mixture[j] = 0
		}
	}
	worst, err = p.LargestProduct(ctx, mixture)
	return mixture, worst, err
}

// Regress returns, as rows, the coefficients of some columns' fits by others, which are independent.
func (p *Problem) Regress(ctx context.Context, columns, on []int) (linalg.Matrix, error) {
	fits := linalg.New(len(columns), len(on))
	factor, err := p.factorColumns(ctx, on, nil)
	if err != nil {
		return fits, err
	}
	for k, column := range columns {
		unit := make([]float64, 1+len(on))
		unit[len(on)] = 1
		product, err := p.multiplier(ctx, tally.Weights{}, append(slices.Clip(on), column), penalty.Penalty{})(unit)
		if err != nil {
			return fits, err
		}
		copy(fits.Row(k), product)
		factor.Solve(fits.Row(k))
	}
	return fits, nil
}

// factorColumns factors their Gram matrix as accurately as QR would. Norms are as for [linalg.Cholesky.Refine].
func (p *Problem) factorColumns(ctx context.Context, columns []int, norms []float64) (*linalg.Cholesky, error) {
	gram, err := p.plainGram(ctx, columns, 0)
	if err != nil {
		return nil, err
	}
	factor, err := linalg.Factor(ctx, gram, linalg.Doubtful)
	if err != nil {
		return nil, err
	}
	return factor, factor.Refine(ctx, p.multiplier(ctx, tally.Weights{}, columns, penalty.Penalty{}), norms)
}

// areClearlyIndependent looks at some of the rows: columns that are independent there are so in all.
func (p *Problem) areClearlyIndependent(ctx context.Context, columns []int) (bool, error) {
	if sample, _, err := p.Sample(ctx, 0, 0); err != nil {
		return false, err
	} else if sample != nil {
		defer sample.Free()
		p = p.On(sample)
	}
	gram, err := p.plainGram(ctx, columns, max(8*len(columns), 2048))
	if err != nil {
		return false, err
	}
	for a, j := range columns {
		if !(*gram.At(a, a) > 1e-16*p.X.Shift[j]*p.X.Shift[j]) {
			return false, nil
		}
	}
	factor, err := linalg.Factor(ctx, gram, 10*linalg.Doubtful)
	return err == nil && len(factor.Weak) == 0, err
}

// WithoutColumns returns the problem with the given columns, which ascend, held for every predictor.
func (p *Problem) WithoutColumns(columns []int) *Problem {
	return p.Without(func(j int) bool {
		_, found := slices.BinarySearch(columns, p.Params.Column(j))
		return found
	})
}
