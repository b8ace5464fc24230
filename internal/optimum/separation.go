package optimum

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
)

// A Separation error says that the loss falls for ever along some direction.
type Separation struct {
	Columns []int // The few that carry the direction, the most important first.
}

func (e *Separation) Error() string { return fmt.Sprint("separation by columns ", e.Columns) }

// checkSeparation returns a [*Separation] if no row's loss ever rises along the direction, once the
// specks that an unfinished search leaves in it are removed. A tiny probability alone proves nothing.
func (p *Problem) checkSeparation(ctx context.Context, direction []float64, lastResort bool) error {
	if p.Family.Custom {
		return nil
	}
	tolerance := 1e-11
	if lastResort {
		tolerance = 1e-6
	}
	direction = slices.Clone(direction)
	p.onFree(direction, func([]float64) {})
	size, largest := make([]float64, len(direction)), 0.0
	for j, d := range direction {
		size[j] = math.Abs(d) * p.X.Extent[j%p.X.Columns]
		largest = max(largest, size[j])
	}
	cleaned := slices.Clone(direction)
	for j := range cleaned {
		if size[j] < 1e-3*largest {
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
		if column := j % p.X.Columns; !p.isIntercept(j) {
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
	if p.Outputs == 1 && p.X.Intercept {
		if j, err := p.SeparatingAlone(ctx, columns[:min(len(columns), 20)]); err != nil {
			return err
		} else if j >= 0 {
			return &Separation{[]int{j}}
		}
	}
	return &Separation{columns}
}
