// Package sample draws rows. It is Poisson sampling with permanent random numbers: each row has a number of its
// own, and is drawn if that is below its chance. So a sample does not depend on how the rows are split, and a
// smaller one lies within a larger.
package sample

import (
	"math/rand/v2"

	"github.com/glmx/glmx/internal/memory"
)

// A Sample lists rows in order. Nil stands for all of them.
type Sample []Row

// A Row has its Horvitz–Thompson weight, the inverse of its chance, with which a sum over the sample estimates that over all.
type Row struct {
	Index  int
	Weight float64
}

// Neighbours is how many rows share a random number, since they come from memory together.
const Neighbours = 16

// Number is a row's permanent random number, in [0, 1).
func Number(row int) float64 { return float64(int64(Hash(uint64(row/Neighbours+1))>>11)) / (1 << 53) }

// Hash is SplitMix64's mixer.
func Hash(z uint64) uint64 {
	z *= 0x9e3779b97f4a7c15
	z = (z ^ z>>30) * 0xbf58476d1ce4e5b9
	z = (z ^ z>>27) * 0x94d049bb133111eb
	return z ^ z>>31
}

// Draw samples the rows from one index up to another, each by its chance. Origin is the place of index 0 among all rows.
func Draw(origin, from, to int, chance func(index int) float64) Sample {
	s, number := Sample{}, Number(origin+from)
	for i := from; i < to; i++ {
		if (origin+i)%Neighbours == 0 {
			number = Number(origin + i)
		}
		if own := chance(i); own > number {
			s = append(s, Row{i, 1 / min(own, 1)})
		}
	}
	return s
}

// Systematic takes the first run of every period of so many rows.
func Systematic(rows, run, period int) (s Sample) {
	for i := range rows {
		if i%period < run {
			s = append(s, Row{i, float64(period) / float64(run)})
		}
	}
	return s
}

// Weigh multiplies the weights of the sample's rows by their own, and returns zero for the others.
func (s Sample) Weigh(weights []float64) []float64 {
	if s == nil {
		return weights
	}
	product := memory.Vector(len(weights))
	for _, row := range s {
		product[row.Index] = weights[row.Index] * row.Weight
	}
	return product
}

// Strata returns the rows that have weight, shuffled, and grouped by class if there are classes.
func Strata(y, weight []float64, classes int, seed uint64) [][]int {
	strata := make([][]int, max(1, classes))
	for i, w := range weight {
		if w > 0 {
			class := max(0, min(int(y[i]), len(strata)-1))
			strata[class] = append(strata[class], i)
		}
	}
	rng := rand.New(rand.NewPCG(seed, 0))
	for _, rows := range strata {
		rng.Shuffle(len(rows), func(a, b int) { rows[a], rows[b] = rows[b], rows[a] })
	}
	return strata
}
