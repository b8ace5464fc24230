// Package simulate makes seeded data for tests and benchmarks.
package simulate

import (
	"context"
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/internal/parallel"
	"github.com/glmx/glmx/table"
)

// A Spec describes rows of normal columns, and a response that follows a model of them.
type Spec struct {
	Rows, Columns int
	Correlation   float64 // Between neighbouring columns.
	Family        string  // "binomial" (the default), "poisson", "gamma", "gaussian" or "multinomial".
	Classes       int     // Of a multinomial response.
	Intercept     float64
	Signal        float64 // About the spread of eta. Zero means 1.
	Active        int     // If not zero, only every so many columns count.
	Seed          uint64
}

// Slices draws the rows. They are the same whatever the number of cores.
func (s Spec) Slices() table.Slices {
	const run = 4096
	rng, coef := rand.New(rand.NewPCG(s.Seed, 0)), linalg.New(max(1, s.Classes), s.Columns)
	step, signal := max(1, s.Active), s.Signal
	if signal == 0 {
		signal = 1
	}
	for k := range coef.Rows {
		for j := 0; j < s.Columns; j += step {
			*coef.At(k, j) = rng.NormFloat64() * signal * math.Sqrt(float64(step)/float64(s.Columns))
		}
	}
	data, flat := table.Slices{X: make([][]float64, s.Rows), Y: make([]float64, s.Rows)}, make([]float64, s.Rows*s.Columns)
	_ = parallel.For(context.Background(), (s.Rows+run-1)/run, func(_, part int) { // It is never cancelled.
		rng, fresh := rand.New(rand.NewPCG(s.Seed, uint64(part+1))), math.Sqrt(1-s.Correlation*s.Correlation)
		for i := part * run; i < min(s.Rows, (part+1)*run); i++ {
			x, last := flat[i*s.Columns:][:s.Columns], rng.NormFloat64()
			for j := range x {
				last = s.Correlation*last + fresh*rng.NormFloat64()
				x[j] = last
			}
			data.X[i], data.Y[i] = x, s.respond(rng, coef, x)
		}
	})
	return data
}

func (s Spec) respond(rng *rand.Rand, coef linalg.Matrix, x []float64) (y float64) {
	eta := s.Intercept + linalg.Dot(x, coef.Row(0))
	switch s.Family {
	case "poisson":
		return distuv.Poisson{Lambda: math.Exp(eta), Src: rng}.Rand()
	case "gamma":
		return math.Exp(eta) * (rng.ExpFloat64() + rng.ExpFloat64()) / 2
	case "gaussian":
		return eta + rng.NormFloat64()
	case "multinomial":
		best := math.Inf(-1)
		for k := range coef.Rows {
			if utility := linalg.Dot(x, coef.Row(k)) - math.Log(rng.ExpFloat64()); utility > best {
				y, best = float64(k), utility
			}
		}
	default:
		if rng.Float64()*(1+math.Exp(-eta)) < 1 {
			y = 1
		}
	}
	return y
}
