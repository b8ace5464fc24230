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
	"github.com/glmx/glmx/internal/tally"
)

// kronecker is the [solve.Factor] that estimates the Hessian as M ⊗ G: the mean curvature between predictors, times
// the Gram matrix. That takes one Gram matrix, where the exact one takes one for each two predictors.
type kronecker struct {
	solve.Traits
	problem *Problem
	columns []int
	solve   func(x []float64)
}

// scaledFactors holds the Gram matrix G, and the factor of m·G and the penalty for each m on a grid that has been needed.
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

func (p *Problem) newKronecker(ctx context.Context, coef []float64, columns []int) (solve.Factor, error) {
	invert := p.rotated
	if p.Params.Outputs > cost.MostCoupled {
		invert = p.byClass
	}
	inverse, err := invert(ctx, coef, columns)
	if err != nil {
		return nil, err
	}
	return &kronecker{solve.Traits{Quality: solve.Simplified, BoundRatio: 30, Cost: 1}, p, columns, p.solver(inverse)}, nil
}

// eachScaled returns a function that solves each row of a matrix by its own multiple of the Gram matrix, and the penalty.
func (p *Problem) eachScaled(ctx context.Context, columns []int, scales []float64) (_ func(*mat.Dense), err error) {
	factors, largest := make([]*linalg.Cholesky, len(scales)), slices.Max(scales)
	for k, scale := range slices.Backward(scales) { // Eigenvalues ascend, and not all factors may fit.
		if factors[k], err = p.scaledFactor(ctx, columns, max(scale, 1e-6*largest, 1e-100)); err != nil {
			return nil, err
		}
	}
	return func(x *mat.Dense) {
		// Solving cannot fail, and a cancelled fit ends at its next pass.
		_ = parallel.For(context.WithoutCancel(ctx), len(scales), func(_, k int) { factors[k].Solve(x.RawRowView(k)) })
	}, nil
}

// rotated inverts the product along the eigenvectors of the mean curvature between the free classes.
func (p *Problem) rotated(ctx context.Context, coef []float64, columns []int) (func(free []float64), error) {
	between, err := p.SlopeSquares(ctx, coef)
	if err != nil {
		return nil, err
	}
	var (
		eigen   mat.EigenSym
		vectors mat.Dense
	)
	classes, all := len(p.Free)/len(columns), p.Params.Outputs
	if !eigen.Factorize(mat.NewSymDense(all, between.Data).SliceSym(all-classes, all), true) {
		return nil, errors.New("the curvature between classes is not finite")
	}
	eigen.VectorsTo(&vectors)
	solveEach, err := p.eachScaled(ctx, columns, eigen.Values(nil))
	return func(free []float64) {
		var rotated mat.Dense
		byClass := mat.NewDense(classes, len(columns), free)
		rotated.Mul(vectors.T(), byClass)
		solveEach(&rotated)
		byClass.Mul(&vectors, &rotated)
	}, err
}

// byClass takes the curvature between classes to be only that which makes a move of them all alike change nothing. Each class has its
// own curvature, and its columns are centred where that lies: a class is likely only in some of the rows.
func (p *Problem) byClass(ctx context.Context, coef []float64, columns []int) (func(free []float64), error) {
	sums, _, err := p.Moments(ctx, tally.Weights{Kind: tally.Fisher, Coef: coef})
	if err != nil {
		return nil, err
	}
	all, width := p.Params.Outputs, len(columns)
	scales, shifts := make([]float64, all), linalg.New(all, width)
	for k, total := range p.Classes {
		scales[k] = total / p.Total
	}
	isCentred := p.Params.IsIntercept(columns[0])
	for k := 0; isCentred && k < all; k++ {
		scales[k] = max(sums[p.Params.First(k)], 1e-3*scales[k])
	}
	solveEach, err := p.eachScaled(ctx, columns, scales)
	if err != nil {
		return nil, err
	}
	for k, overall := 0, p.cache.kronecker.gram.Row(0); isCentred && k < all; k++ {
		own := linalg.Pick(p.Params.Of(sums, k), columns)
		for a := 1; a < width && own[0] > 0; a++ {
			*shifts.At(k, a) = own[a]/own[0] - overall[a]/overall[0]
		}
	}
	ridge, held := p.Penalty.OrZeros(p.Size()).On(columns).Ridge, all*width-len(p.Free)
	return func(free []float64) {
		x := mat.NewDense(all, width, append(make([]float64, held, all*width), free...))
		common := takeCommon(x, held > 0, true)
		for k := range all {
			linalg.Axpy(x.RawRowView(k), -x.At(k, 0), shifts.Row(k))
		}
		solveEach(x)
		for k := range all {
			x.RawRowView(k)[0] -= linalg.Dot(shifts.Row(k), x.RawRowView(k))
		}
		takeCommon(x, held > 0, false)
		copy(free, x.RawMatrix().Data[held:])
		for at := range free {
			if a := at % width; ridge[a] > 0 && held == 0 { // Only the penalty sees a move of all the classes.
				free[at] += common[a] / ridge[a]
			}
		}
	}, nil
}

// takeCommon removes from a row for each class the part that moves them all alike. If the first is a reference, then in a gradient it
// takes up that part, and in a step it is that part. Otherwise the part is the mean, which it returns.
func takeCommon(x *mat.Dense, hasReference, isGradient bool) []float64 {
	classes, width := x.Dims()
	common := make([]float64, width)
	for k := range classes {
		linalg.Axpy(common, 1/float64(classes), x.RawRowView(k))
	}
	if hasReference && isGradient {
		linalg.Axpy(x.RawRowView(0), -float64(classes), common)
		return nil
	} else if hasReference {
		copy(common, x.RawRowView(0))
	}
	for k := range classes {
		linalg.Axpy(x.RawRowView(k), -1, common)
	}
	return common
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
	steps := float64(max(1, min(8, 800/len(columns), p.mostFactors(columns)/32))) // For each doubling. Small factors are cheap.
	power := int(math.Round(steps * math.Log2(scale)))
	if k.byPower[power] != nil || len(k.byPower) >= p.mostFactors(columns) {
		return k.nearest(power), nil
	}
	h := linalg.New(len(columns), len(columns))
	for a := range columns {
		linalg.Axpy(h.Row(a), math.Exp2(float64(power)/steps), k.gram.Row(a))
	}
	p.Penalty.AddTo(h, 1, columns)
	factor, err := linalg.Factor(ctx, h, flat)
	if err == nil {
		k.byPower[power] = factor
	}
	return factor, err
}
