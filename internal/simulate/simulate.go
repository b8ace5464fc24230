// Package simulate makes seeded data for tests and benchmarks.
package simulate

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"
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
	step, signal := max(1, s.Active), cmp.Or(s.Signal, 1)
	for k := range coef.Rows {
		for j := 0; j < s.Columns; j += step {
			*coef.At(k, j) = rng.NormFloat64() * signal * math.Sqrt(float64(step)/float64(s.Columns))
		}
	}
	data, flat := table.Slices{X: make([][]float64, s.Rows), Y: make([]float64, s.Rows)}, make([]float64, s.Rows*s.Columns)
	_ = parallel.For(context.Background(), (s.Rows+run-1)/run, func(_, part int) { // It is never cancelled.
		rng, fresh := rand.New(rand.NewPCG(s.Seed, uint64(part+1))), math.Sqrt(1-s.Correlation*s.Correlation)
		linear := make([]float64, coef.Rows)
		for i := part * run; i < min(s.Rows, (part+1)*run); i++ {
			x, last := flat[i*s.Columns:][:s.Columns], rng.NormFloat64()
			for j := range x {
				last = s.Correlation*last + fresh*rng.NormFloat64()
				x[j] = last
			}
			for k := range linear {
				linear[k] = linalg.Dot(x, coef.Row(k))
			}
			data.X[i], data.Y[i] = x, s.respond(rng, linear)
		}
	})
	return data
}

// ByColumn returns rows as the columns x0, x1, ….
func ByColumn(rows [][]float64) (columns table.Columns) {
	for j := range rows[0] {
		series := table.Series{Name: fmt.Sprint("x", j), Numbers: make([]float64, len(rows))}
		for i, x := range rows {
			series.Numbers[i] = x[j]
		}
		columns = append(columns, series)
	}
	return columns
}

// respond draws a response, given each class's linear predictor without the intercept.
func (s Spec) respond(rng *rand.Rand, linear []float64) float64 {
	eta := s.Intercept + linear[0]
	switch s.Family {
	case "poisson":
		return distuv.Poisson{Lambda: math.Exp(eta), Src: rng}.Rand()
	case "gamma":
		return math.Exp(eta) * (rng.ExpFloat64() + rng.ExpFloat64()) / 2
	case "gaussian":
		return eta + rng.NormFloat64()
	case "multinomial":
		for k := range linear { // Gumbel noise makes the largest a draw from the softmax.
			linear[k] -= math.Log(rng.ExpFloat64())
		}
		return float64(floats.MaxIdx(linear))
	}
	return float64(boolInt(rng.Float64()*(1+math.Exp(-eta)) < 1))
}

// Sparse draws rows of unequal length, with about so many entries on average, whose first columns are
// the most frequent. The family is as in [Spec].
func Sparse(rows, columns, entries int, family string) table.Sparse {
	rng, spec := rand.New(rand.NewPCG(1, 2)), Spec{Family: family}
	coef := make([]float64, columns)
	for j := range coef {
		coef[j] = rng.NormFloat64() / math.Sqrt(float64(entries))
	}
	data := table.Sparse{Width: columns, Rows: table.SparseRows{Start: []int{0}}}
	for range rows {
		eta := 0.0
		for range int(rng.ExpFloat64() * float64(entries)) {
			j, x := int(float64(columns)*rng.Float64()*rng.Float64()), rng.NormFloat64()
			data.Rows.Index, data.Rows.Value, eta = append(data.Rows.Index, int32(j)), append(data.Rows.Value, x), eta+coef[j]*x
		}
		data.Rows.Start, data.Y = append(data.Rows.Start, len(data.Rows.Index)), append(data.Y, spec.respond(rng, []float64{eta}))
	}
	return data
}
