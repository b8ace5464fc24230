package train_test

import (
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/glmx/glmx/internal/closedform"
	"github.com/glmx/glmx/model"
	"github.com/glmx/glmx/table"
	"github.com/glmx/glmx/train"
)

// long marks a numerical sweep, which the race detector would slow for no gain.
func long(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("a long sweep")
	}
}

func mustFit(t *testing.T, source table.Source, config train.Config) *model.Model {
	t.Helper()
	result, err := train.Fit(t.Context(), source, config)
	if err != nil {
		t.Fatal(err)
	}
	return result.Model
}

// all returns the coefficients by output, each with its intercept first.
func all(m *model.Model) (coef []float64) {
	width := len(m.Coef) / m.Outputs()
	for k, intercept := range m.Intercept {
		coef = append(append(coef, intercept), m.Coef[k*width:][:width]...)
	}
	return coef
}

func stdErrors(m *model.Model) (errors []float64) {
	for _, c := range m.Summary.Coefficients {
		errors = append(errors, *c.StdError)
	}
	return errors
}

type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

func requireClose(t failer, what string, got, want []float64, tolerance float64) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("%s: %d values, want %d", what, len(got), len(want))
	}
	for i := range want {
		if !(math.Abs(got[i]-want[i]) <= tolerance*(math.Abs(want[i])+1e-2)) {
			t.Fatalf("%s[%d] = %.12g, want %.12g", what, i, got[i], want[i])
		}
	}
}

// oracle is the closed form, which shares no code with a fit.
func oracle(m *model.Model, rows table.Slices) closedform.Loop {
	loop := closedform.Loop{Family: m.Family, Y: rows.Y}
	for _, x := range rows.X {
		loop.X = append(loop.X, append([]float64{1}, x...))
	}
	return loop
}

// newtonCheck returns a fit's relative excess, the exact Newton step from it, and its exact standard errors.
func newtonCheck(t *testing.T, m *model.Model, rows table.Slices) (excess float64, step, errors []float64) {
	t.Helper()
	loop, coef := oracle(m, rows), all(m)
	grad, _ := loop.Gradient(t.Context(), coef)
	hessian, _ := loop.Hessian(t.Context(), coef)
	for j := 1; j < len(coef); j++ {
		grad[j] += m.Summary.Lambda * coef[j]
		hessian[j*len(coef)+j] += m.Summary.Lambda
	}
	var (
		factor  mat.Cholesky
		inverse mat.SymDense
		product mat.VecDense
	)
	if !factor.Factorize(mat.NewSymDense(len(coef), hessian)) {
		t.Fatal("the Hessian is singular")
	}
	_ = factor.InverseTo(&inverse) // It only warns of a large condition number.
	product.MulVec(&inverse, mat.NewVecDense(len(grad), grad))
	for j := range coef {
		errors = append(errors, math.Sqrt(inverse.At(j, j)/float64(len(rows.Y))))
	}
	return mat.Dot(&product, mat.NewVecDense(len(grad), grad)) / 2 / m.Summary.Objective, product.RawVector().Data, errors
}

// worstViolation is the largest entry of the smallest subgradient of an elastic net, over lambda.
func worstViolation(t *testing.T, m *model.Model, rows table.Slices, lambda, l1Ratio float64) float64 {
	t.Helper()
	coef := all(m)
	grad, _ := oracle(m, rows).Gradient(t.Context(), coef)
	for j, c := range coef {
		switch g := grad[j] + lambda*(1-l1Ratio)*c; {
		case j%(len(coef)/m.Outputs()) == 0:
			grad[j] = math.Abs(grad[j])
		case c == 0:
			grad[j] = max(0, math.Abs(g)-lambda*l1Ratio)
		default:
			grad[j] = math.Abs(g + math.Copysign(lambda*l1Ratio, c))
		}
	}
	return slices.Max(grad) / lambda
}
