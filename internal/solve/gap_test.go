package solve

import (
	"math"
	"math/rand/v2"
	"testing"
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
		gap := penaltyGap{Penalty: p, size: 1e300} // So large that shrinking the dual point never pays.
		if gap.add(0, c, slope, 0); !(gap.total() >= excess*(1-1e-9)-1e-12) {
			t.Fatalf("at %g with slope %g under %v: the gap is %g, and the excess %g", c, slope, p, gap.total(), excess)
		}
	}
}

func TestAStrainedPriceProvesNothing(t *testing.T) {
	for _, strain := range []float64{0.51, 100, math.Inf(1), math.NaN()} {
		if (Price{Quadratic: 1e-30, Strain: strain}).Gap(0, 1e-8) <= 1e-8 {
			t.Errorf("a strain of %g passes", strain)
		}
	}
}
