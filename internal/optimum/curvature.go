package optimum

import (
	"context"
	"math"

	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/internal/solve"
	"github.com/glmx/glmx/internal/tally"
)

const (
	// doubtful is the share of a diagonal entry below which a pivot has lost too many digits to trust.
	doubtful = 1e-7
	// flat is the share below which it is all rounding.
	flat = 1e-14
)

// Curvature implements [solve.Problem]: the Hessian where that pays, and else something simpler.
func (p *Problem) Curvature(ctx context.Context, coef []float64) (solve.Curvature, error) {
	columns := p.columnsOf(p.Free)
	plan := p.planHessian(len(p.Free), len(columns), p.Exact)
	switch needed := p.Exact || p.Ridge == nil && !p.rough; {
	case p.Outputs > 1 && (plan.cost > 4 || p.rough) && len(columns) <= min(4000, LargestMatrix(ctx)) && !p.Exact && (!needed || len(p.Free) > 5000) && p.isRectangular(columns):
		return p.kronecker(ctx, coef, columns)
	case !needed && (plan.cost > 200 && len(p.Free) > 1000 || len(p.Free) > min(6000, LargestMatrix(ctx))):
		return solve.Curvature{}, nil
	}
	for {
		factor, err := p.factor(ctx, coef, plan.rows)
		if err != nil {
			return solve.Curvature{}, err
		}
		if len(factor.Weak) > 0 && plan.rows > 0 && !p.rough {
			plan = p.planHessian(len(p.Free), len(columns), true)
			plan.cost = max(plan.cost, 1) // It takes a trip of its own.
			continue
		}
		c := solve.Curvature{Solve: func(x []float64) { p.onFree(x, factor.Solve) }, Slack: 1, Cost: plan.cost, Singular: len(factor.Weak) > 0}
		if plan.rows > 0 { // By the edge of the Marchenko-Pastur law, with room to spare.
			c.Slack = 1.25 * math.Pow(1+math.Sqrt(float64(len(p.Free))/float64(plan.rows)), 2)
		}
		return c, nil
	}
}

// factor factors the Hessian of the free coefficients, from about so many rows, or from all.
func (p *Problem) factor(ctx context.Context, coef []float64, rows int) (*linalg.Cholesky, error) {
	h, err := p.hessian(ctx, coef, p.Free, rows)
	if err != nil {
		return nil, err
	}
	if p.Ridge != nil {
		for a, j := range p.Free {
			*h.At(a, a) += p.Ridge[j]
		}
	}
	factor, err := linalg.Factor(ctx, h, doubtful)
	if err != nil || len(factor.Weak) == 0 || rows > 0 {
		return factor, err
	}
	if p.shared.sawWeak = true; p.Outputs > 1 || p.rough || len(factor.Weak) > 32 {
		return factor, factor.Refactor(ctx, flat)
	}
	curvature := tally.Weights{Kind: tally.Steering, Coef: coef}
	return factor, factor.Refine(ctx, p.multiplier(ctx, curvature, p.Free, p.Ridge), make([]float64, len(p.Free)))
}

// multiplier returns the product with XᵀWX/Total + ridge on the given columns, taken from the rows.
func (p *Problem) multiplier(ctx context.Context, weights tally.Weights, columns []int, ridge []float64) func([]float64) ([]float64, error) {
	return func(v []float64) ([]float64, error) {
		whole := make([]float64, p.X.Columns)
		for a, j := range columns {
			whole[j] = v[a]
		}
		product, err := p.GramTimes(ctx, weights, whole)
		if err != nil {
			return nil, err
		}
		picked := make([]float64, len(v))
		for a, j := range columns {
			if picked[a] = product[j]; ridge != nil {
				picked[a] += ridge[j] * v[a]
			}
		}
		return picked, nil
	}
}

// Information factors the exact Hessian of the objective, on the free coefficients. For a custom
// family that is the observed one, with its signs.
func (p *Problem) Information(ctx context.Context, coef []float64) (*linalg.Cholesky, error) {
	if !p.Family.Custom {
		return p.factor(ctx, coef, 0)
	}
	return p.refinedFactor(ctx, tally.Weights{Kind: tally.Observed, Coef: coef}, p.Free, make([]float64, len(p.Free)))
}

// ExpectInformation says that [Problem.Information] will soon be called.
func (p *Problem) ExpectInformation(coef []float64) {
	if !p.Family.Custom {
		p.Expect(p.hessianQuestion(coef, p.Free, 0))
	}
}

// LeverageRoot returns what [tally.Part.Leverage] needs.
func (p *Problem) LeverageRoot(ctx context.Context, coef []float64) (linalg.Matrix, error) {
	factor, err := p.Information(ctx, coef)
	if err != nil {
		return linalg.Matrix{}, err
	}
	root, err := factor.InverseRoot(ctx)
	byColumn := linalg.New(p.X.Columns, len(p.Free))
	for a := 0; err == nil && a < len(p.Free); a++ {
		linalg.Axpy(byColumn.Row(p.Free[a]), 1/math.Sqrt(p.Total), root.Row(a))
	}
	return byColumn, err
}

func (p *Problem) refinedFactor(ctx context.Context, weights tally.Weights, columns []int, negligible []float64) (*linalg.Cholesky, error) {
	gram, err := p.Gram(ctx, tally.Gram{Weights: weights, Set: columns})
	if err != nil {
		return nil, err
	}
	factor, err := linalg.Factor(ctx, gram, doubtful)
	if err != nil {
		return nil, err
	}
	return factor, factor.Refine(ctx, p.multiplier(ctx, weights, columns, nil), negligible)
}

// Hessian implements [solve.Loss].
func (p *Problem) Hessian(ctx context.Context, coef []float64, set []int) (linalg.Matrix, float64, error) {
	plan := p.planHessian(2*len(set), len(p.columnsOf(set)), p.Exact) // With more rows, since it serves many strengths.
	h, err := p.hessian(ctx, coef, set, plan.rows)
	if p.Resident == nil {
		plan.cost = max(plan.cost, 1) // It takes a trip of its own.
	}
	return h, plan.cost, err
}
