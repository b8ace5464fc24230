package optimum

import (
	"context"
	"math"
	"slices"

	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/internal/solve"
	"github.com/glmx/glmx/internal/tally"
)

// A minorant is a Kronecker product that the Hessian is nowhere below, so it can prove a point optimal from one
// Gram matrix. The likelihood's coupling gives each row a c for which its curvature is at least c·(diag q - qqᵀ), for
// the classes' shares q. So the Hessian is at least (diag q - qqᵀ) ⊗ Σ c·xxᵀ. The penalty joins the sum over the largest share.
type minorant struct {
	at     []float64
	free   []int
	ridge  []float64
	shares []float64
	factor *linalg.Cholesky
}

func (p *Problem) newMinorant(ctx context.Context, columns []int, coef []float64) (*minorant, error) {
	m := &minorant{at: coef, free: p.Free, ridge: p.Penalty.Ridge, shares: make([]float64, p.Params.Outputs)}
	linalg.Axpy(m.shares, 1/p.Total, p.Classes)
	gram, err := p.Gram(ctx, tally.Gram{Weights: tally.Weights{Kind: tally.Minorant, Coef: coef, Shares: m.shares}, Set: columns})
	if err != nil {
		return nil, err
	}
	p.Penalty.AddTo(gram, 1/slices.Max(m.shares), columns)
	m.factor, err = linalg.Factor(ctx, gram, noisy)
	return m, err
}

// drift bounds the logarithm of the factor by which any probability has fallen since the minorant was made.
func (m *minorant) drift(p *Problem, coef []float64) float64 {
	if m == nil || !slices.Equal(m.free, p.Free) || !slices.Equal(m.ridge, p.Penalty.Ridge) {
		return math.Inf(1)
	}
	return 2 * p.etaChangeBound(linalg.Difference(coef, m.at))
}

func (p *Problem) boundByMinorant(ctx context.Context, columns []int, coef, grad []float64) (bound solve.DualBound, err error) {
	if p.constraint != nil {
		return solve.NoBound, nil
	}
	if p.cache.minorant.drift(p, coef) > 0.3 {
		if p.cache.minorant, err = p.newMinorant(ctx, columns, coef); err != nil {
			return solve.NoBound, err
		}
	}
	m := p.cache.minorant
	if len(m.factor.Weak) > 0 {
		return solve.NoBound, nil
	}
	pulls, step := linalg.New(p.Params.Outputs, len(columns)), make([]float64, len(coef))
	for a, j := range columns {
		sum := 0.0
		for k := range p.Params.Outputs {
			*pulls.At(k, a) = grad[p.Params.Index(k, j)]
			sum += grad[p.Params.Index(k, j)]
		}
		// The loss's gradient sums to zero over the classes. What is left is a reference class's, or the ridge's.
		if p.Free[0] >= p.Redundant() {
			*pulls.At(0, a) = -sum
			continue
		}
		for k := range p.Params.Outputs {
			*pulls.At(k, a) -= sum / float64(p.Params.Outputs)
		}
		if !p.Penalty.IsNone() && p.Penalty.Ridge[j] > 0 {
			bound.Quadratic += sum * sum / (float64(p.Params.Outputs) * p.Penalty.Ridge[j])
		}
	}
	excess := math.Exp(m.drift(p, coef))
	for k, share := range m.shares {
		move := slices.Clone(pulls.Row(k))
		m.factor.Solve(move)
		bound.Quadratic += excess * linalg.Dot(move, pulls.Row(k)) / share
		for a, j := range columns {
			step[p.Params.Index(k, j)] = move[a] / share
		}
	}
	if bound.CurvatureChange = excess * p.etaChangeBound(step); bound.CurvatureChange > 0.2 {
		bound.CurvatureChange, err = p.ExactEtaChange(ctx, step)
		bound.CurvatureChange *= excess
	}
	return bound, err
}
