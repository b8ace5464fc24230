package optimum

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/glmx/glmx/internal/linalg"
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
	if err := CheckMatrix(len(p.Free), 2.2, "the test for separation", "add a penalty with --lambda"); err != nil {
		return linalg.Matrix{}, err
	}
	if p.Outputs == 1 {
		curvature, err := p.steering(ctx, coef, 0)
		if err != nil {
			return linalg.Matrix{}, err
		}
		if !p.Family.Binary {
			faded *= floats.Sum(curvature[0]) / p.Total
		}
		for i, w := range p.Weight {
			if curvature[0][i] > faded*w || p.Family.Runaway(p.Y[i]) == 0 {
				curvature[0][i] = w
			} else {
				curvature[0][i] = 0
			}
		}
		return p.gram(ctx, curvature[0], nil, p.Free)
	}
	// A row ties its own class to each other class that is not far behind it.
	eta, err := p.Eta(ctx, coef)
	if err != nil {
		return linalg.Matrix{}, err
	}
	behind := math.Log(faded)
	return p.BlockGram(ctx, func(l int) ([][]float64, error) {
		weights := make([][]float64, p.Outputs)
		for k := range weights {
			weights[k] = make([]float64, len(p.Y))
			for i, w := range p.Weight {
				switch own := int(p.Y[i]); {
				case k == own || eta[k][i]-eta[own][i] < behind:
				case l == k:
					weights[k][i] = w
				case l == own:
					weights[k][i] = -w
				}
			}
		}
		for i, y := range p.Y {
			for k := range weights {
				if k != int(y) {
					weights[int(y)][i] -= weights[k][i]
				}
			}
		}
		return weights, nil
	})
}
