package penalty

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/glmx/glmx/internal/linalg"
)

// random returns a penalty on six coefficients, of which three may be a group, and a point within its bounds, with zeros and edges.
func random(rng *rand.Rand) (p Penalty, coef []float64) {
	p, coef = Penalty{L1: make([]float64, 6), Ridge: make([]float64, 6)}, make([]float64, 6)
	if rng.IntN(2) == 0 {
		group := []int{1, 3, 4}
		p.Groups = [][]int{nil, group, nil, group, group, nil}
	}
	bounded, zeroed := rng.IntN(2) == 0, rng.Float64()
	for j := range coef {
		p.L1[j], p.Ridge[j] = 0.1+rng.ExpFloat64(), 0.01+rng.ExpFloat64()
		if bounded {
			lower := []float64{math.Inf(-1), -1, 0, 0.2}[rng.IntN(4)]
			p.Lower, p.Upper = append(p.Lower, lower), append(p.Upper, []float64{math.Inf(1), 0.5, max(lower, 0)}[rng.IntN(3)])
		}
		if rng.Float64() > zeroed {
			coef[j] = rng.NormFloat64()
		}
		coef[j] = p.Clip(j, coef[j])
	}
	p.L1[0] = 0
	return p, coef
}

func normals(rng *rand.Rand, scale float64) (values []float64) {
	for range 6 {
		values = append(values, scale*rng.NormFloat64())
	}
	return values
}

// within returns a point near coef that keeps the bounds.
func within(rng *rand.Rand, p Penalty, coef []float64, scale float64) []float64 {
	near := normals(rng, scale)
	for j, c := range coef {
		near[j] = p.Clip(j, c+near[j]*float64(rng.IntN(2)))
	}
	return near
}

// Where the loss is a line, the penalty's share of the gap is all of it.
func TestNoPointIsBetterByMoreThanTheGap(t *testing.T) {
	rng, residuals := rand.New(rand.NewPCG(1, 1)), make([]float64, 6)
	for range 2000 {
		p, coef := random(rng)
		slopes := normals(rng, 2)
		p.Residuals(residuals, coef, slopes)
		gap, settled := p.Gap(coef, residuals, make([]float64, 6), 1e300) // So large that shrinking the dual point never pays.
		for best, try := coef, 0; try < 200; try++ {
			other := within(rng, p, best, rng.ExpFloat64())
			gain := -floats.Dot(slopes, linalg.Difference(other, coef)) - p.Value(other) + p.Value(coef)
			if !settled || !(gain <= gap*(1+1e-9)+1e-12) {
				t.Fatalf("at %g with slopes %g under %v: the gap is %g, and %g gains %g", coef, slopes, p, gap, other, gain)
			} else if floats.Dot(slopes, linalg.Difference(other, best))+p.Value(other) < p.Value(best) {
				best = other
			}
		}
	}
}

func TestALassosSlopeThatIsTooSteepShrinksTheDualPoint(t *testing.T) {
	p, coef, residuals := Penalty{L1: []float64{2, 2, 0}, Ridge: make([]float64, 3)}, []float64{0, 5, 1}, make([]float64, 3)
	p.Residuals(residuals, coef, []float64{2.2, -1.9, 1e-9})
	if gap, settled := p.Gap(coef, residuals, []float64{1, 1, 1}, 3); math.Abs(gap-(0.1*3+0.1*5)) > 1e-12 || settled {
		t.Errorf("the gap is %g, and settled is %v", gap, settled)
	}
}

func TestAReleaseGainsWhatItSaysAndOnlyWhatIsPulledIsReleased(t *testing.T) {
	rng := rand.New(rand.NewPCG(2, 2))
	identity := func(i, j int) float64 { return float64(1 - min(1, (i-j)*(i-j))) }
	for range 2000 {
		p, coef := random(rng)
		slopes, face := normals(rng, 2), p.Face(coef)
		pulls := p.Pulls(nil, coef, slopes, slices.Repeat([]float64{1}, 6), 0)
		for group := range p.Each() {
			move := make([]float64, 6)
			said := face.Release(move, group, slopes, identity)
			gain := -floats.Dot(slopes, move) - floats.Dot(move, move)/2 - p.Change(coef, move)
			if pull := pulls[group[0]]; !(gain >= said-1e-12) || !math.IsInf(pull, 1) && (pull > 1) != (said > 0) {
				t.Fatalf("at %g with slopes %g under %v: %g gains %g, not %g, under a pull of %g", coef, slopes, p, move, gain, said, pull)
			}
		}
	}
}

func TestAFacesCurvatureIsThatOfTheValue(t *testing.T) {
	const h = 1e-4
	rng := rand.New(rand.NewPCG(3, 3))
	for range 1000 {
		p, coef := random(rng)
		face, v, product, byEntries := p.Face(coef), normals(rng, h), make([]float64, 6), 0.0
		for j, held := range face.Held {
			if held || p.Groups != nil && p.Groups[j] != nil && p.norm(p.Groups[j], coef) < 0.1 {
				v[j] = 0
			}
		}
		back := floats.ScaleTo(make([]float64, 6), -1, v)
		if min(face.Reach(v), face.Reach(back)) < 1 {
			continue
		}
		face.AddCurvatureTimes(product, v)
		for i := range 36 {
			byEntries += v[i/6] * face.Curvature(i/6, i%6) * v[i%6]
		}
		want := p.Change(coef, v) + p.Change(coef, back)
		if got := floats.Dot(v, product); !(math.Abs(got-want) <= 1e-4*want) || !(math.Abs(byEntries-want) <= 1e-4*want) {
			t.Fatalf("at %g under %v: %g and %g, want %g", coef, p, got, byEntries, want)
		}
	}
}

func TestAnElasticNetMixesItsParts(t *testing.T) {
	p := ElasticNet{Penalty{L1: []float64{0, 2, 1.5}, Ridge: []float64{0, 4, 0.75}}, 0.25}.At(8)
	if got := p.Value([]float64{100, -1, 4}); got != 2*(2+6)+6*(2+6) || !p.Exempts(0) || p.Exempts(1) {
		t.Errorf("the penalty %v has the value %g", p, got)
	}
}

func TestTheQuadraticPartIsOneMatrix(t *testing.T) {
	for _, c := range []struct {
		Penalty
		want []float64 // Twice the product with v; the square of v; twice the matrix's first and last entries.
	}{
		{Penalty{L1: []float64{9, 9, 9}, Ridge: []float64{2, 0, 5}}, []float64{4, 0, -30, 47, 4, 10}},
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
