package optimum

import (
	"context"
	"slices"

	"github.com/glmx/glmx/internal/linalg"
)

// aliasTolerance is R's: a column is aliased when the earlier ones leave less than this share of its norm.
const aliasTolerance = 1e-11

// Aliased returns those columns of the free coefficients that earlier ones determine.
func (p *Problem) Aliased(ctx context.Context) ([]int, error) {
	columns := p.columnsOf(p.Free)
	if len(columns) == 0 || len(columns) == 1 && p.isIntercept(columns[0]) {
		return nil, nil
	}
	if err := CheckMatrix(len(columns), 1.2, "a fit with no penalty", "add one with --lambda"); err != nil {
		return nil, err
	}
	// Columns that are clearly independent in some rows are so in all.
	gram, err := p.plainGram(ctx, columns, max(8*len(columns), 2048))
	if err != nil {
		return nil, err
	}
	clearlyVaries := true
	for a, j := range columns {
		clearlyVaries = clearlyVaries && *gram.At(a, a) > 1e-16*p.X.Shift[j]*p.X.Shift[j]
	}
	factor, err := linalg.Factor(ctx, gram, 10*doubtful)
	if err != nil || clearlyVaries && len(factor.Weak) == 0 {
		return nil, err
	}

	sums, squares, err := p.X.Moments(ctx, p.Weight)
	if err != nil {
		return nil, err
	}
	var aliased []int
	var negligible []float64
	varying := slices.DeleteFunc(slices.Clone(columns), func(j int) bool {
		shift := p.X.Shift[j]
		floor := aliasTolerance * aliasTolerance * ((squares[j]+2*shift*sums[j])/p.Total + shift*shift)
		if squares[j]/p.Total <= floor {
			aliased = append(aliased, j)
			return true
		}
		negligible = append(negligible, floor)
		return false
	})
	if factor, err = p.refinedFactor(ctx, p.Weight, varying, negligible); err != nil {
		return nil, err
	}
	for _, a := range factor.Weak {
		aliased = append(aliased, varying[a])
	}
	slices.Sort(aliased)
	return aliased, nil
}

// WithoutColumns returns the problem with the given columns, which ascend, held for every output.
func (p *Problem) WithoutColumns(columns []int) *Problem {
	return p.Without(func(j int) bool {
		_, found := slices.BinarySearch(columns, j%p.X.Columns)
		return found
	})
}
