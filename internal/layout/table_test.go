package layout_test

import (
	"fmt"

	"github.com/glmx/glmx/internal/layout"
)

// Japanese letters take two cells of a terminal, and control characters are spelt out.
func ExampleTable() {
	fmt.Print(layout.Table{Header: []string{"name", "n"}, Rows: [][]string{{"年齢", "10"}, {"a\x1b[2J", "2"}}})
	// Output:
	// name       n
	// 年齢      10
	// a\x1b[2J   2
}
