package simulate

import (
	"math"
	"math/rand/v2"

	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/table"
)

// Sparse draws rows of unequal length, with about so many entries on average, whose first columns are
// the most frequent. The family is as in [Spec].
func Sparse(rows, columns, entries int, family string) table.Sparse {
	rng, spec := rand.New(rand.NewPCG(1, 2)), Spec{Family: family}
	coef, one := make([]float64, columns), linalg.New(1, 1)
	for j := range coef {
		coef[j] = rng.NormFloat64() / math.Sqrt(float64(entries))
	}
	*one.At(0, 0) = 1
	data := table.Sparse{Width: columns, Rows: table.SparseRows{Start: []int{0}}}
	for range rows {
		eta := 0.0
		for range int(rng.ExpFloat64() * float64(entries)) {
			j, x := int(float64(columns)*rng.Float64()*rng.Float64()), rng.NormFloat64()
			data.Rows.Index, data.Rows.Value, eta = append(data.Rows.Index, int32(j)), append(data.Rows.Value, x), eta+coef[j]*x
		}
		data.Rows.Start, data.Y = append(data.Rows.Start, len(data.Rows.Index)), append(data.Y, spec.respond(rng, one, []float64{eta}))
	}
	return data
}
