// Package nesting proves that one model's columns are combinations of another's, from their terms alone.
//
// It compares them on made-up rows in which all that is not arithmetic, such as log(x) or x > 5, varies
// freely. Real rows are a special case of those, so what holds there holds in any data.
package nesting

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/internal/memory"
	"github.com/glmx/glmx/internal/words"
	"github.com/glmx/glmx/model"
)

// An Entry is a multiple of one column. Columns are counted with the intercept's.
type Entry struct {
	Column int
	Value  float64
}

// A Map writes the smaller model in the columns of the larger.
type Map struct {
	Columns [][]Entry
	Offset  []Entry // The smaller's offset less the larger's.
}

// An Error names something of the smaller model that the larger cannot express.
type Error struct{ What string }

func (e *Error) Error() string {
	return fmt.Sprintf("the models are not nested: the larger cannot express %s; compare their AIC", e.What)
}

// tolerance is the share of a column's norm that may be left unexplained.
const tolerance = 1e-9

// Within returns the map, which uses the large model's aliased columns only where it must.
func Within(ctx context.Context, small, large *model.Model, aliased func(column int) bool) (Map, error) {
	rows := newRows(small, large)
	first, signatures := rows.large.columns, rows.signatures()
	same := make(map[float64]int, first)
	for j, signature := range signatures[:first] {
		if !aliased(j) {
			same[signature] = j
		}
	}
	combinations, others := make([][]Entry, len(signatures)-first), []int(nil)
	for k, signature := range signatures[first:] {
		if j, found := same[signature]; math.IsNaN(signature) {
			return Map{}, &Error{describe(small, k)}
		} else if found {
			combinations[k] = []Entry{{j, 1}}
		} else if signature != 0 {
			others = append(others, first+k)
		}
	}
	if others != nil {
		order := make([]int, 0, first+len(others))
		for _, late := range []bool{false, true} {
			for j := range first {
				if aliased(j) == late {
					order = append(order, j)
				}
			}
		}
		order = append(order, others...)
		fits, stray, err := rows.regress(ctx, order, first)
		if err != nil {
			return Map{}, err
		} else if stray >= 0 {
			return Map{}, &Error{describe(small, stray-first)}
		}
		for k, column := range others {
			combinations[column-first] = fits[k]
		}
	}
	return Map{Columns: combinations[:len(combinations)-1], Offset: combinations[len(combinations)-1]}, nil
}

func describe(small *model.Model, column int) string {
	names := small.ColumnNames()
	if !small.NoIntercept {
		names = slices.Insert(names, 0, model.InterceptName)
	}
	if column == len(names) {
		return "the difference in their offsets"
	}
	return "the smaller's " + words.Quote(names[column])
}

// regress fits each column of order after the first so many by those. Stray is one that they do not determine, or -1.
func (r *rows) regress(ctx context.Context, order []int, first int) (fits [][]Entry, stray int, err error) {
	size := float64(len(order))
	if err := memory.Check(ctx, 8*size*size, "proving that the models are nested", "write the smaller with the larger's terms"); err != nil {
		return nil, 0, err
	}
	place := slices.Repeat([]int{-1}, r.large.columns+r.small.columns+1)
	for a, j := range order {
		place[j] = a
	}
	each := func(use func(row []Entry)) {
		r.each(r.covering+2*len(order), func(row []Entry) {
			row = slices.DeleteFunc(row, func(e Entry) bool { return place[e.Column] < 0 })
			for k := range row {
				row[k].Column = place[row[k].Column]
			}
			use(row)
		})
	}
	gram := linalg.New(len(order), len(order))
	each(func(row []Entry) {
		for _, a := range row {
			sums := gram.Row(a.Column)
			for _, b := range row {
				sums[b.Column] += a.Value * b.Value
			}
		}
	})
	negligible := make([]float64, len(order))
	for a := range negligible {
		negligible[a] = tolerance * tolerance * *gram.At(a, a)
	}
	factor, err := linalg.Factor(ctx, gram, 1e-7)
	if err == nil {
		err = factor.Refine(ctx, func(v []float64) ([]float64, error) {
			product := make([]float64, len(v))
			each(func(row []Entry) {
				sum := Dot(row, v)
				for _, e := range row {
					product[e.Column] += sum * e.Value
				}
			})
			return product, ctx.Err()
		}, negligible)
	}
	for a := first; err == nil && a < len(order); a++ {
		if _, weak := slices.BinarySearch(factor.Weak, a); !weak {
			return nil, order[a], nil
		}
		var fit []Entry
		for b, v := range factor.Remainder(a)[:first] {
			if v*v*negligible[b] > 1e-24*negligible[a] { // Less is rounding.
				fit = append(fit, Entry{order[b], -v})
			}
		}
		fits = append(fits, fit)
	}
	return fits, -1, err
}

// Dot applies a combination to a value for each column.
func Dot(combination []Entry, values []float64) (sum float64) {
	for _, e := range combination {
		sum += e.Value * values[e.Column]
	}
	return sum
}
