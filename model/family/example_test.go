package family_test

import (
	"context"
	"fmt"
	"log"

	"github.com/gomlx/gomlx/core/graph"

	"github.com/glmx/glmx/model/family"
	"github.com/glmx/glmx/model/link"
	"github.com/glmx/glmx/table"
	"github.com/glmx/glmx/train"
)

// Student's t with 4 degrees of freedom gives a regression that shrugs off an outlier.
func ExampleNew() {
	student := family.New("student-4", link.Identity, func(y, eta *graph.Node) *graph.Node {
		return graph.MulScalar(graph.Log1p(graph.DivScalar(graph.Square(graph.Sub(y, eta)), 4)), 2.5)
	})
	rows := table.Slices{X: [][]float64{{0}, {1}, {2}, {3}, {4}, {5}, {6}}, Y: []float64{1, 3, 5, 50, 9, 11, 13}}
	fit, err := train.Fit(context.Background(), rows, train.Config{Family: student})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("y = %.1f + %.1f x\n", fit.Model.Intercept[0], fit.Model.Coef[0])
	// Output: y = 1.0 + 2.0 x
}
