package design_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/glmx/glmx/internal/backend"
	"github.com/glmx/glmx/internal/design"
	"github.com/glmx/glmx/internal/linalg"
)

// patchy returns weights of both signs, with zeros alone and in long runs.
func patchy(rng *rand.Rand, rows int) []float64 {
	weights := normals(rng, rows)
	for i := range weights {
		if i/50%3 == 1 || i%7 == 3 {
			weights[i] = 0
		}
	}
	return weights
}

func gram(x *mat.Dense, weights []float64) *mat.Dense {
	var scaled, product mat.Dense
	scaled.Apply(func(i, _ int, v float64) float64 { return weights[i] * v }, x)
	product.Mul(x.T(), &scaled)
	return &product
}

func TestProductsMatchADenseMatrix(t *testing.T) {
	eachForm(t, func(t *testing.T, p pair, rng *rand.Rand) {
		ctx, v, weights := t.Context(), normals(rng, p.Columns), patchy(rng, p.Rows)
		v[1] = 0
		product := times(p.stored, v)
		requireClose(t, "Times", must(p.Times(ctx, v)), product)
		requireClose(t, "TransposeTimes", must(p.TransposeTimes(ctx, weights)), times(p.stored.T(), weights))
		requireClose(t, "GramTimes", must(p.GramTimes(ctx, weights, v)), times(gram(p.stored, weights), v))

		where := must(p.TimesWhere(ctx, v, weights))
		requireClose(t, "TimesWhere", floats.MulTo(where, where, weights), floats.MulTo(product, product, weights))

		u, norms := randomMatrix(rng, p.Columns, 3), make([]float64, p.Rows)
		var xu mat.Dense
		xu.Mul(p.stored, toGonum(u))
		for i := range norms {
			norms[i] = floats.Dot(xu.RawRowView(i), xu.RawRowView(i))
		}
		requireClose(t, "SquaredNorms", must(p.SquaredNorms(ctx, u)), norms)
	})
}

func TestSumsMatchADenseMatrix(t *testing.T) {
	eachForm(t, func(t *testing.T, p pair, rng *rand.Rand) {
		ctx, weights := t.Context(), patchy(rng, p.Rows)
		var squared, want mat.Dense
		squared.MulElem(p.stored, p.stored)
		sums, squares, err := p.Moments(ctx, weights)
		check(t, err)
		requireClose(t, "sums", sums, times(p.stored.T(), weights))
		requireClose(t, "squares", squares, times(squared.T(), weights))
		total := must(p.SumRows(ctx, 1, func(sum []float64, first, end int) { sum[0] += floats.Sum(weights[first:end]) }))
		requireClose(t, "SumRows", total, []float64{floats.Sum(weights)})

		const groups = 5
		group, membership, got := make([]int32, p.Rows), mat.NewDense(groups, p.Rows, nil), linalg.New(p.Columns, groups)
		for i := range group {
			group[i] = rng.Int32N(groups)
			membership.Set(int(group[i]), i, weights[i])
		}
		want.Mul(p.stored.T(), membership.T())
		check(t, p.AddByGroup(ctx, got, weights, group))
		requireSameMatrix(t, "AddByGroup", got, &want)
	})
}

func TestGramMatricesMatchADenseMatrix(t *testing.T) {
	eachForm(t, func(t *testing.T, p pair, rng *rand.Rand) {
		every := slices.Sorted(slices.Values(rng.Perm(p.Columns)))
		indexed := slices.DeleteFunc(slices.Clone(every), func(j int) bool { return slices.Contains(p.DenseColumns, j) })
		for _, weights := range [][]float64{slices.Repeat([]float64{2}, p.Rows), patchy(rng, p.Rows)} {
			whole := gram(p.stored, weights)
			for name, columns := range map[string][]int{"all": every, "some": someOf(rng, p.Columns), "dense": p.DenseColumns, "indexed": indexed} {
				if len(columns) > 0 {
					want := mat.NewDense(len(columns), len(columns), nil)
					want.Apply(func(a, b int, _ float64) float64 { return whole.At(columns[a], columns[b]) }, want)
					requireSameMatrix(t, name, must(p.Gram(t.Context(), weights, columns)), want)
				}
			}
		}
	})
}

