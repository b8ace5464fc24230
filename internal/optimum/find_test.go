package optimum

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/gomlx/gomlx/core/graph"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/glmx/glmx/internal/likelihood"
	"github.com/glmx/glmx/internal/solve"
	"github.com/glmx/glmx/model/family"
	"github.com/glmx/glmx/model/link"
)

func eachMethod(t *testing.T, test func(t *testing.T, options solve.Options)) {
	for _, method := range []solve.Method{solve.Auto, solve.Newton, solve.LBFGS, solve.GradientDescent} {
		options := exactly
		options.Method = method
		t.Run(string(method), func(t *testing.T) { test(t, options) })
	}
}

// twoGroups has the first responses where a flag is 0, and the others where it is 1.
func twoGroups(without, with []float64) (d data) {
	for flag, responses := range [][]float64{without, with} {
		for _, y := range responses {
			d.add(y, 1, float64(flag))
		}
	}
	return d
}

// Under any link, a model with a coefficient for each group gives each its own mean.
func TestGroupsGetTheirOwnMeans(t *testing.T) {
	d := twoGroups([]float64{0.1, 0.3, 0.2}, []float64{0.9, 0.4, 0.6, 0.5})
	for _, f := range []family.Family{
		family.Logistic(), family.Binomial(link.CLogLog), family.Binomial(link.Log), family.Gaussian(link.Log), family.Poisson(link.Identity),
		family.Gamma(link.Inverse), family.InverseGaussian(link.Log), family.Tweedie(link.Sqrt, 1.5), family.NegativeBinomial(link.Log, 2),
	} {
		eachMethod(t, func(t *testing.T, options solve.Options) {
			eta := f.Link().Eta
			requireClose(t, f.Name(), found(t, d.problem(t, f.Likelihood()), options).Coef, []float64{eta(0.2), eta(0.6) - eta(0.2)}, 1e-6)
		})
	}
}

func TestFitsMatchATextbooksNewtonMethod(t *testing.T) {
	two, three := random(200, 3, drawn(-1, 1, 0.5)), random(200, 3, drawn(0, 0, 0, -1, 1, 0.5, 0.5, 0, -1))
	for name, c := range map[string]struct {
		data
		*Problem
	}{
		"logistic":                 {two, two.problem(t, logitModel)},
		"logistic, ridge":          {two, ridged(two.problem(t, logitModel), 0.1)},
		"logistic, a column held":  {two, two.problem(t, logitModel).WithoutColumns([]int{1})},
		"classes":                  {three, three.problem(t, threeWays)},
		"classes, symmetric ridge": {three, ridged(three.problem(t, threeWays), 0.1)},
	} {
		want, least := c.newton(c.Problem)
		t.Run(name, func(t *testing.T) {
			eachMethod(t, func(t *testing.T, options solve.Options) {
				result := found(t, c.Problem, options)
				requireClose(t, "the objective", []float64{result.Objective}, []float64{least}, 1e-12)
				for _, x := range c.x[:5] {
					requireClose(t, "probabilities", shares(x, result.Coef), shares(x, want), 1e-6)
				}
			})
		})
	}
}

func TestASampleGivesAStartNearTheOptimum(t *testing.T) {
	d := random(60_000, 3, drawn(-2, 1, 0.5))
	p := d.problem(t, logitModel)
	want, _ := d.newton(p)
	start, _, err := p.sampleOptimum(t.Context(), must(p.NullStarts(t.Context()))[0])
	if err != nil {
		t.Fatal(err)
	}
	requireClose(t, "the start", start, want, 0.1)
	if passes := p.Meter.Passes.Load(); passes != 0 {
		t.Errorf("it took %d passes over all the rows", passes)
	}
	requireClose(t, "the fit", found(t, p, exactly).Coef, want, 1e-7)
}

func TestTheFirstStartIsTheNullModel(t *testing.T) {
	counts := twoGroups([]float64{1, 5}, []float64{0, 10})
	exposed, weighted, cells := counts, twoGroups([]float64{0, 1}, []float64{2, 2}), data{}
	exposed.offset, weighted.weight = []float64{0, math.Log(2), math.Log(4), 0}, []float64{2, 1, 3, 5}
	cells.add(3, 2, 0) // No intercept, but the columns can make one.
	cells.add(5, 0, 4)
	poisson := family.Poisson(link.Log).Likelihood()
	for name, c := range map[string]struct {
		*Problem
		want []float64
	}{
		"counts":       {counts.problem(t, poisson), []float64{math.Log(4), 0}},
		"exposures":    {exposed.problem(t, poisson), []float64{math.Log(2), 0}},
		"classes":      {weighted.problem(t, threeWays), []float64{0, 0, math.Log(0.5), 0, math.Log(4), 0}},
		"no intercept": {cells.problem(t, family.Gamma(link.Identity).Likelihood()), []float64{2, 1}},
		"a scalar":     {counts.problem(t, family.NegativeBinomial(link.Sqrt, 0).Likelihood()), []float64{2, 0, 0}},
	} {
		requireClose(t, name, must(c.NullStarts(t.Context()))[0], c.want, 1e-12)
	}
	for _, d := range []data{counts, exposed} {
		exposures, deviance := []float64{1, 1, 1, 1}, 0.0
		for i, offset := range d.offset {
			exposures[i] = math.Exp(offset)
		}
		for i, y := range d.y {
			deviance += 2 * y * math.Log(max(y, 1)/(exposures[i]*16/floats.Sum(exposures)))
		}
		requireClose(t, "the null deviance", []float64{must(NullDeviance(t.Context(), d.problem(t, poisson).Set))}, []float64{deviance}, 1e-9)
	}
}

