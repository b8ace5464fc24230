package optimum

import (
	"context"
	"slices"

	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/internal/tally"
)

// checkFadedRows looks for a separation that has run so far that rounding hides its gradient. Its
// rows then have no curvature left, and the part of coef that the other rows do not pin down is its direction.
func (p *Problem) checkFadedRows(ctx context.Context, coef []float64) error {
	const faded = 1e-9
	if p.Family.Custom {
		return nil
	}
	live, err := p.liveGram(ctx, coef, faded)
	if err != nil {
		return err
	}
	factor, err := linalg.Factor(ctx, live, 1e-11)
	if err != nil || len(factor.Weak) == 0 {
		return err
	}
	loose := make([]float64, len(p.Free))
	for _, a := range factor.Weak {
		linalg.Axpy(loose, coef[p.Free[a]], factor.Remainder(a))
	}
	candidates := [][]float64{loose}
	for _, a := range factor.Weak[:min(len(factor.Weak), 4)] {
		up, down := factor.Remainder(a), make([]float64, len(loose))
		linalg.Axpy(down, -1, up)
		candidates = append(candidates, up, down)
	}
	for _, candidate := range candidates {
		direction := slices.Clone(coef)
		p.onFree(direction, func(free []float64) { copy(free, candidate) })
		if err := p.checkSeparation(ctx, direction, false); err != nil {
			return err
		}
	}
	return nil
}

// liveGram is like the Hessian, with a curvature of 1 wherever that has not faded, and 0 where it has.
func (p *Problem) liveGram(ctx context.Context, coef []float64, faded float64) (linalg.Matrix, error) {
	if err := p.CheckMatrix(len(p.Free), 2.2, "the test for separation", "add a penalty with {Config.Lambda}"); err != nil {
		return linalg.Matrix{}, err
	}
	if p.Outputs == 1 && !p.Family.Binary {
		sums, err := p.Pearson(ctx, tally.Pearson{Coef: coef})
		if err != nil {
			return linalg.Matrix{}, err
		}
		faded *= sums.Curvature / p.Total
	}
	return p.Gram(ctx, tally.Gram{Weights: tally.Weights{Kind: tally.Live, Coef: coef, Faded: faded}, Set: p.Free})
}
