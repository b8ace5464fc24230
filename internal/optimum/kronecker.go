package optimum

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/glmx/glmx/internal/cost"
	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/internal/parallel"
	"github.com/glmx/glmx/internal/solve"
)

// kronecker is the [solve.Factor] that estimates the Hessian as M ⊗ G: the mean curvature between predictors, times
// the Gram matrix. That takes one Gram matrix, where the exact one takes one for each two predictors.
type kronecker struct {
	solve.Traits
	problem *Problem
	columns []int
	solve   func(x []float64)
}

// scaledFactors holds the Gram matrix G, and the factor of m·G and the penalty for each power of two m that has been needed.
type scaledFactors struct {
	columns []int
	ridge   []float64
	gram    linalg.Matrix
	byPower map[int]*linalg.Cholesky
}

// allowsKronecker needs the free coefficients to be the same columns of the last few predictors, and a minorant for the proof.
func (p *Problem) allowsKronecker(columns []int) bool {
	if p.Likelihood.Coupling == nil || p.Exact || len(columns) > cost.LargestWorkingSet || p.mostFactors(columns) < 2 {
		return false
	}
	first, _ := p.Params.Locate(p.Free[0])
	return len(p.Free) == len(columns)*(p.Params.Outputs-first)
}

// mostFactors is how many factors fit in memory beside the Gram matrix and the minorant's.
func (p *Problem) mostFactors(columns []int) int {
	return int(min(p.Room()/(8*float64(len(columns)*len(columns))), math.MaxInt32)) - 2
}

// nearest returns the factor whose power is nearest to the given one.
func (k *scaledFactors) nearest(power int) *linalg.Cholesky {
	for distance := 0; ; distance++ {
		if factor := cmp.Or(k.byPower[power+distance], k.byPower[power-distance]); factor != nil {
			return factor
		}
	}
}

// betweenClasses returns the eigenvalues and eigenvectors of the mean curvature between the last so many classes.
// If there is no memory for that matrix, it returns the null model's diagonal, and no vectors.
func (p *Problem) betweenClasses(ctx context.Context, coef []float64, classes int) (values []float64, vectors *mat.Dense, err error) {
	skipped := p.Params.Outputs - classes
	// Each worker has a block's sum, a copy and a total. They may take the windows' share too, as one is then read at a time.
	if copies := 1 + 3*parallel.Cores(); 8*float64(copies*p.Params.Outputs*p.Params.Outputs) > 2*p.Room() {
		for _, total := range p.Classes[skipped:] {
			values = append(values, total/p.Total*(1-total/p.Total))
		}
		return values, nil, nil
	}
	between, err := p.SlopeSquares(ctx, coef)
	if err != nil {
		return nil, nil, err
	}
	var eigen mat.EigenSym
	if !eigen.Factorize(mat.NewSymDense(p.Params.Outputs, between.Data).SliceSym(skipped, p.Params.Outputs), true) {
		return nil, nil, errors.New("the curvature between classes is not finite")
	}
	vectors = new(mat.Dense)
	eigen.VectorsTo(vectors)
	return eigen.Values(nil), vectors, nil
}

func (p *Problem) newKronecker(ctx context.Context, coef []float64, columns []int) (solve.Factor, error) {
	classes := len(p.Free) / len(columns)
	values, vectors, err := p.betweenClasses(ctx, coef, classes)
	if err != nil {
		return nil, err
	}
	factors, largest := make([]*linalg.Cholesky, classes), slices.Max(values)
	for k, value := range slices.Backward(values) { // The largest first, in case not all factors fit.
		if factors[k], err = p.scaledFactor(ctx, columns, max(value, 1e-6*largest, 1e-100)); err != nil {
			return nil, err
		}
	}
	solveEach := func(byClass *mat.Dense) {
		// Solving cannot fail, and a cancelled fit ends at its next pass.
		_ = parallel.For(context.WithoutCancel(ctx), classes, func(_, k int) { factors[k].Solve(byClass.RawRowView(k)) })
	}
	inverse := func(free []float64) {
		byClass := mat.NewDense(classes, len(columns), free)
		if vectors == nil {
			solveEach(byClass)
			return
		}
		var rotated mat.Dense
		rotated.Mul(vectors.T(), byClass)
		solveEach(&rotated)
		byClass.Mul(vectors, &rotated)
	}
	return &kronecker{solve.Traits{Quality: solve.Simplified, BoundRatio: 30, Cost: 1}, p, columns, p.solver(inverse)}, nil
}

// Solve implements [solve.Factor].
func (k *kronecker) Solve(x []float64) { k.solve(x) }

// Bound implements [solve.Factor].
func (k *kronecker) Bound(ctx context.Context, coef, grad []float64, budget float64) (solve.DualBound, error) {
	bound, err := k.problem.boundByMinorant(ctx, k.columns, coef, grad)
	// Only this bound shows that no row has run off so far that rounding hides it.
	k.problem.cache.unbounded = !(bound.Gap(0, budget) <= budget)
	return bound, err
}

func (p *Problem) scaledFactor(ctx context.Context, columns []int, scale float64) (*linalg.Cholesky, error) {
	ridge := p.Penalty.On(columns).Ridge // That of the first predictor is that of all.
	k := p.cache.kronecker
	if k == nil || !slices.Equal(k.columns, columns) {
		gram, err := p.plainGram(ctx, columns, p.Cost.Hessian(len(columns), len(columns), false).Rows*8)
		if err != nil {
			return nil, err
		}
		k = &scaledFactors{columns: columns, gram: gram}
		p.cache.kronecker = k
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
	}
	p.Penalty.AddTo(h, 1, columns)
	factor, err := linalg.Factor(ctx, h, flat)
	if err == nil {
		k.byPower[power] = factor
	}
	return factor, err
}
