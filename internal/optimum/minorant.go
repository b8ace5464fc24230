package optimum

import (
	"context"
	"math"
	"slices"

	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/internal/solve"
	"github.com/glmx/glmx/internal/tally"
)

// A minorant is a Kronecker product that a multinomial Hessian is nowhere below, so it can prove a point
// optimal from one Gram matrix.
//
// A row's curvature along a move u is the variance of u under its probabilities. If those are all at
// least c times some fixed shares q, that is at least c times the variance under q. So the Hessian is at
// least (diag q - qqᵀ) ⊗ Σ c·xxᵀ. The ridge joins the sum over the largest share.
type minorant struct {
	at     []float64
	free   []int
	ridge  []float64
	shares []float64
	factor *linalg.Cholesky
}

func (p *Problem) newMinorant(ctx context.Context, columns []int, coef []float64) (*minorant, error) {
	m := &minorant{at: coef, free: p.Free, ridge: p.Ridge, shares: make([]float64, p.Outputs)}
	linalg.Axpy(m.shares, 1/p.Total, p.ClassTotals)
	gram, err := p.Gram(ctx, tally.Gram{Weights: tally.Weights{Kind: tally.Minorant, Coef: coef, Shares: m.shares}, Set: columns})
	if err != nil {
		return nil, err
	}
	for a, largest := 0, slices.Max(m.shares); p.Ridge != nil && a < len(columns); a++ {
		*gram.At(a, a) += p.Ridge[columns[a]] / largest
	}
	m.factor, err = linalg.Factor(ctx, gram, noisy)
	return m, err
}

// drift bounds the logarithm of the factor by which any probability has fallen since the minorant was made.
func (m *minorant) drift(p *Problem, coef []float64) float64 {
	if m == nil || !slices.Equal(m.free, p.Free) || !slices.Equal(m.ridge, p.Ridge) {
		return math.Inf(1)
	}
	return 2 * p.X.ReachBound(linalg.Difference(coef, m.at))
}

func (p *Problem) priceByMinorant(ctx context.Context, columns []int, coef, grad []float64) (price solve.Price, err error) {
	if p.kept != nil {
		return solve.NoPrice, nil
	}
	if p.shared.minorant.drift(p, coef) > 0.3 {
		if p.shared.minorant, err = p.newMinorant(ctx, columns, coef); err != nil {
			return solve.NoPrice, err
		}
	}
	m := p.shared.minorant
	if len(m.factor.Weak) > 0 {
		return solve.NoPrice, nil
	}
	pulls, step := linalg.New(p.Outputs, len(columns)), make([]float64, len(coef))
	for a, j := range columns {
		sum := 0.0
		for k := range p.Outputs {
			*pulls.At(k, a) = grad[k*p.X.Columns+j]
			sum += grad[k*p.X.Columns+j]
		}
		// The loss's gradient sums to zero over the classes. What is left is a reference class's, or the ridge's.
		if p.Free[0] >= p.X.Columns {
			*pulls.At(0, a) = -sum
			continue
		}
		for k := range p.Outputs {
			*pulls.At(k, a) -= sum / float64(p.Outputs)
		}
		if p.Ridge != nil && p.Ridge[j] > 0 {
			price.Quadratic += sum * sum / (float64(p.Outputs) * p.Ridge[j])
		}
	}
	excess := math.Exp(m.drift(p, coef))
	for k, share := range m.shares {
		move := slices.Clone(pulls.Row(k))
		m.factor.Solve(move)
		price.Quadratic += excess * linalg.Dot(move, pulls.Row(k)) / share
		for a, j := range columns {
			step[k*p.X.Columns+j] = move[a] / share
		}
	}
	if price.Strain = excess * p.X.ReachBound(step); price.Strain > 0.2 {
		price.Strain, err = p.Set.ExactReach(ctx, step)
		price.Strain *= excess
	}
	return price, err
}
