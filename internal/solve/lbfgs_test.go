package solve

import (
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// The update is H ← (I - ρsyᵀ)·H·(I - ρysᵀ) + ρssᵀ, for ρ = 1/sᵀy.
func TestTheTwoLoopsMatchTheDenseBFGSUpdate(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	draw := func() []float64 {
		return []float64{rng.NormFloat64(), rng.NormFloat64(), rng.NormFloat64(), rng.NormFloat64()}
	}
	first, identity := []float64{1, 2, 0.5, 3}, mat.NewDiagDense(4, []float64{1, 1, 1, 1})
	inverse, pairs := mat.DenseCopyOf(mat.NewDiagDense(4, first)), history{}
	for range 12 {
		p := pair{draw(), draw()}
		pairs.add(1e9, p)
		if s, y, rho := mat.NewVecDense(4, p.s), mat.NewVecDense(4, p.y), 1/floats.Dot(p.s, p.y); rho > 0 { // Other pairs are passed over.
			var left, product mat.Dense
			left.RankOne(identity, -rho, s, y)
			product.Product(&left, inverse, left.T())
			inverse.RankOne(&product, rho, s, s)
		}
		var want mat.VecDense
		grad := draw()
		want.MulVec(inverse, mat.NewVecDense(4, grad))
		want.ScaleVec(-1, &want)
		if got := pairs.direction(grad, func(x []float64) { floats.Mul(x, first) }, false); !floats.EqualApprox(got, want.RawVector().Data, 1e-9) {
			t.Fatalf("with %d pairs: %g, want %g", len(pairs), got, want.RawVector().Data)
		}
	}
}
