package tally

import (
	"context"

	"github.com/glmx/glmx/internal/design"
	"github.com/glmx/glmx/internal/objective"
)

// A Part is some rows in memory.
type Part struct {
	*objective.Objective
	First        int       // Its first row's place among all.
	Freq, Trials []float64 // Nil means ones.
	Clusters     [][]int32 // For each way of clustering, the group of each row.

	// OwnsX has Free release the matrix too.
	OwnsX bool

	rarity      []float64
	haveRarity  bool
	thinned     *objective.Objective
	lastHessian weighting // Kept for the [Dual] that will follow it.
	means       struct{ at, values []float64 }
	seen        struct { // The last view of the part.
		through View
		part    *Part
	}
}

// Free releases what the part holds on the backend. A nil one is fine.
func (p *Part) Free() {
	if p == nil {
		return
	}
	p.seen.part.Free()
	p.thinned.Free()
	if p.Objective.Free(); p.OwnsX {
		p.X.Free()
	}
}

// On returns a part with the same loss on other rows. It takes over x, unless that is this part's.
func (p *Part) On(ctx context.Context, x *design.Matrix, rows objective.Rows) (*Part, error) {
	o, err := p.OnRows(ctx, x, rows)
	if err != nil {
		if x != p.X {
			x.Free()
		}
		return nil, err
	}
	return &Part{Objective: o, First: p.First, OwnsX: x != p.X}, nil
}

// Reweighted returns a set in memory with other weights.
func (s *Set) Reweighted(ctx context.Context, weights []float64) (*Set, error) {
	return s.on(ctx, s.Resident.X, weights)
}

// OnColumns returns a set in memory with another X for the same rows. The caller frees that too.
func (s *Set) OnColumns(ctx context.Context, x *design.Matrix) (*Set, error) {
	return s.on(ctx, x, s.Resident.Weight)
}

func (s *Set) on(ctx context.Context, x *design.Matrix, weights []float64) (*Set, error) {
	o, err := s.Resident.OnRows(ctx, x, objective.Rows{Y: s.Resident.Y, Weight: weights, Offset: s.Resident.Offset})
	if err != nil {
		return nil, err
	}
	return InMemory(ctx, &Part{Objective: o})
}

// Frequency is the number of identical rows that row i stands for.
func (p *Part) Frequency(i int) float64 {
	if p.Freq == nil {
		return 1
	}
	return p.Freq[i]
}

// sumRows adds up a value of each row that has weight.
func (p *Part) sumRows(ctx context.Context, of func(row int) float64) (Answer, error) {
	sum, err := p.SumRows(ctx, 1, func(sum []float64, first, end int) {
		own := 0.0
		for i := first; i < end; i++ {
			if p.Weight[i] > 0 {
				own += of(i)
			}
		}
		sum[0] += own
	})
	return Answer{Sum: sum}, err
}
