package penalty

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
		gap := Gap{Penalty: p, Size: 1e300} // So large that shrinking the dual point never pays.
		if gap.Add(0, c, slope, 0); !(gap.Total() >= excess*(1-1e-9)-1e-12) {
			t.Fatalf("at %g with slope %g under %v: the gap is %g, and the excess %g", c, slope, p, gap.Total(), excess)
		}
	}
}
