package linalg

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
)

// rounding is the share of a diagonal entry that rounding alone can leave in a pivot.
const rounding = 1e-13

// Remainder returns the combination of columns that is weak column j less its fit by the earlier
// strong ones. X times it is nearly zero.
func (c *Cholesky) Remainder(j int) []float64 {
	v := make([]float64, c.l.Rows)
	Axpy(v, -1, c.l.Row(j)[:j])
	c.backward(v[:j])
	v[j] = 1
	return v
}

// Mixture returns the sum of the weak columns' remainders, each times its share.
func (c *Cholesky) Mixture(share func(j int) float64) []float64 {
	v := make([]float64, c.l.Rows)
	for _, j := range c.Weak {
		Axpy(v, -share(j), c.l.Row(j)[:j])
	}
	c.backwardOnStrong(v)
	for _, j := range c.Weak {
		v[j] = share(j)
	}
	return v
}

// SolveOnStrong is [Cholesky.Solve] without the weak columns, whose entries become zero.
func (c *Cholesky) SolveOnStrong(x []float64) {
	c.Forward(x)
	c.backwardOnStrong(x)
}

func (c *Cholesky) backwardOnStrong(x []float64) {
	for _, j := range c.Weak {
		x[j] = 0
	}
	c.backward(x)
}

// Refine takes a second look at the weak columns of H = XᵀWX. Forming H squared the condition
// number, so their pivots are mostly rounding error. It replaces each weak column by what the
// earlier columns leave of it, has multiply compute H·v for that remainder from the rows of X,
// and factors again, which is as accurate as a QR decomposition of X.
//
// Norms are those of the columns before any shift. A column stays weak when its remainder is within
// [Aliased] of its own, or within the rounding of the columns that it was taken from. With nil norms, only
// one that is lost altogether does.
func (c *Cholesky) Refine(ctx context.Context, multiply func(v []float64) ([]float64, error), norms []float64) error {
	r := refinement{multiply: multiply, original: slices.Clone[[]float64], norms: norms, floor: make([]float64, c.l.Rows), rounds: 3}
	for j, norm := range norms {
		r.floor[j] = Aliased * Aliased * norm * norm
	}
	return r.run(ctx, c, slices.DeleteFunc(slices.Clone(c.Weak), func(j int) bool { return !(c.diagonal[j] > 0) }))
}

const (
	// Doubtful is the share of a diagonal entry below which a pivot has lost too many digits to trust.
	Doubtful = 1e-7
	// Aliased is R's tolerance: a column is aliased when the earlier ones leave less than this share of its norm.
	Aliased = 1e-11
)

// A refinement works on columns that earlier rounds may have replaced by remainders.
type refinement struct {
	multiply func(v []float64) ([]float64, error)
	original func(v []float64) []float64 // The same combination, of the columns of X.
	norms    []float64
	floor    []float64 // The squared norm at which each column is aliased.
	rounds   int
}

func (r refinement) run(ctx context.Context, c *Cholesky, weak []int) error {
	if len(weak) == 0 {
		return nil
	}
	remainders := make([][]float64, len(weak))
	for k, j := range weak {
		remainders[k] = c.Remainder(j)
		r.raiseFloor(j, remainders[k])
	}
	if vanish, err := c.allVanish(weak, remainders, r.multiply, r.floor); vanish || err != nil {
		return err
	}
	next := r.on(weak, remainders)
	for _, j := range weak {
		unit := make([]float64, c.l.Rows)
		unit[j] = 1
		column, err := next.multiply(unit)
		if err != nil {
			return err
		}
		for i, v := range column {
			*c.l.At(min(i, j), max(i, j)) = v
		}
		c.diagonal[j] = column[j]
	}
	share := Doubtful
	if next.rounds == 0 {
		share = rounding
	}
	c.restore()
	if err := c.factor(ctx, func(j int) float64 { return max(r.floor[j], share*c.diagonal[j]) }); err != nil {
		return err
	}
	// A remainder that proves real can leave a later column doubtful, as a fee is after a price with it and without.
	unsettled := slices.DeleteFunc(slices.Clone(c.Weak), func(j int) bool { return next.rounds == 0 || !(share*c.diagonal[j] > r.floor[j]) })
	if err := next.run(ctx, c, unsettled); err != nil {
		return err
	}
	for k, j := range weak { // Back from the remainders to the columns.
		for i, v := range remainders[k][:j] {
			if v != 0 {
				Axpy(c.l.Row(j), -v, c.l.Row(i)[:i+1])
			}
		}
	}
	return nil
}

func (r refinement) raiseFloor(j int, remainder []float64) {
	noise, v := 0.0, r.original(remainder)
	for i, norm := range r.norms {
		noise += 4e-16 * math.Abs(v[i]) * norm
	}
	r.floor[j] = max(r.floor[j], noise*noise)
}

// on returns the next round, in which the weak columns are their remainders.
func (r refinement) on(weak []int, remainders [][]float64) refinement {
	expand := func(v []float64) []float64 {
		expanded := slices.Clone(v)
		for k, j := range weak {
			if v[j] != 0 {
				Axpy(expanded, v[j], remainders[k][:j])
			}
		}
		return expanded
	}
	next := r
	next.rounds--
	next.original = func(v []float64) []float64 { return r.original(expand(v)) }
	next.multiply = func(v []float64) ([]float64, error) {
		product, err := r.multiply(expand(v))
		own := slices.Clone(product)
		for k := 0; err == nil && k < len(weak); k++ {
			own[weak[k]] = Dot(remainders[k], product)
		}
		return own, err
	}
	return next
}

// allVanish tests one random mixture of the remainders, which saves a trip through the data for
// each of them in the usual case: nested factors, where hundreds are exactly zero.
func (c *Cholesky) allVanish(weak []int, remainders [][]float64, multiply func([]float64) ([]float64, error), negligible []float64) (bool, error) {
	if len(weak) < 8 {
		return false, nil
	}
	rng := rand.New(rand.NewPCG(1, 1))
	mixture, allowed := make([]float64, c.l.Rows), 0.0
	for k, j := range weak {
		share := (1 + rng.Float64()) / *c.l.At(j, j)
		Axpy(mixture, share, remainders[k])
		allowed += share * share * negligible[j]
	}
	product, err := multiply(mixture)
	if err != nil {
		return false, err
	}
	norm := Dot(mixture, product)
	c.Forward(product)
	return norm-Dot(product, product) <= allowed, nil
}
