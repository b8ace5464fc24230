package solve_test

import (
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/glmx/glmx/internal/solve"
)

// Columns that are uncorrelated have the Hessian CᵀDC, where C adds each one's mean to the intercept.
func TestADiagonalInvertsTheHessianOfUncorrelatedColumns(t *testing.T) {
	d := solve.Diagonal{
		Runs:     []solve.Run{{From: 0, To: 3, Intercept: true}, {From: 3, To: 5, Intercept: true}, {From: 5, To: 7}},
		Mean:     []float64{0, 4, -2, 0, 7, 0, 0},
		Variance: []float64{0.25, 3, 0.5, 2, 9, 5, 0.1},
	}
	centring := mat.DenseCopyOf(mat.NewDiagDense(7, []float64{1, 1, 1, 1, 1, 1, 1}))
	centring.Set(0, 1, 4)
	centring.Set(0, 2, -2)
	centring.Set(3, 4, 7)
	var hessian mat.Dense
	hessian.Product(centring.T(), mat.NewDiagDense(7, d.Variance), centring)

	want := normals(rand.New(rand.NewPCG(5, 5)), 7)
	got := times(&hessian, want)
	d.Solve(got)
	requireClose(t, "all free", got, want, 1e-12)

	want[2], want[6], d.Variance[2], d.Variance[6] = 0, 0, 0, 0
	got = times(&hessian, want)
	d.Solve(got)
	requireClose(t, "two held", got, want, 1e-12)
}
