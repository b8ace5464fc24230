package penalty

import (
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/glmx/glmx/internal/linalg"
)

// For one coefficient whose loss is a line, the penalty's share of the gap is exactly the excess.
func TestThePenaltysGapIsNeverBelowTheExcess(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for range 10_000 {
		l1, ridge := float64(rng.IntN(2))*rng.ExpFloat64(), 0.01+rng.ExpFloat64()
		c, slope := float64(rng.IntN(2))*rng.NormFloat64(), 3*rng.NormFloat64()
		p := Penalty{L1: []float64{l1}, Ridge: []float64{ridge}}
		best := -math.Copysign(max(0, math.Abs(slope)-l1), slope) / ridge
		excess := slope*(c-best) + p.Value([]float64{c}) - p.Value([]float64{best})
		gap := Gap{Penalty: p, Size: 1e300} // So large that shrinking the dual point never pays.
		if gap.Add(0, c, slope, 0); !(gap.Total() >= excess*(1-1e-9)-1e-12) {
			t.Fatalf("at %g with slope %g under %v: the gap is %g, and the excess %g", c, slope, p, gap.Total(), excess)
		}
	}
}

func TestAnElasticNetPenalisesScaledCoefficients(t *testing.T) {
	p := ElasticNet{L1Ratio: 0.25, Factor: []float64{0, 1, 3}, Scale: []float64{1, 2, 0.5}}.At(8)
	// Scaled, the coefficients are -2 and 2, and each costs |b|/4 + 3b²/8 = 2.
	if got := p.Value([]float64{100, -1, 4}); got != 8*(1+3)*2 || !p.Exempts(0) || p.Exempts(1) {
		t.Errorf("the penalty %v has the value %g", p, got)
	}
}

func TestTheProximalPointIsTheMinimum(t *testing.T) {
	rng := rand.New(rand.NewPCG(2, 2))
	for range 1000 {
		p, pull, curvature := Penalty{[]float64{rng.Float64()}, []float64{rng.Float64()}}, rng.NormFloat64(), rng.ExpFloat64()
		value := func(c float64) float64 { return p.Value([]float64{c}) + curvature*c*c/2 - pull*c }
		best := p.Prox(0, pull, curvature)
		if off := p.Subgradient(0, best, curvature*best-pull); !(value(best) < min(value(best-1e-5), value(best+1e-5))) || !(math.Abs(off) < 1e-14) {
			t.Fatalf("under %v, pull %g and curvature %g: %g, where the subgradient is %g", p, pull, curvature, best, off)
		}
	}
}

func TestTheSlopeIsOneSidedAtZero(t *testing.T) {
	const h = 1e-8
	p, coef, grad := Penalty{[]float64{0.5, 2, 1}, []float64{3, 1, 0}}, []float64{-1, 0, 2}, []float64{0.3, -0.7, 0.1}
	for _, step := range [][]float64{{1, 2, -1}, {-1, -2, 1}} {
		want := floats.Dot(grad, step) + (p.Value(floats.AddScaledTo(make([]float64, 3), coef, h, step))-p.Value(coef))/h
		if got := p.Slope(coef, grad, step); !(math.Abs(got-want) < 1e-6) {
			t.Errorf("along %g: %g, want %g", step, got, want)
		}
	}
}

func TestTheQuadraticPartIsOneMatrix(t *testing.T) {
	for _, c := range []struct {
		Penalty
		want []float64 // Twice the product with v; the square of v; twice the matrix's first and last entries.
	}{
		{Penalty{[]float64{9, 9, 9}, []float64{2, 0, 5}}, []float64{4, 0, -30, 47, 4, 10}},
		{Penalty{}, make([]float64, 6)},
	} {
		v, product, h := []float64{1, 7, -3}, make([]float64, 3), linalg.New(2, 2)
		c.AddProduct(product, 2, v)
		c.AddTo(h, 2, []int{0, 2})
		if got := append(product, c.Square(v), *h.At(0, 0), *h.At(1, 1)); !floats.Equal(got, c.want) {
			t.Errorf("%v gives %g, want %g", c.Penalty, got, c.want)
		}
	}
}
