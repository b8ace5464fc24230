package optimum

import (
	"context"
	"math"

	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/internal/objective"
	"github.com/glmx/glmx/internal/solve"
)

const (
	// doubtful is the share of a diagonal entry below which a pivot has lost too many digits to trust.
	doubtful = 1e-7
	// flat is the share below which it is all rounding.
	flat = 1e-14
)

// A plan is how a Hessian will be made, and at what price.
type plan struct {
	rows int // About how many are sampled; zero for all.
	cost float64
}

// planHessian prices a Hessian of so many coefficients in so many columns. The constants are the
// nanoseconds that each kind of work takes on a core; only their ratios matter.
func (p *Problem) planHessian(coefficients, columns int, exact bool) plan {
	x, outputs := p.X, float64(p.Outputs)
	n, dense, size := float64(x.Rows), float64(min(x.Shape.Dense, columns)), float64(coefficients)
	indexed := x.Numbers()/n - float64(x.Shape.Dense)
	pass := n*(10*outputs+0.7*float64(x.Shape.Dense)*max(1, outputs/3)+5*indexed*outputs) + 40_000
	perRow := outputs * (outputs + 1) / 2 * (dense*dense/40 + 1.5*dense + indexed*(dense+indexed/2))
	if p.GramOnDevice() && p.Outputs == 1 {
		perRow = pass / n * (1 + dense/64)
	}
	// The excess falls by about coefficients/rows in each pass, so more rows soon stop paying.
	rows := max(3*size, min(1000*size, pass/perRow, n/6), 4096)
	sampled := int(rows)
	if exact || rows > n/3 || n*perRow < pass {
		rows, sampled = n, 0
	}
	return plan{sampled, (rows*perRow + size*size*size/90 + 12*n*outputs*outputs) / pass}
}

// Curvature implements [solve.Problem]: the Hessian where that pays, and else something simpler.
func (p *Problem) Curvature(ctx context.Context, coef []float64) (solve.Curvature, error) {
	columns := p.columnsOf(p.Free)
	plan := p.planHessian(len(p.Free), len(columns), p.Exact)
	switch needed := p.Exact || p.Ridge == nil && !p.rough; {
	case p.Outputs > 1 && (plan.cost > 4 || p.rough) && len(columns) <= 4000 && !p.Exact && (!needed || len(p.Free) > 5000) && p.isRectangular(columns):
		return p.kronecker(ctx, coef, columns)
	case !needed && (plan.cost > 200 && len(p.Free) > 1000 || len(p.Free) > 6000):
		return solve.Curvature{}, nil
	}
	for {
		factor, err := p.factor(ctx, coef, plan.rows)
		if err != nil {
			return solve.Curvature{}, err
		}
		if len(factor.Weak) > 0 && plan.rows > 0 && !p.rough {
			plan = p.planHessian(len(p.Free), len(columns), true)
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
	curvature, err := p.steering(ctx, coef, 0)
	if err != nil {
		return nil, err
	}
	return factor, factor.Refine(ctx, p.multiplier(ctx, curvature[0], p.Free, p.Ridge), make([]float64, len(p.Free)))
}

// multiplier returns the product with XᵀWX/Total + ridge on the given columns, taken from the rows.
func (p *Problem) multiplier(ctx context.Context, weights []float64, columns []int, ridge []float64) func([]float64) ([]float64, error) {
	return func(v []float64) ([]float64, error) {
		whole := make([]float64, p.X.Columns)
		for a, j := range columns {
			whole[j] = v[a]
		}
		product, err := p.X.GramTimes(ctx, weights, whole)
		if err != nil {
			return nil, err
		}
		picked := make([]float64, len(v))
		for a, j := range columns {
			if picked[a] = product[j] / p.Total; ridge != nil {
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
	curvature, err := p.ByRow(ctx, coef, objective.Observed, 0)
	if err != nil {
		return nil, err
	}
	return p.refinedFactor(ctx, curvature[0], p.Free, make([]float64, len(p.Free)))
}

func (p *Problem) refinedFactor(ctx context.Context, weights []float64, columns []int, negligible []float64) (*linalg.Cholesky, error) {
	gram, err := p.gram(ctx, weights, nil, columns)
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
	return h, plan.cost, err
}
