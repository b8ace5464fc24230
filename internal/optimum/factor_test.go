package optimum

import (
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/glmx/glmx/internal/cost"
	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/internal/solve"
	"github.com/glmx/glmx/internal/tally"
)

// requireInverse checks that a factor undoes a product with the textbook's Hessian.
func requireInverse(t *testing.T, d data, p *Problem, coef []float64, factor solve.Factor, tolerance float64) {
	t.Helper()
	_, _, hessian := d.textbook(p, coef)
	v := floats.Span(make([]float64, len(p.Free)), -1, 2)
	var product mat.VecDense
	product.MulVec(hessian, mat.NewVecDense(len(v), v))
	got, want := slices.Repeat([]float64{7}, p.Size()), make([]float64, p.Size()) // Those that are held must come out as zero.
	linalg.Place(got, p.Free, product.RawVector().Data)
	linalg.Place(want, p.Free, v)
	factor.Solve(got)
	requireClose(t, "a solution", got, want, tolerance)
}

func TestADenseFactorInvertsTheHessian(t *testing.T) {
	coef := []float64{0, 0, 0, -1, 1, 0.5, 0.5, 0, -1}
	two, three := random(200, 3, drawn(coef[3:6]...)), random(200, 3, drawn(coef...))
	for _, p := range []*Problem{two.problem(t, logitModel), ridged(two.problem(t, logitModel), 0.3).WithoutColumns([]int{1})} {
		requireInverse(t, two, p, coef[3:6], must(p.Factor(t.Context(), coef[3:6])), 1e-10)
	}
	p := three.problem(t, threeWays)
	requireInverse(t, three, p, coef, must(p.newDense(t.Context(), tally.Fisher, coef, cost.Hessian{})), 1e-10)

	many := random(20_000, 3, drawn(coef[3:6]...))
	p = many.problem(t, logitModel)
	requireInverse(t, many, p, coef[3:6], must(p.newDense(t.Context(), tally.Fisher, coef[3:6], cost.Hessian{Rows: 5000})), 0.15)
}

// With one column besides the intercept, centring leaves nothing off the diagonal.
func TestADiagonalFactorIsExactForOneColumn(t *testing.T) {
	coef, d := []float64{-1, 1}, random(200, 2, drawn(-1, 1))
	for _, p := range []*Problem{d.problem(t, logitModel), ridged(d.problem(t, logitModel), 0.3)} {
		requireInverse(t, d, p, coef, must(p.Diagonal(t.Context(), coef)), 1e-10)
	}
}

// At the null model all rows have one curvature. With these shares its eigenvalues are the powers of two that the factor rounds to.
func TestAKroneckerFactorIsExactAtANullModel(t *testing.T) {
	class := 0
	d := random(200, 3, func(*rand.Rand, []float64) float64 {
		class++
		return float64(class % 4)
	})
	p := d.problem(t, threeWays.Of([]string{"a", "b", "c", "d"}))
	coef := make([]float64, p.Size())
	requireInverse(t, d, p, coef, must(p.newKronecker(t.Context(), coef, []int{0, 1, 2})), 1e-10)
}

// A factor from anywhere must bound the excess at any point, unless it says that it cannot.
func TestNoFactorsBoundIsBelowTheExcess(t *testing.T) {
	ctx, rng := t.Context(), rand.New(rand.NewPCG(2, 2))
	two, three := random(2000, 3, drawn(-1, 1, 0.5)), random(2000, 3, drawn(0, 0, 0, -1, 1, 0.5, 0.5, 0, -1))
	for name, c := range map[string]struct {
		data
		*Problem
	}{
		"logistic":        {two, two.problem(t, logitModel)},
		"logistic, ridge": {two, ridged(two.problem(t, logitModel), 0.05)},
		"classes":         {three, three.problem(t, threeWays)},
		"classes, ridge":  {three, ridged(three.problem(t, threeWays), 0.05)},
	} {
		best, least := c.newton(c.Problem)
		near := func(distance float64) []float64 {
			coef := slices.Clone(best)
			for _, j := range c.Free {
				coef[j] += distance * rng.NormFloat64()
			}
			return coef
		}
		factors := map[string]solve.Factor{
			"fresh":   must(c.newDense(ctx, tally.Fisher, best, cost.Hessian{})),
			"stale":   must(c.newDense(ctx, tally.Fisher, near(0.3), cost.Hessian{})),
			"sampled": must(c.newDense(ctx, tally.Fisher, near(0.01), cost.Hessian{Rows: 400})),
		}
		if c.Params.Outputs > 1 {
			factors["Kronecker"] = must(c.newKronecker(ctx, best, []int{0, 1, 2}))
		}
		for _, distance := range []float64{1e-5, 1e-3, 1e-2, 0.1, 1} {
			coef, grad := near(distance), make([]float64, len(best))
			excess := must(c.Eval(ctx, grad, coef)) - least
			for kind, factor := range factors {
				short, ample := 0.99*excess, 1e3*excess
				if gap := must(factor.Bound(ctx, coef, grad, short)).Gap(0, short); gap <= short {
					t.Errorf("%s, %s: a bound of %g on an excess of %g", name, kind, gap, excess)
				}
				if gap := must(factor.Bound(ctx, coef, grad, ample)).Gap(0, ample); distance == 1e-5 && !(gap <= ample) {
					t.Errorf("%s, %s: a bound of %g is of no use for an excess of %g", name, kind, gap, excess)
				}
			}
		}
	}
}
