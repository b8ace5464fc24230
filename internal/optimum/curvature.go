package optimum

import (
	"context"
	"math"

	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/internal/solve"
	"github.com/glmx/glmx/internal/tally"
)

const (
	// noisy is the share of a diagonal entry below which a pivot cannot even bound an excess, and flat that below which it is all rounding.
	noisy = 1e-12
	flat  = 1e-14
)

// Curvature implements [solve.Problem]: the Hessian where that pays, and else something simpler.
func (p *Problem) Curvature(ctx context.Context, coef []float64) (solve.Curvature, error) {
	columns := p.columnsOf(p.Free)
	plan := p.planHessian(len(p.Free), len(columns), p.Exact)
	needed, tooLarge := p.Exact || p.Ridge == nil && !p.rough, len(p.Free) > p.LargestMatrix()
	kroneckerPays := (plan.cost > 4 || p.rough) && (!needed || len(p.Free) > 5000)
	kroneckerFits := len(columns) <= 4000 && p.mostFactors(columns) >= 2
	switch {
	case p.Outputs > 1 && !p.Exact && (kroneckerPays || tooLarge) && kroneckerFits && p.isRectangular(columns):
		return p.kronecker(ctx, coef, columns)
	case !needed && (plan.cost > 200 && len(p.Free) > 1000 || len(p.Free) > 6000 || tooLarge):
		p.ExpectProducts()
		return solve.Curvature{}, nil
	}
	h, err := p.factor(ctx, p.hessianQuestion(tally.Steering, coef, p.Free, plan.rows))
	if err == nil && h.doubtful && plan.rows > 0 && !p.rough {
		plan = p.planHessian(len(p.Free), len(columns), true)
		plan.cost = max(plan.cost, 1) // It takes a trip of its own.
		h, err = p.factor(ctx, p.hessianQuestion(tally.Steering, coef, p.Free, 0))
	}
	if err != nil {
		return solve.Curvature{}, err
	}
	c := solve.Curvature{
		Solve: p.solver(h.factor.Solve), Slack: p.slack(len(p.Free), plan.rows), Cost: plan.cost,
		Doubtful: h.doubtful, Singular: len(h.factor.Weak) > 0,
		Price: func(ctx context.Context, coef, grad []float64, budget float64) (solve.Price, error) {
			if p.Family.Canonical() {
				return p.priceBy(ctx, h, coef, grad, budget)
			}
			return p.priceByObserved(ctx, plan, coef, grad, budget)
		},
	}
	if plan.rows > 14*len(p.Free) {
		c.Quality = solve.LargeSample
	} else if plan.rows > 0 {
		c.Quality = solve.SmallSample
	}
	return c, nil
}

// slack guesses how loose a proof from a Hessian of so many rows will be. Those rows alone bear the
// whole change in the dual point.
func (p *Problem) slack(coefficients, rows int) float64 {
	if rows == 0 {
		return 1.1
	}
	return 1.1 * float64(p.X.Rows) / float64(rows-min(coefficients, rows/2))
}

// factor factors the Hessian of the free coefficients that a question gives.
func (p *Problem) factor(ctx context.Context, q tally.Gram) (h denseHessian, err error) {
	matrix, err := p.hessian(ctx, q)
	if err != nil {
		return h, err
	}
	if p.Ridge != nil {
		for a, j := range p.Free {
			*matrix.At(a, a) += p.Ridge[j]
		}
	}
	if h.factor, err = linalg.Factor(ctx, matrix, linalg.Doubtful); err != nil {
		return h, err
	}
	if h.Gram, h.doubtful = q, len(h.factor.Weak) > 0; !h.doubtful || q.Share > 0 {
		return h, nil
	}
	const mostRefined = 32 // Each takes a trip through the rows.
	if p.shared.sawWeak = true; p.rough {
		return h, h.factor.Refactor(ctx, flat)
	} else if len(h.factor.Weak) > mostRefined {
		if err := h.factor.Refactor(ctx, noisy); err != nil {
			return h, err
		} else if len(h.factor.Weak) > max(mostRefined, 2*p.Outputs) {
			return h, nil
		}
	}
	return h, h.factor.Refine(ctx, p.multiplier(ctx, q.Weights, p.Free, p.Ridge), nil)
}

// multiplier returns the product with XᵀWX/Total + ridge on the given columns, taken from the rows.
func (p *Problem) multiplier(ctx context.Context, weights tally.Weights, columns []int, ridge []float64) func([]float64) ([]float64, error) {
	return func(v []float64) ([]float64, error) {
		whole := make([]float64, p.Size())
		for a, j := range columns {
			whole[j] = v[a]
		}
		product, err := p.gramTimes(ctx, weights, whole)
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

func (p *Problem) gramTimes(ctx context.Context, weights tally.Weights, v []float64) ([]float64, error) {
	if p.Outputs == 1 || weights.Kind == tally.Prior {
		return p.GramTimes(ctx, weights, v[:p.X.Columns])
	}
	return p.Set.HessianTimes(ctx, weights.Coef, v)
}

// Information factors the exact Hessian of the objective, on the free coefficients. For a custom
// family that is the observed one, with its signs.
func (p *Problem) Information(ctx context.Context, coef []float64) (*linalg.Cholesky, error) {
	h, err := p.factor(ctx, p.informationQuestion(coef))
	return h.factor, err
}

func (p *Problem) informationQuestion(coef []float64) tally.Gram {
	if p.Family.Custom {
		return p.hessianQuestion(tally.Observed, coef, p.Free, 0)
	}
	return p.hessianQuestion(tally.Steering, coef, p.Free, 0)
}

// ExpectInformation says that [Problem.Information] will soon be called.
func (p *Problem) ExpectInformation(coef []float64) { p.Expect(p.informationQuestion(coef)) }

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

func (p *Problem) refinedFactor(ctx context.Context, weights tally.Weights, columns []int, norms []float64) (*linalg.Cholesky, error) {
	gram, err := p.Gram(ctx, tally.Gram{Weights: weights, Set: columns})
	if err != nil {
		return nil, err
	}
	factor, err := linalg.Factor(ctx, gram, linalg.Doubtful)
	if err != nil {
		return nil, err
	}
	return factor, factor.Refine(ctx, p.multiplier(ctx, weights, columns, nil), norms)
}

// Hessian implements [solve.Loss]. It has to serve proofs, so it is the observed one.
func (p *Problem) Hessian(ctx context.Context, coef []float64, set []int) (h solve.Hessian, err error) {
	plan := p.planHessian(2*len(set), len(p.columnsOf(set)), p.Exact) // With more rows, since it serves many strengths.
	if whole := p.planHessian(2*len(set), len(p.columnsOf(set)), true); whole.cost <= p.Patience {
		plan = whole
	}
	q := p.hessianQuestion(tally.ObservedSize, coef, set, plan.rows)
	if q.Lasting = p.Patience > 0; p.Family.Canonical() {
		q.Kind = tally.Steering // The same, and a GPU can make it.
	}
	if h.Slack, h.Cost = p.slack(len(set), plan.rows), plan.cost; p.Resident == nil {
		h.Cost = max(h.Cost, 1) // It takes a trip of its own.
	}
	h.Price = (&pricer{Problem: p, hessian: q}).within
	h.Matrix, err = p.hessian(ctx, q)
	return h, err
}
