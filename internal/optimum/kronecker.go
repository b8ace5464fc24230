package optimum

import (
	"cmp"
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

// mostFactors is how many factors fit in memory beside the Gram matrix and the minorant's.
func (p *Problem) mostFactors(columns []int) int {
	return int(min(p.X.Memory.Room()/(8*float64(len(columns)*len(columns))), math.MaxInt32)) - 2
}

// nearest returns the factor whose power is nearest to the given one.
func (k *kroneckerFactors) nearest(power int) *linalg.Cholesky {
	for distance := 0; ; distance++ {
		if factor := cmp.Or(k.byPower[power+distance], k.byPower[power-distance]); factor != nil {
			return factor
		}
	}
}

// betweenClasses returns the eigenvalues and eigenvectors of the mean curvature between the last so many classes.
// If there is no memory for that matrix, it returns the null model's diagonal, and no vectors.
func (p *Problem) betweenClasses(ctx context.Context, coef []float64, classes int) (values []float64, vectors *mat.Dense, err error) {
	skipped := p.Outputs - classes
	// Each worker has a block's sum, a copy and a total. They may take the windows' share too, as one is then read at a time.
	if copies := 1 + 3*parallel.Cores(); 8*float64(copies*p.Outputs*p.Outputs) > 2*p.X.Memory.Room() {
		for _, total := range p.ClassTotals[skipped:] {
			values = append(values, total/p.Total*(1-total/p.Total))
		}
		return values, nil, nil
	}
	between, err := p.SlopeSquares(ctx, coef)
	if err != nil {
		return nil, nil, err
	}
	var eigen mat.EigenSym
	if !eigen.Factorize(mat.NewSymDense(p.Outputs, between.Data).SliceSym(skipped, p.Outputs), true) {
		return nil, nil, errors.New("the curvature between classes is not finite")
	}
	vectors = new(mat.Dense)
	eigen.VectorsTo(vectors)
	return eigen.Values(nil), vectors, nil
}

// kronecker estimates a multinomial Hessian as M ⊗ G: the mean curvature between classes, times
// the Gram matrix. That takes one Gram matrix, where the exact one takes one for each two classes.
func (p *Problem) kronecker(ctx context.Context, coef []float64, columns []int) (solve.Curvature, error) {
	classes := len(p.Free) / len(columns)
	values, vectors, err := p.betweenClasses(ctx, coef, classes)
	if err != nil {
		return solve.Curvature{}, err
	}
	factors, largest := make([]*linalg.Cholesky, classes), slices.Max(values)
	for k, value := range slices.Backward(values) { // The largest first, in case not all factors fit.
		if factors[k], err = p.scaledFactor(ctx, columns, max(value, 1e-6*largest, 1e-100)); err != nil {
			return solve.Curvature{}, err
		}
	}
	solveEach := func(byClass *mat.Dense) {
		// Solving cannot fail, and a cancelled fit ends at its next pass.
		_ = parallel.For(context.WithoutCancel(ctx), classes, func(_, k int) { factors[k].Solve(byClass.RawRowView(k)) })
	}
	const slack = 30
	return solve.Curvature{
		Quality: solve.Simplified, Slack: slack, Cost: 1,
		Solve: p.solver(func(free []float64) {
			byClass := mat.NewDense(classes, len(columns), free)
			if vectors == nil {
				solveEach(byClass)
				return
			}
			var rotated mat.Dense
			rotated.Mul(vectors.T(), byClass)
			solveEach(&rotated)
			byClass.Mul(vectors, &rotated)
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
	if k.byPower[power] != nil || len(k.byPower) >= p.mostFactors(columns) {
		return k.nearest(power), nil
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
