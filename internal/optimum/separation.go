package optimum

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/glmx/glmx/internal/likelihood"
	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/internal/param"
	"github.com/glmx/glmx/internal/tally"
)

// A Separation error says that the loss falls for ever along some direction.
type Separation struct {
	Columns []int // The few that carry the direction, the most important first.
}

func (e *Separation) Error() string { return fmt.Sprint("separation by columns ", e.Columns) }

// checkSeparation returns a [*Separation] if no row's loss ever rises along the direction, once the
// specks that an unfinished search leaves in it are removed. A tiny probability alone proves nothing.
func (p *Problem) checkSeparation(ctx context.Context, direction []float64, lastResort bool) error {
	tolerance := 1e-11
	if lastResort {
		tolerance = 1e-6
	}
	direction = slices.Clone(direction)
	p.onFree(direction, func([]float64) {})
	size := p.Params.Spread(p.X.Extent, p.unit)
	for j, d := range direction {
		size[j] *= math.Abs(d)
	}
	largest := slices.Max(size[:p.Params.First(p.Params.Outputs)])
	cleaned := slices.Clone(direction)
	for j := range cleaned {
		if size[j] < 1e-3*largest || p.Params.Column(j) == param.NoColumn { // A scalar drifts once its rows say nothing.
			cleaned[j] = 0
		}
	}
	direction, err := p.Separating(ctx, slices.CompactFunc([][]float64{cleaned, direction}, slices.Equal), tolerance)
	if direction == nil {
		return err
	}
	return p.blame(ctx, direction)
}

// blame names the columns that move eta most, or one that separates alone if there is one.
func (p *Problem) blame(ctx context.Context, direction []float64) error {
	share := make([]float64, p.X.Columns)
	for j, d := range direction {
		if column := p.Params.Column(j); column != param.NoColumn && !p.Params.IsIntercept(j) {
			share[column] = max(share[column], math.Abs(d)*p.X.Extent[column])
		}
	}
	var columns []int
	for j, least := 0, 0.05*slices.Max(share); j < len(share); j++ {
		if share[j] > least {
			columns = append(columns, j)
		}
	}
	slices.SortStableFunc(columns, func(a, b int) int { return cmp.Compare(share[b], share[a]) })
	if p.Params.Outputs == 1 && p.X.Intercept {
		if j, err := p.SeparatingAlone(ctx, columns[:min(len(columns), 20)]); err != nil {
			return err
		} else if j >= 0 {
			return &Separation{[]int{j}}
		}
	}
	return &Separation{columns}
}

// checkVanished looks for a separation that has run so far that rounding hides its gradient. Its rows
// then have no curvature left, and the part of coef that the other rows do not pin down is its direction.
func (p *Problem) checkVanished(ctx context.Context, coef []float64) error {
	if err := p.CheckMatrix(len(p.Free), 2.2, "the test for separation", "add a penalty with {Config.Lambda}"); err != nil {
		return err
	}
	weights := tally.Weights{Kind: tally.Margins, Coef: coef, Vanished: 1e-9}
	if p.Likelihood.Response.Kind == likelihood.Number { // Its curvature has units.
		sums, err := p.Pearson(ctx, tally.Pearson{Coef: coef})
		if err != nil {
			return err
		}
		weights.Vanished *= sums.Curvature / p.Total
	}
	pinned, err := p.Gram(ctx, tally.Gram{Weights: weights, Set: p.Free})
	if err != nil {
		return err
	}
	factor, err := linalg.Factor(ctx, pinned, 1e-11)
	if err != nil || len(factor.Weak) == 0 {
		return err
	}
	candidates := [][]float64{make([]float64, len(p.Free))}
	for _, a := range factor.Weak {
		linalg.Axpy(candidates[0], coef[p.Free[a]], factor.Remainder(a))
	}
	for _, a := range factor.Weak[:min(len(factor.Weak), 4)] {
		up := factor.Remainder(a)
		candidates = append(candidates, up, floats.ScaleTo(make([]float64, len(up)), -1, up))
	}
	for _, candidate := range candidates {
		direction := make([]float64, len(coef))
		linalg.Place(direction, p.Free, candidate)
		if err := p.checkSeparation(ctx, direction, false); err != nil {
			return err
		}
	}
	return nil
}
