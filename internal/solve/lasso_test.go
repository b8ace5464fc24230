package solve_test

import (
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

// eachLasso gives a test a way to start each kind of search from zero.
func eachLasso(t *testing.T, test func(t *testing.T, start func(*testing.T, *regression) *solve.Lasso)) {
	for name, kind := range map[string]regression{"a Hessian": {}, "one that grows": {extends: true}, "products": {hessianCost: math.Inf(1)}, "products first": {hessianCost: 20}} {
		t.Run(name, func(t *testing.T) {
			test(t, func(t *testing.T, r *regression) *solve.Lasso {
				r.hessianCost, r.extends = kind.hessianCost, kind.extends
				lasso := solve.Lasso{Loss: r, Life: 1.5}
				if _, err := lasso.Start(t.Context(), make([]float64, r.x.RawMatrix().Cols)); err != nil {
					t.Fatal(err)
				}
				return &lasso
			})
		})
	}
}

func requireSameZeros(t *testing.T, got, want []float64) {
	t.Helper()
	for j := range want {
		if (got[j] == 0) != (want[j] == 0) {
			t.Fatalf("coefficient %d is %g, want %g", j, got[j], want[j])
		}
	}
}

func TestOnOrthonormalColumnsAPathIsSoftThresholding(t *testing.T) {
	const rows, columns = 40, 12
	rng := rand.New(rand.NewPCG(2, 2))
	r := &regression{rowLoss: squares, x: conditioned(rng, rows, columns, 1), y: normals(rng, rows)}
	eachLasso(t, func(t *testing.T, start func(*testing.T, *regression) *solve.Lasso) {
		lasso := start(t, r)
		for _, c := range []struct{ l1, ridge float64 }{{10, 0}, {0.2, 0}, {0.1, 0.5}, {0.01, 0}, {0.15, 0}} {
			pen := uniform(columns, c.l1, c.ridge)
			pen.L1[0], pen.Ridge[0] = 0, 0
			want := times(r.x.T(), r.y)
			for j, sum := range want {
				want[j] = math.Copysign(max(0, math.Abs(sum)/rows-pen.L1[j]), sum) / (1 + pen.Ridge[j])
			}
			result, err := lasso.Minimize(t.Context(), pen, solve.Options{Tol: 1e-13})
			if err != nil {
				t.Fatal(err)
			}
			requireClose(t, fmt.Sprint(c), result.Coef, want, 1e-6)
			requireSameZeros(t, result.Coef, want)
		}
	})
}

func TestALassoReachesAPlantedOptimum(t *testing.T) {
	eachLasso(t, func(t *testing.T, start func(*testing.T, *regression) *solve.Lasso) {
		for name, loss := range losses {
			for _, c := range []struct {
				columns              int
				condition, l1, ridge float64
			}{
				{10, 10, 0.01, 0}, {10, 100, 0.01, 0.01}, {10, 1e8, 1e-6, 0},
				{90, 10, 0.003, 0}, // More than the first working set holds.
			} {
				t.Run(fmt.Sprint(name, c), func(t *testing.T) {
					rng := rand.New(rand.NewPCG(3, 3))
					best, pen := normals(rng, c.columns), uniform(c.columns, c.l1, c.ridge)
					pen.L1[0], pen.Ridge[0] = 0, 0
					for j := 2; j < len(best); j += 4 {
						best[j] = 0
					}
					floats.Scale(3/floats.Norm(best, 2), best)
					r := planted(t, rng, loss, conditioned(rng, 30+2*c.columns, c.columns, c.condition), best, pen)
					for _, options := range []solve.Options{{Tol: 1e-5}, {Tol: 1e-10, Polish: true}} {
						result, err := start(t, r).Minimize(t.Context(), pen, options)
						if err != nil {
							t.Fatal(err)
						}
						if requireOptimal(t, r, pen, result, best, options.Tol); options.Polish {
							requireSameZeros(t, result.Coef, best)
						}
					}
				})
			}
		}
	})
}

// With more columns than rows there is no closed form, so the optimality conditions decide.
func TestAWideLassoMeetsItsConditions(t *testing.T) {
	const rows, columns, l1 = 30, 400, 0.1
	rng := rand.New(rand.NewPCG(4, 4))
	r := &regression{rowLoss: squares, x: mat.NewDense(rows, columns, normals(rng, rows*columns)), y: normals(rng, rows)}
	eachLasso(t, func(t *testing.T, start func(*testing.T, *regression) *solve.Lasso) {
		result, err := start(t, r).Minimize(t.Context(), uniform(columns, l1, 0), solve.Options{Tol: 1e-12})
		if err != nil {
			t.Fatal(err)
		}
		grad := make([]float64, columns)
		_, _ = r.Eval(t.Context(), grad, result.Coef)
		for j, c := range result.Coef {
			if c == 0 && math.Abs(grad[j]) > l1+1e-6 || c != 0 && !(math.Abs(grad[j]+math.Copysign(l1, c)) < 1e-6) {
				t.Errorf("coefficient %d is %g, with a slope of %g", j, c, grad[j])
			}
		}
	})
}

func TestALassoThatFailsSaysWhy(t *testing.T) {
	r, best := plantedSmooth(t, logistic, 100, uniform(8, 0, 0))
	eachLasso(t, func(t *testing.T, start func(*testing.T, *regression) *solve.Lasso) {
		lasso, pen := start(t, r), uniform(len(best), 1e-3, 0)
		result, err := lasso.Minimize(t.Context(), pen, solve.Options{Tol: 1e-12, MaxIter: 1})
		if !errors.Is(err, solve.ErrIterations) || result.Iterations != 1 {
			t.Fatalf("error %v after %d iterations", err, result.Iterations)
		}
		requireClose(t, "the last point's objective", []float64{result.Objective}, []float64{r.under(pen, result.Coef)}, 1e-14)
		if _, err := lasso.Start(t.Context(), append(make([]float64, 7), math.NaN())); !errors.Is(err, solve.ErrStart) {
			t.Errorf("from NaN: %v", err)
		}
	})
}

// shaped returns a penalty with groups of up to four, or bounds, or both.
func shaped(rng *rand.Rand, size int, l1, ridge float64, grouped, bounded bool) penalty.Penalty {
	pen := uniform(size, l1, ridge)
	pen.L1[0], pen.Ridge[0] = 0, 0
	if order := rng.Perm(size - 1); grouped {
		pen.Groups = make([][]int, size)
		for len(order) > 0 {
			group := order[:min(len(order), 1+rng.IntN(4))]
			order = order[len(group):]
			slices.Sort(group)
			for k := range group {
				group[k]++
				pen.Groups[group[k]], pen.L1[group[k]] = group, l1*(0.5+rng.Float64())
			}
		}
	}
	for j := 0; bounded && j < size; j++ {
		pen.Lower = append(pen.Lower, []float64{math.Inf(-1), -0.2, 0}[rng.IntN(3)])
		pen.Upper = append(pen.Upper, []float64{math.Inf(1), math.Inf(1), 0.3}[rng.IntN(3)])
	}
	return pen
}

func TestGroupsAndBoundsMeetTheirConditions(t *testing.T) {
	eachLasso(t, func(t *testing.T, start func(*testing.T, *regression) *solve.Lasso) {
		for seed := range uint64(60) {
			rng := rand.New(rand.NewPCG(seed, 6))
			columns, grouped := 5+rng.IntN(40), seed%3 > 0
			r := &regression{rowLoss: squares, x: conditioned(rng, 50, columns, math.Pow(10, 4*rng.Float64())), y: normals(rng, 50)}
			l1 := math.Pow(10, -1-2*rng.Float64())
			if seed%6 == 0 {
				l1 = 0
			}
			pen := shaped(rng, columns, l1, 0.01*float64(rng.IntN(2)), grouped, seed%3 < 2)
			result, err := start(t, r).Minimize(t.Context(), pen, solve.Options{Tol: 1e-12, Polish: true})
			if err != nil {
				t.Fatalf("seed %d: %v", seed, err)
			}
			grad := make([]float64, columns)
			_, _ = r.Eval(t.Context(), grad, result.Coef)
			if pen.Residuals(grad, result.Coef, slices.Clone(grad)); !(floats.Norm(grad, math.Inf(1)) < 1e-6) {
				t.Errorf("seed %d: the residuals are %.1g", seed, grad)
			}
			for j, c := range result.Coef {
				if pen.Clip(j, c) != c {
					t.Errorf("seed %d: coefficient %d is %g, beyond its bounds", seed, j, c)
				}
			}
		}
	})
}
