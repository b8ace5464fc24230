package linalg

import (
	"context"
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
// A column stays weak when its remainder's squared norm is at most negligible[j].
func (c *Cholesky) Refine(ctx context.Context, multiply func(v []float64) ([]float64, error), negligible []float64) error {
	weak := slices.DeleteFunc(slices.Clone(c.Weak), func(j int) bool { return !(c.diagonal[j] > 0) })
	if len(weak) == 0 {
		return nil
	}
	remainders := make([][]float64, len(weak))
	for k, j := range weak {
		remainders[k] = c.Remainder(j)
	}
	if vanish, err := c.allVanish(weak, remainders, multiply, negligible); vanish || err != nil {
		return err
	}
	for k, j := range weak {
		product, err := multiply(remainders[k])
		if err != nil {
			return err
		}
		column := slices.Clone(product)
		for other, i := range weak {
			column[i] = Dot(remainders[other], product)
		}
		for i, v := range column {
			*c.l.At(min(i, j), max(i, j)) = v
		}
		c.diagonal[j] = column[j]
	}
	c.restore()
	if err := c.factor(ctx, func(j int) float64 { return max(negligible[j], rounding*c.diagonal[j]) }); err != nil {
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
