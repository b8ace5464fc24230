package design_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/glmx/glmx/internal/design"
)

func TestASelectionMatchesADenseMatrixOfItsColumns(t *testing.T) {
	eachForm(t, func(t *testing.T, p pair, rng *rand.Rand) {
		ctx, weights, columns := t.Context(), patchy(rng, p.Rows), rng.Perm(p.Columns)[:1+p.Columns*2/3]
		s, own := must(p.Select(ctx, columns)), mat.NewDense(p.Rows, len(columns), nil)
		for a, j := range columns {
			own.SetCol(a, mat.Col(nil, j, p.stored))
		}
		v, eta, r := randomMatrix(rng, 1, len(columns)).Row(0), slices.Repeat([]float64{7}, p.Rows), make([]float64, p.Rows)
		v[0] = 0
		product := must(s.Sweep(ctx, s.Stretches(17), v, eta, r, func(run design.Stretch) error {
			floats.MulTo(run.Of(r), run.Of(eta), run.Of(weights))
			return nil
		}))
		whole := gram(own, weights)
		requireClose(t, "eta", eta, times(own, v))
		requireClose(t, "Sweep", product, times(whole, v))

		sums, squares, err := s.Moments(ctx, weights)
		check(t, err)
		requireClose(t, "sums", sums, times(own.T(), weights))
		for a, square := range squares {
			requireClose(t, "a square", []float64{square}, []float64{whole.At(a, a)})
		}

		var want mat.Dense
		vectors := randomMatrix(rng, 5, p.Rows)
		want.Mul(own.T(), toGonum(vectors).T())
		requireSameMatrix(t, "TransposeTimesAll", must(s.TransposeTimesAll(ctx, vectors)), &want)
		order, count := len(columns), 1+len(columns)/2
		requireSameMatrix(t, "LastOfGram", must(s.LastOfGram(ctx, weights, count)), mat.DenseCopyOf(whole.Slice(order-count, order, 0, order)))
	})
}
