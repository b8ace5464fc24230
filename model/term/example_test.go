package term_test

import (
	"fmt"

	"github.com/glmx/glmx/model/term"
)

// The term age:region has a column for each region but the first, and a row sets at most one of them.
func ExampleTerm_Entry() {
	inputs := []term.Input{{Name: "age"}, {Name: "region", Levels: []string{"east", "north", "west"}}}
	slopes := append(term.Plain("age", 0), term.Part{Label: "region", Factor: &term.Factor{Input: 1, First: 1, Width: 2}})
	column, value := slopes.Entry([]float64{40, 2}, 0)
	fmt.Println(slopes.ColumnName(inputs, column), value)
	// Output: age:region[west] 40
}
