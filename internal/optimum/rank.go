package optimum

import (
	"context"
	"slices"

	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/internal/tally"
)

// aliasTolerance is R's: a column is aliased when the earlier ones leave less than this share of its norm.
const aliasTolerance = 1e-11

// Aliased returns those columns of the free coefficients that earlier ones determine.
func (p *Problem) Aliased(ctx context.Context) ([]int, error) {
	columns := p.columnsOf(p.Free)
	if len(columns) == 0 || len(columns) == 1 && p.isIntercept(columns[0]) {
		return nil, nil
	}
	if err := CheckMatrix(ctx, len(columns), 1.2, "a fit with no penalty", "add one with --lambda"); err != nil {
		return nil, err
	}
	if independent, err := p.areClearlyIndependent(ctx, columns); independent || err != nil {
		return nil, err
	}
	means, squares, err := p.Moments(ctx, tally.Weights{})
	if err != nil {
		return nil, err
	}
	var aliased []int
	var negligible []float64
	varying := slices.DeleteFunc(slices.Clone(columns), func(j int) bool {
		shift := p.X.Shift[j]
		floor := aliasTolerance * aliasTolerance * (squares[j] + 2*shift*means[j] + shift*shift)
		if squares[j] <= floor {
			aliased = append(aliased, j)
			return true
		}
		negligible = append(negligible, floor)
		return false
	})
	factor, err := p.refinedFactor(ctx, tally.Weights{}, varying, negligible)
	if err != nil {
		return nil, err
	}
	for _, a := range factor.Weak {
		aliased = append(aliased, varying[a])
	}
	slices.Sort(aliased)
	return aliased, nil
}

// areClearlyIndependent looks at some of the rows: columns that are independent there are so in all.
func (p *Problem) areClearlyIndependent(ctx context.Context, columns []int) (bool, error) {
	if p.Resident == nil {
		sample, err := p.Sample(ctx, 0)
		if sample == nil {
			return false, err
		}
		defer sample.Free()
		p = p.On(sample)
	}
	gram, err := p.plainGram(ctx, columns, max(8*len(columns), 2048))
	if err != nil {
		return false, err
	}
	for a, j := range columns {
		if !(*gram.At(a, a) > 1e-16*p.X.Shift[j]*p.X.Shift[j]) {
			return false, nil
		}
	}
	factor, err := linalg.Factor(ctx, gram, 10*doubtful)
	return err == nil && len(factor.Weak) == 0, err
}

// WithoutColumns returns the problem with the given columns, which ascend, held for every output.
func (p *Problem) WithoutColumns(columns []int) *Problem {
	return p.Without(func(j int) bool {
		_, found := slices.BinarySearch(columns, j%p.X.Columns)
		return found
	})
}
