package optimum

import (
	"context"
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/internal/parallel"
	"github.com/glmx/glmx/internal/solve"
)

// kroneckerFactors holds the Gram matrix G, and the factor of m·G + ridge for each power of two m
// that has been needed.
type kroneckerFactors struct {
	columns []int
	ridge   []float64
	gram    linalg.Matrix
	byPower map[int]*linalg.Cholesky
}

// isRectangular reports whether the free coefficients are the same columns of the last few outputs.
func (p *Problem) isRectangular(columns []int) bool {
	return len(p.Free) == len(columns)*(p.Outputs-p.Free[0]/p.X.Columns)
}

// kronecker estimates a multinomial Hessian as M ⊗ G: the mean curvature between classes, times
// the Gram matrix. That takes one Gram matrix, where the exact one takes one for each two classes.
func (p *Problem) kronecker(ctx context.Context, coef []float64, columns []int) (solve.Curvature, error) {
	between, err := p.SlopeSquares(ctx, coef)
	if err != nil {
		return solve.Curvature{}, err
	}
	classes := len(p.Free) / len(columns)
	skipped := p.Outputs - classes
	var eigen mat.EigenSym
	if !eigen.Factorize(mat.NewSymDense(p.Outputs, between.Data).SliceSym(skipped, p.Outputs), true) {
		return solve.Curvature{}, errors.New("the curvature between classes is not finite")
	}
	var vectors mat.Dense
	eigen.VectorsTo(&vectors)
	values := eigen.Values(nil)
	factors := make([]*linalg.Cholesky, classes)
	for k, value := range values {
		if factors[k], err = p.scaledFactor(ctx, columns, max(value, 1e-6*values[classes-1], 1e-100)); err != nil {
			return solve.Curvature{}, err
		}
	}
	const slack = 30
	return solve.Curvature{
		Quality: solve.Simplified, Slack: slack, Cost: 1,
		Solve: p.solver(func(free []float64) {
			byClass := mat.NewDense(classes, len(columns), free)
			var rotated mat.Dense
			rotated.Mul(vectors.T(), byClass)
			// Solving cannot fail, and a cancelled fit ends at its next pass.
			_ = parallel.For(context.WithoutCancel(ctx), classes, func(_, k int) { factors[k].Solve(rotated.RawRowView(k)) })
			byClass.Mul(&vectors, &rotated)
		}),
		Price: func(ctx context.Context, coef, grad []float64, budget float64) (solve.Price, error) {
			price, err := p.priceByMinorant(ctx, columns, coef, grad)
			// Only this bound shows that no row has run off so far that rounding hides it.
			p.shared.unbounded = !(price.Gap(0, budget) <= budget)
			return price, err
		},
	}, nil
}

func (p *Problem) scaledFactor(ctx context.Context, columns []int, scale float64) (*linalg.Cholesky, error) {
	ridge := make([]float64, len(columns))
	for a, j := range columns {
		if p.Ridge != nil {
			ridge[a] = p.Ridge[j]
		}
	}
	k := p.shared.kronecker
	if k == nil || !slices.Equal(k.columns, columns) {
		gram, err := p.plainGram(ctx, columns, p.planHessian(len(columns), len(columns), false).rows*8)
		if err != nil {
			return nil, err
		}
		k = &kroneckerFactors{columns: columns, gram: gram}
		p.shared.kronecker = k
	}
	if k.byPower == nil || !slices.Equal(k.ridge, ridge) {
		k.ridge, k.byPower = ridge, map[int]*linalg.Cholesky{}
	}
	power := int(math.Round(math.Log2(scale)))
	if factor := k.byPower[power]; factor != nil {
		return factor, nil
	}
	h := linalg.New(len(columns), len(columns))
	for a := range columns {
		linalg.Axpy(h.Row(a), math.Ldexp(1, power), k.gram.Row(a))
		*h.At(a, a) += ridge[a]
	}
	factor, err := linalg.Factor(ctx, h, flat)
	if err == nil {
		k.byPower[power] = factor
	}
	return factor, err
}
