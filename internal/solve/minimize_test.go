package solve_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/glmx/glmx/internal/penalty"
	"github.com/glmx/glmx/internal/solve"
)

func eachMethod(t *testing.T, test func(t *testing.T, method solve.Method)) {
	for _, method := range []solve.Method{solve.Auto, solve.Newton, solve.LBFGS, solve.GradientDescent} {
		t.Run(string(method), func(t *testing.T) { test(t, method) })
	}
}

func plantedSmooth(t *testing.T, loss rowLoss, condition float64, pen penalty.Penalty) (r *regression, best []float64) {
	rng := rand.New(rand.NewPCG(1, 1))
	best = normals(rng, 8)
	r = planted(t, rng, loss, conditioned(rng, 60, len(best), condition), best, pen)
	r.ridge = pen
	return r, best
}

func TestEveryMethodReachesAPlantedOptimum(t *testing.T) {
	eachMethod(t, func(t *testing.T, method solve.Method) {
		for name, loss := range losses {
			for _, condition := range []float64{1, 1e3, 1e10} {
				for _, pen := range []penalty.Penalty{{}, uniform(8, 0, 0.01/condition)} {
					if method == solve.GradientDescent && condition > 1e3 {
						continue
					}
					t.Run(fmt.Sprintf("%s, condition %g, ridge %t", name, condition, !pen.IsNone()), func(t *testing.T) {
						r, best := plantedSmooth(t, loss, condition, pen)
						for _, tol := range []float64{1e-4, 1e-8, 1e-12} {
							result, err := solve.Minimize(t.Context(), r, make([]float64, len(best)), solve.Options{Method: method, Tol: tol})
							if err != nil {
								t.Fatal(err)
							}
							requireOptimal(t, r, pen, result, best, tol)
						}
					})
				}
			}
		}
	})
}

// oneInFour has odds of 1/3 without the treatment, and of 3 with it.
func oneInFour() (r *regression, best []float64) {
	x := mat.NewDense(8, 2, []float64{1, 0, 1, 0, 1, 0, 1, 0, 1, 1, 1, 1, 1, 1, 1, 1})
	return &regression{rowLoss: logistic, x: x, y: []float64{1, 0, 0, 0, 1, 1, 1, 0}}, []float64{-math.Log(3), math.Log(9)}
}

func TestPolishingGivesAnOddsRatioFromAnyStart(t *testing.T) {
	eachMethod(t, func(t *testing.T, method solve.Method) {
		r, best := oneInFour()
		for _, given := range [][]float64{{0, 0}, {8, -20}, best} { // From the second, Newton's full steps diverge.
			start, trace := slices.Clone(given), []float64{r.under(r.ridge, given)}
			result, err := solve.Minimize(t.Context(), r, start, solve.Options{Method: method, Tol: 1e-3, Polish: true, Trace: func(i int, objective float64) {
				if i != len(trace) || objective > trace[i-1]+1e-14 {
					t.Errorf("iteration %d gives %g after %g", i, objective, trace)
				}
				trace = append(trace, objective)
			}})
			if err != nil || !slices.Equal(start, given) || result.Iterations != len(trace)-1 {
				t.Fatalf("from %g: error %v, start %g, and %d iterations of which %d were traced", given, err, start, result.Iterations, len(trace)-1)
			}
			requireClose(t, "coefficients", result.Coef, best, 1e-7)
		}
	})
}

func TestNewtonSolvesAQuadraticInOneStep(t *testing.T) {
	r, best := plantedSmooth(t, squares, 1e6, penalty.Penalty{})
	result, err := solve.Minimize(t.Context(), r, make([]float64, len(best)), solve.Options{Method: solve.Newton, Tol: 1e-10})
	if err != nil || result.Iterations != 1 {
		t.Fatalf("%d iterations (%v)", result.Iterations, err)
	}
	requireClose(t, "coefficients", result.Coef, best, 1e-9)
}