func TestALayoutDescribesTheStoredColumns(t *testing.T) {
	eachForm(t, func(t *testing.T, p pair, rng *rand.Rand) {
		var extents, meanSquares []float64
		for j := range p.Columns {
			column := mat.Col(nil, j, p.stored)
			extents, meanSquares = append(extents, floats.Norm(column, math.Inf(1))), append(meanSquares, floats.Dot(column, column)/float64(p.Rows))
			isShifted := p.Intercept && j > 0 && slices.Contains(p.DenseColumns, j)
			if isShifted && math.Abs(p.Shift[j]-float64(j)) > 1 || !isShifted && p.Shift[j] != 0 {
				t.Errorf("column %d is shifted by %g", j, p.Shift[j])
			}
		}
		requireClose(t, "extents", p.Extent, extents)
		requireClose(t, "mean squares", p.MeanSquare, meanSquares)

		coef := normals(rng, p.Columns)
		eta := times(p.stored, coef)
		if bound, largest := p.EtaChangeBound(coef), floats.Norm(eta, math.Inf(1)); !(largest <= bound*(1+1e-12) && p.EtaChange(coef) <= bound) {
			t.Errorf("eta moves by %g, for an estimate of %g and a bound of %g", largest, p.EtaChange(coef), bound)
		}
		p.Unshift(coef)
		requireClose(t, "eta in the data's units", times(p.raw, coef), eta)
	})
}

func TestSubsetsHoldTheirRowsAndColumns(t *testing.T) {
	eachForm(t, func(t *testing.T, p pair, rng *rand.Rand) {
		ctx, v, taken := t.Context(), normals(rng, p.Columns), someOf(rng, p.Rows)
		eta := times(p.stored, v)
		want := linalg.Pick(eta, taken)
		requireClose(t, "TakeOn", must(must(p.TakeOn(ctx, taken, p.Backend, 1)).Times(ctx, v)), want)
		if !p.Shape.Ragged {
			requireClose(t, "Take", must(must(p.Take(ctx, taken)).Times(ctx, v)), want)
		}

		width, batched := p.BatchWidth(), make([]float64, len(taken))
		dense, index, value := p.Batch(taken, width)
		for k := range batched {
			for place, j := range p.DenseColumns {
				batched[k] += dense[place*len(taken)+k] * v[j]
			}
			for at := k * width; at < (k+1)*width; at++ {
				batched[k] += value[at] * v[index[at]]
			}
		}
		requireClose(t, "Batch", batched, want)

		check(t, p.MoveTo(ctx, p.Backend, 1, 100))
		requireClose(t, "MoveTo", must(p.Times(ctx, v)), eta)
	})
}

func oneColumn(values []float64, gap func(int)) *design.Matrix {
	b := design.NewBuilder(must(backend.Open(backend.Go)), 8, 1, true)
	stats := must(b.Run(0, len(values)).Put(0, values, gap))
	b.Arrange(2, []int{1}, 0, false)
	return must(b.Finish(len(values), []design.Stats{stats}))
}

func TestTheShiftIgnoresOutliersAndGaps(t *testing.T) {
	const now = 1.7e9
	var gaps []int
	m := oneColumn([]float64{now, math.NaN(), now + 1, now - 1, 0, now + 2, now - 2, now + 3, now, math.Inf(-1), now + 4}, func(i int) { gaps = append(gaps, i) })
	if got := must(m.Times(t.Context(), []float64{0, 1})); !slices.Equal(got, []float64{0, 0, 1, -1, -now, 2, -2, 3, 0, 0, 4}) || !slices.Equal(gaps, []int{1, 9}) {
		t.Errorf("stored %g, with gaps at %d", got, gaps)
	}
	requireClose(t, "extents", m.Extent, []float64{1, now})
}

func TestRarityMarksTheRowsOfARareFlag(t *testing.T) {
	if m := oneColumn(normals(rand.New(rand.NewPCG(2, 2)), 1000), nil); must(m.Rarity(t.Context())) != nil {
		t.Error("normal values have rare rows")
	}
	flag := make([]float64, 1000)
	flag[617] = 1
	rarity := must(oneColumn(flag, nil).Rarity(t.Context()))
	if requireClose(t, "the total", []float64{floats.Sum(rarity)}, []float64{1000}); rarity[617] < 100 || slices.Min(rarity) < 0.5 {
		t.Errorf("the flag's row has %g, and the least is %g", rarity[617], slices.Min(rarity))
	}
}
