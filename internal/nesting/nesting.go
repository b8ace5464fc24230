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
	combinations, others := make([][]Entry, len(signatures)), []int(nil) // By place in a row.
	for column := first; column < len(signatures); column++ {
		signature := signatures[column]
		if j, found := same[signature]; found {
			combinations[column] = []Entry{{j, 1}}
		} else if math.IsNaN(signature) {
			return Map{}, rows.cannotExpress(column)
		} else if signature != 0 {
			others = append(others, column)
		}
	}
	if others != nil {
		if err := regress(ctx, combinations, rows, others, aliased); err != nil {
			return Map{}, err
		}
	}
	return Map{Columns: combinations[first : len(combinations)-1], Offset: combinations[len(combinations)-1]}, nil
}

func (r *rows) cannotExpress(column int) error {
	names := r.small.model.ColumnNames()
	if !r.small.model.NoIntercept {
		names = slices.Insert(names, 0, model.InterceptName)
	}
	if k := column - r.large.columns; k < len(names) {
		return &Error{"the smaller's " + words.Quote(names[k])}
	}
	return &Error{"the difference in their offsets"}
}

// Dot applies a combination to a value for each column.
func Dot(combination []Entry, values []float64) (sum float64) {
	for _, e := range combination {
		sum += e.Value * values[e.Column]
	}
	return sum
}
