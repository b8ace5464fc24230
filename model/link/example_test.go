package link_test

import (
	"fmt"

	"github.com/glmx/glmx/model/link"
)

func Example() {
	fmt.Printf("%.3f %.3f\n", link.Logit.Mean(0), link.Probit.Eta(0.975))
	// Output: 0.500 1.960
}