func TestAFitWithNoOptimumSaysWhy(t *testing.T) {
	var opposite data // One of the means is negative, whatever the coefficient.
	opposite.add(1, -1)
	opposite.add(1, 2)
	if _, err := opposite.problem(t, family.Gamma(link.Identity).Likelihood()).Find(t.Context(), exactly); !errors.Is(err, ErrNoStart) {
		t.Errorf("with no valid mean: %v", err)
	}
	zeros := twoGroups([]float64{0, 0}, []float64{3, 4})
	if _, err := zeros.problem(t, family.Poisson(link.Identity).Likelihood()).Find(t.Context(), exactly); !errors.Is(err, ErrBoundary) {
		t.Errorf("with a mean of zero: %v", err)
	}
}

func TestAConstraintKeepsItsSum(t *testing.T) {
	d := random(50, 3, func(rng *rand.Rand, x []float64) float64 { return x[1] - x[2] + rng.NormFloat64() })
	var substituted data // With b₂ = 3 - 2·b₁.
	for i, x := range d.x {
		substituted.add(d.y[i]-3*x[2], 1, x[1]-2*x[2])
	}
	want, _ := substituted.leastSquares()
	p := d.problem(t, family.Gaussian(link.Identity).Likelihood()).Constrained([]float64{0, 2, 1}, 2)
	requireClose(t, "coefficients", must(p.From(t.Context(), []float64{0, 0, 3}, exactly)).Coef, append(want, 3-2*want[1]), 1e-9)
}

// gaussian has a mean and the logarithm of a standard deviation, and declares nothing that it need not.
func gaussian(spread likelihood.Predictor) *likelihood.Likelihood {
	l := &likelihood.Likelihood{
		Name: "normal", Link: link.Identity, Key: "normal, " + spread.Name, Steepness: 2,
		Predictors: []likelihood.Predictor{{Name: "mean"}, spread},
		Saturated:  func(float64) float64 { return -10 },
		Start:      func(t likelihood.Totals) [][]float64 { return [][]float64{{t.MeanY, math.Log(t.SizeY)}} },
	}
	l.Loss = func(in likelihood.Operands) *graph.Node {
		mean, logSigma := graph.Slice(in.Eta, graph.AxisElem(0)), graph.Slice(in.Eta, graph.AxisElem(-1))
		if spread.Scalar {
			logSigma = in.Scalars[0]
		}
		z := graph.Mul(graph.Sub(in.Y, mean), graph.Exp(graph.Neg(logSigma)))
		return graph.Add(graph.MulScalar(graph.Square(z), 0.5), logSigma)
	}
	return l
}

func TestAScalarIsEstimatedWithTheCoefficients(t *testing.T) {
	for _, sigma := range []float64{0.01, 1, 300} {
		d := random(80, 3, func(rng *rand.Rand, x []float64) float64 { return 2 + x[1] - x[2] + sigma*rng.NormFloat64() })
		coef, variance := d.leastSquares()
		want, p := append(coef, math.Log(variance)/2), d.problem(t, gaussian(likelihood.Predictor{Name: "log sigma", Scalar: true}))
		eachMethod(t, func(t *testing.T, options solve.Options) {
			requireClose(t, "least squares, and its mean squared residual", found(t, p, options).Coef, want, 1e-6*max(1, sigma))
		})

		// The information is XᵀX/σ² for the coefficients, and 2 for the scalar.
		var eta, product mat.VecDense
		eta.MulVec(d.matrix(), mat.NewVecDense(3, []float64{1, 2, 3}))
		product.MulVec(d.matrix().T(), &eta)
		product.ScaleVec(1/variance/80, &product)
		got := append(product.RawVector().Data, 2*4)
		must(p.Information(t.Context(), want)).Solve(got)
		requireClose(t, "a solution by the information", got, []float64{1, 2, 3, 4}, 1e-8)
	}
}

func TestAScalarThatRunsOffGivesItsOwnError(t *testing.T) {
	tooWide := errors.New("too wide")
	l := gaussian(likelihood.Predictor{Name: "log sigma", Scalar: true, RunsOff: tooWide, Limit: func(likelihood.Totals) float64 { return 3 }})
	l.Start = func(likelihood.Totals) [][]float64 { return [][]float64{{0, 0}} }
	for sigma, want := range map[float64]error{10: nil, 1000: tooWide} {
		d := twoGroups([]float64{-sigma, sigma}, []float64{-sigma, sigma})
		if _, err := d.problem(t, l).Find(t.Context(), exactly); !errors.Is(err, want) {
			t.Errorf("with a spread of %g: error %v, want %v", sigma, err, want)
		}
	}
}

func TestTwoPredictorsEachHaveTheirColumns(t *testing.T) {
	without, with := []float64{1, 2, 4, 3.5, 0}, []float64{10, 30, -5, 12, 7, 21}
	p := twoGroups(without, with).problem(t, gaussian(likelihood.Predictor{Name: "log spread"}))
	mean0, sigma0 := stat.PopMeanStdDev(without, nil)
	mean1, sigma1 := stat.PopMeanStdDev(with, nil)
	coef, variance := twoGroups(without, with).leastSquares()
	eachMethod(t, func(t *testing.T, options solve.Options) {
		requireClose(t, "each group's mean and spread", found(t, p, options).Coef, []float64{mean0, mean1 - mean0, math.Log(sigma0), math.Log(sigma1 / sigma0)}, 1e-6)
		even := p.Without(func(j int) bool { return j == 3 })
		requireClose(t, "with one spread", found(t, even, options).Coef, slices.Concat(coef, []float64{math.Log(variance) / 2, 0}), 1e-6)
	})
}
