package linalg

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/gonum"
	"gonum.org/v1/gonum/mat"
)

func random(rng *rand.Rand, rows, cols int) Matrix {
	m := New(rows, cols)
	for i := range m.Data {
		m.Data[i] = rng.NormFloat64()
	}
	return m
}

func gram(x Matrix) Matrix {
	h := New(x.Rows, x.Rows)
	AddSquare(h, 1, x)
	h.Mirror()
	return h
}

func requireClose(t *testing.T, what string, got, want Matrix, tolerance float64) {
	t.Helper()
	for i := range want.Rows {
		for j, w := range want.Row(i) {
			if g := *got.At(i, j); !(math.Abs(g-w) <= tolerance) {
				t.Fatalf("%s of %d × %d: [%d,%d] = %g, want %g", what, want.Rows, want.Cols, i, j, g, w)
			}
		}
	}
}

func TestProductsMatchGonumAtEveryEdge(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for range 300 {
		m, n, k := 1+rng.IntN(1<<rng.IntN(9)), 1+rng.IntN(1<<rng.IntN(9)), 1+rng.IntN(1<<rng.IntN(11))
		a, b, got := random(rng, m, k), random(rng, n, k), random(rng, m, n)
		want := got.Clone()
		AddProduct(got, -0.5, a, b)
		addProductPortable(want, -0.5, a, b)
		requireClose(t, "product", got, want, 1e-11)

		want = New(m, m)
		addProductPortable(want, 1, a, a)
		requireClose(t, "square", gram(a), want, 1e-10)
	}
}

func TestFactorSolvesAndInverts(t *testing.T) {
	rng := rand.New(rand.NewPCG(2, 2))
	for _, n := range []int{1, 2, 47, 48, 49, 128, 301} {
		h := gram(random(rng, n, 2*n+5))
		factor, err := Factor(t.Context(), h.Clone(), 1e-10)
		if err != nil || factor.Weak != nil {
			t.Fatal(err, factor.Weak)
		}
		want, got := random(rng, 1, n), New(1, n)
		AddProduct(got, 1, want, h)
		factor.Solve(got.Row(0))
		requireClose(t, "solution", got, want, 1e-10)

		u, _ := factor.InverseRoot(t.Context())
		product, _ := Product(t.Context(), gram(u), h)
		identity := New(n, n)
		for i := range n {
			*identity.At(i, i) = 1
		}
		requireClose(t, "inverse", product, identity, 1e-10)
	}
}

// Row 2 is row 0 plus a billionth of something new, which H cannot show; row 3 is exactly row 0 plus row 1.
func TestRefineTellsNearlyDependentFromDependent(t *testing.T) {
	x := random(rand.New(rand.NewPCG(3, 3)), 5, 200)
	fresh := x.Clone()
	for i := range x.Cols {
		*x.At(2, i), *x.At(3, i) = *x.At(0, i)+1e-9**x.At(2, i), *x.At(0, i)+*x.At(1, i)
	}
	factor, _ := Factor(t.Context(), gram(x), 1e-7)
	err := factor.Refine(t.Context(), func(v []float64) ([]float64, error) {
		xv, product := New(1, x.Cols), New(1, x.Rows)
		AddProduct(xv, 1, Matrix{1, len(v), len(v), v}, x.Transposed())
		AddProduct(product, 1, xv, x)
		return product.Row(0), nil
	}, slices.Repeat([]float64{math.Sqrt(200)}, 5))
	if err != nil || !slices.Equal(factor.Weak, []int{3}) {
		t.Fatalf("weak columns %v, error %v; want [3]", factor.Weak, err)
	}
	clean, _ := Factor(t.Context(), gram(fresh), 1e-7)
	if got, want := *factor.l.At(2, 2), 1e-9**clean.l.At(2, 2); !(math.Abs(got/want-1) < 1e-6) {
		t.Errorf("the tiny pivot is %g, want %g", got, want)
	}
}

func BenchmarkSquare(b *testing.B) {
	x, h := random(rand.New(rand.NewPCG(4, 4)), 1000, Depth), New(1000, 1000)
	for _, own := range []bool{true, false} {
		b.Run(map[bool]string{true: "tiles", false: "gonum"}[own], func(b *testing.B) {
			for b.Loop() {
				if own {
					AddSquare(h, 1, x)
				} else {
					gonum.Implementation{}.Dsyrk(blas.Lower, blas.NoTrans, x.Rows, x.Cols, 1, x.Data, x.Stride, 1, h.Data, h.Stride)
				}
			}
			b.ReportMetric(float64(b.N*x.Rows*x.Rows*x.Cols)/b.Elapsed().Seconds()/1e9, "GFLOP/s")
		})
	}
}

func BenchmarkFactor(b *testing.B) {
	h := gram(random(rand.New(rand.NewPCG(5, 5)), 2000, 2500))
	b.Run("tiles", func(b *testing.B) {
		for b.Loop() {
			_, _ = Factor(b.Context(), h.Clone(), 0)
		}
	})
	b.Run("gonum", func(b *testing.B) {
		for b.Loop() {
			new(mat.Cholesky).Factorize(mat.NewSymDense(h.Rows, h.Data))
		}
	})
}

func TestVectorKernelsMatchLoopsAtEveryLength(t *testing.T) {
	rng := rand.New(rand.NewPCG(6, 6))
	for length := 1; length < 7*Strip; length++ {
		x, coef := random(rng, 1+rng.IntN(20), length), random(rng, 1, 20).Row(0)
		want := random(rng, 1, length)
		combined, added, starts := want.Clone(), want.Clone(), []int(nil)
		for k := range x.Rows {
			starts = append(starts, k*x.Stride)
			Axpy(added.Row(0), coef[k], x.Row(k))
			for i, v := range x.Row(k) {
				*want.At(0, i) += coef[k] * v
			}
		}
		Combine(combined.Row(0), x.Data, starts, coef)
		requireClose(t, "Combine", combined, want, 1e-13)
		requireClose(t, "Axpy", added, want, 1e-13)
	}
}
