package familytest_test

import (
	"fmt"

	"github.com/gomlx/gomlx/core/graph"

	"github.com/glmx/glmx/model/family"
	"github.com/glmx/glmx/model/family/familytest"
	"github.com/glmx/glmx/model/link"
)

func ExampleCheck() {
	exponential := family.New("exponential", link.Log, func(y, eta *graph.Node) *graph.Node {
		return graph.Add(eta, graph.Mul(y, graph.Exp(graph.Neg(eta))))
	}, family.WithSupport(family.Positive))
	fmt.Println(familytest.Check(exponential, []float64{0.1, 5}, []float64{-3, 0, 3}))
	// Output: <nil>
}