// timid takes the curvature to be far greater than it is, so that every point looks optimal.
type timid struct{ solve.Factor }

func (f timid) Solve(x []float64) {
	f.Factor.Solve(x)
	floats.Scale(1e-12, x)
}

// An estimate of the Hessian may steer, but may not stop a search.
func TestAPoorFactorCannotEndASearchEarly(t *testing.T) {
	for name, loss := range losses {
		r, best := plantedSmooth(t, loss, 1e8, penalty.Penalty{})
		for kind, steer := range map[string]func(solve.Factor, []float64) solve.Factor{
			"timid": func(exact solve.Factor, _ []float64) solve.Factor { return timid{exact} },
			"diagonal": func(_ solve.Factor, coef []float64) solve.Factor {
				d, _ := r.Diagonal(t.Context(), coef)
				return d
			},
		} {
			t.Run(name+", "+kind, func(t *testing.T) {
				r.steer = steer
				result, err := solve.Minimize(t.Context(), r, make([]float64, len(best)), solve.Options{Tol: 1e-10})
				if err != nil {
					t.Fatal(err)
				}
				requireOptimal(t, r, r.ridge, result, best, 1e-10)
			})
		}
	}
}

func TestOutOfIterationsTheLastPointComesWithAnError(t *testing.T) {
	eachMethod(t, func(t *testing.T, method solve.Method) {
		r, best := plantedSmooth(t, logistic, 100, penalty.Penalty{})
		start := make([]float64, len(best))
		result, err := solve.Minimize(t.Context(), r, start, solve.Options{Method: method, Tol: 1e-12, MaxIter: 2})
		if !errors.Is(err, solve.ErrIterations) || !solve.Stuck(err) || result.Iterations != 2 {
			t.Fatalf("error %v after %d iterations", err, result.Iterations)
		}
		if value := r.under(r.ridge, result.Coef); value != result.Objective || !(value < r.under(r.ridge, start)) {
			t.Errorf("it reports %g at a point with %g, from %g", result.Objective, value, r.under(r.ridge, start))
		}
	})
}

func TestASearchThatCannotGoOnSaysWhy(t *testing.T) {
	r, _ := oneInFour()
	options := solve.Options{Tol: 1e-8}
	if _, err := solve.Minimize(t.Context(), r, []float64{math.NaN(), 0}, options); !errors.Is(err, solve.ErrStart) || !solve.Failed(err) || solve.Stuck(err) {
		t.Errorf("from NaN: %v", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	if _, err := solve.Minimize(ctx, r, []float64{0, 0}, solve.Options{Tol: 1e-8, Trace: func(int, float64) { cancel() }}); !errors.Is(err, context.Canceled) || solve.Failed(err) {
		t.Errorf("cancelled: %v", err)
	}
	r.value = func(y, eta float64) float64 { // The start is on the edge of the domain, and the slope points out of it.
		if eta != 0 {
			return math.NaN()
		}
		return logistic.value(y, eta)
	}
	if result, err := solve.Minimize(t.Context(), r, []float64{0, 0}, options); !errors.Is(err, solve.ErrStalled) || !slices.Equal(result.Coef, []float64{0, 0}) {
		t.Errorf("with nowhere to go: %g, %v", result.Coef, err)
	}
}

func TestARunawayIsPutToTheCaller(t *testing.T) {
	r, _ := oneInFour()
	r.y[7] = 1 // Now every treated row recovers.
	separated := errors.New("separated")
	_, err := solve.Minimize(t.Context(), r, []float64{0, 0}, solve.Options{Tol: 1e-4, Settle: true, Diverging: func(direction []float64, last bool) error {
		if !last && direction[1] > 1e6*math.Abs(direction[0]) {
			return separated
		}
		return nil
	}})
	if !errors.Is(err, separated) {
		t.Errorf("error %v", err)
	}
}
