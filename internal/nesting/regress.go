package nesting

import (
	"context"
	"math"
	"slices"

	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/internal/memory"
)

// tolerance is the share of a column's norm that may be left unexplained.
const tolerance = 1e-9

// A regression fits some columns by those of the large model.
type regression struct {
	*rows
	order, targets []int     // The large model's columns, with the aliased ones last; and those to fit.
	place          []int     // Of each column, in one of those or the other.
	norms          []float64 // By place.
}

// eachRow splits every row into the large model's entries, by place, and a value for each target.
func (r *regression) eachRow(use func(x []Entry, y []float64)) {
	x, y := []Entry(nil), make([]float64, len(r.targets))
	r.each(r.covering+2*len(r.order), func(row []Entry) {
		x = x[:0]
		clear(y)
		for _, e := range row {
			if at := r.place[e.Column]; e.Column < len(r.order) {
				x = append(x, Entry{at, e.Value})
			} else if at >= 0 {
				y[at] = e.Value
			}
		}
		use(x, y)
	})
}

func (r *regression) factor(ctx context.Context) (*linalg.Cholesky, error) {
	gram := linalg.New(len(r.order), len(r.order))
	r.eachRow(func(x []Entry, _ []float64) {
		for _, a := range x {
			add(gram.Row(a.Column), a.Value, x)
		}
	})
	for a := range r.order {
		r.norms = append(r.norms, math.Sqrt(*gram.At(a, a)))
	}
	factor, err := linalg.Factor(ctx, gram, linalg.Doubtful)
	if err != nil {
		return nil, err
	}
	return factor, factor.Refine(ctx, func(v []float64) ([]float64, error) {
		product := make([]float64, len(v))
		r.eachRow(func(x []Entry, _ []float64) { add(product, Dot(x, v), x) })
		return product, ctx.Err()
	}, r.norms)
}

func add(dst []float64, scale float64, entries []Entry) {
	for _, e := range entries {
		dst[e.Column] += scale * e.Value
	}
}

// residuals returns what the coefficients leave of each target: its products with the columns, and its squared norm.
func (r *regression) residuals(coef linalg.Matrix) (products linalg.Matrix, squares []float64) {
	products, squares = linalg.New(coef.Rows, coef.Cols), make([]float64, coef.Rows)
	r.eachRow(func(x []Entry, y []float64) {
		for k, value := range y {
			left := value - Dot(x, coef.Row(k))
			add(products.Row(k), left, x)
			squares[k] += left * left
		}
	})
	return products, squares
}

// regress sets the fit of each target, or returns an [*Error] for one that the large model's columns do not determine.
func regress(ctx context.Context, fits [][]Entry, all *rows, targets []int, aliased func(column int) bool) error {
	r := &regression{rows: all, targets: targets, place: slices.Repeat([]int{-1}, all.large.columns+all.small.columns+1)}
	for _, late := range []bool{false, true} {
		for j := range all.large.columns {
			if aliased(j) == late {
				r.place[j], r.order = len(r.order), append(r.order, j)
			}
		}
	}
	for k, j := range targets {
		r.place[j] = k
	}
	bytes := 8 * float64(len(r.order)) * float64(len(r.order)+2*len(targets))
	if err := (memory.Limit{}).Check(bytes, "proving that the models are nested", "write the smaller with the larger's terms"); err != nil {
		return err
	}
	factor, err := r.factor(ctx)
	if err != nil {
		return err
	}
	coef := linalg.New(len(targets), len(r.order))
	products, whole := r.residuals(coef)
	var left []float64
	for range 3 { // The later steps refine the first.
		for k := range targets {
			factor.SolveOnStrong(products.Row(k))
		}
		coef.Add(products)
		products, left = r.residuals(coef)
	}
	for k, target := range targets {
		rounding := 0.0
		for a, c := range coef.Row(k) {
			size := math.Abs(c) * r.norms[a]
			if rounding += 1e-14 * size; size > 1e-12*math.Sqrt(whole[k]) {
				fits[target] = append(fits[target], Entry{r.order[a], c})
			}
		}
		if !(math.Sqrt(left[k]) <= tolerance*math.Sqrt(whole[k])+rounding) {
			return r.cannotExpress(target)
		}
	}
	return nil
}
