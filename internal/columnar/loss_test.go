package columnar_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/glmx/glmx/internal/backend"
	"github.com/glmx/glmx/internal/backend/backendtest"
	"github.com/glmx/glmx/internal/columnar"
	"github.com/glmx/glmx/internal/design"
	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/internal/objective"
	"github.com/glmx/glmx/internal/optimum"
	"github.com/glmx/glmx/internal/solve"
	"github.com/glmx/glmx/internal/tally"
	"github.com/glmx/glmx/model/family"
	"github.com/glmx/glmx/model/link"
)

const rows, columns = 2500, 12

var watched = []int{0, 7, 2, 9, 4}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// eachTwin gives a test the same fold of some sparse rows as a pass sees it, and as a loss on the watched columns.
func eachTwin(t *testing.T, test func(t *testing.T, passes *optimum.Problem, loss *columnar.Loss)) {
	backendtest.Each(t, func(t *testing.T, kind string) {
		for _, f := range []family.Family{family.Binomial(link.Probit), family.NegativeBinomial(link.Log, 2)} {
			ctx, rng, entries, labels := t.Context(), rand.New(rand.NewPCG(1, 1)), make([]design.SparseRow, rows), objective.Rows{}
			for i := range entries {
				for _, j := range slices.Sorted(slices.Values(rng.Perm(columns - 1)[:rng.IntN(5)])) {
					entries[i].Index, entries[i].Value = append(entries[i].Index, int32(1+j)), append(entries[i].Value, float64(1+rng.IntN(3)))
				}
				labels.Y, labels.Weight = append(labels.Y, float64(rng.IntN(2))), append(labels.Weight, float64(rng.IntN(3)))
				labels.Offset = append(labels.Offset, rng.Float64())
			}
			x := must(design.NewSparse(ctx, must(backend.Start(kind)), entries, nil, columns, 1, true))
			whole := must(tally.InMemory(ctx, must(tally.NewResident(ctx, x, f.Likelihood(), tally.Labels{Rows: labels}, new(objective.Meter)))))
			fold := must(whole.Through(ctx, tally.Fold{Rows: rng.Perm(rows)[:400]}))
			if loss := must(fold.ByColumns(ctx, 1)); loss != nil { // A GPU has none.
				must(0, loss.Watch(ctx, watched))
				test(t, optimum.NewProblem(fold, true), loss)
				loss.Free()
			}
			fold.Free()
			whole.Free()
			x.Free()
		}
	})
}

func spread(own []float64) []float64 {
	whole := make([]float64, columns)
	linalg.Place(whole, watched, own)
	return whole
}

func requireClose(t *testing.T, what string, got, want []float64) {
	t.Helper()
	if !floats.EqualApprox(got, want, 1e-11) {
		t.Fatalf("%s:\n got %.14g\nwant %.14g", what, got, want)
	}
}

func numbers(b solve.DualBound) []float64 { return []float64{b.Quadratic, b.CurvatureChange, b.Norm} }

func TestTheLossIsThatOfAPass(t *testing.T) {
	eachTwin(t, func(t *testing.T, passes *optimum.Problem, loss *columnar.Loss) {
		ctx, coef, v := t.Context(), []float64{-0.3, 0.2, 0, -0.1, 0.4}, []float64{1, -2, 0.5, 0, 3}
		grad, want := make([]float64, len(coef)), make([]float64, columns)
		requireClose(t, "the value", []float64{must(loss.Eval(ctx, grad, coef))}, []float64{must(passes.Eval(ctx, want, spread(coef)))})
		requireClose(t, "the gradient", grad, linalg.Pick(want, watched))
		requireClose(t, "the fold's score", []float64{must(loss.HeldOut(ctx, coef))}, []float64{must(passes.HeldOut(ctx, spread(coef)))})

		slopes := linalg.New(1, rows)
		must(0, loss.Slopes(ctx, slopes.Row(0), coef))
		requireClose(t, "the other columns", must(loss.Gradients(ctx, linalg.Indices(columns), slopes)).Flat(), want)

		product := linalg.Pick(must(passes.HessianTimes(ctx, spread(coef), spread(v))), watched)
		requireClose(t, "a product", must(loss.HessianTimes(ctx, coef, v)), product)
		h := must(loss.Hessian(ctx, coef, []int{0, 1, 2}))
		requireClose(t, "a Hessian that has grown", h.Bordered(must(h.Extend(ctx, []int{3, 4}))).TransposeTimes(v), product)
		requireClose(t, "a bound", numbers(must(loss.NewtonBound(ctx, coef, v, 0))), numbers(must(passes.NewtonBound(ctx, spread(coef), spread(v), 0))))
	})
}

func TestANewtonStepsDualPointProvesItsEndFarBetterThanItsStart(t *testing.T) {
	eachTwin(t, func(t *testing.T, passes *optimum.Problem, loss *columnar.Loss) {
		ctx := t.Context()
		best := must(passes.Without(func(j int) bool { return !slices.Contains(watched, j) }).Find(ctx, solve.Options{Tol: 1e-14, Polish: true}))
		coef, step := linalg.Pick(best.Coef, watched), make([]float64, len(watched))
		floats.AddConst(0.02, coef)
		before := must(loss.Eval(ctx, step, coef)) - best.Objective
		h := must(loss.Hessian(ctx, coef, linalg.Indices(len(coef))))
		must(linalg.Factor(ctx, h.Matrix, 0)).Solve(step)
		from := slices.Clone(coef)
		floats.Sub(coef, step)
		excess := must(loss.Eval(ctx, step, coef)) - best.Objective
		for _, bound := range []solve.DualBound{must(h.BoundBehind(ctx, from)), must(loss.NewtonBoundBehind(ctx, from))} {
			if gap := bound.Gap(0, math.Inf(1)); !(excess <= gap && gap < before/100) {
				t.Errorf("the excess falls from %g to %g, and the gap is %g", before, excess, gap)
			}
		}
		must(loss.Eval(ctx, step, coef))
		if bound := must(h.BoundBehind(ctx, from)); !math.IsInf(bound.Quadratic, 1) {
			t.Errorf("with the start's rows gone, the bound is %+v", bound)
		}
	})
}
