package objective_test

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/gomlx/gomlx/core/graph"
	"gonum.org/v1/gonum/diff/fd"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/glmx/glmx/internal/backend"
	"github.com/glmx/glmx/internal/backend/backendtest"
	"github.com/glmx/glmx/internal/design"
	"github.com/glmx/glmx/internal/objective"
	"github.com/glmx/glmx/model/family"
	"github.com/glmx/glmx/model/link"
)

func gradient(f func([]float64) float64, at []float64) []float64 {
	return fd.Gradient(nil, f, at, &fd.Settings{Formula: fd.Central, Step: 1e-5})
}

func hessian(f func([]float64) float64, at []float64) *mat.SymDense {
	var h mat.SymDense
	fd.Hessian(&h, f, at, &fd.Settings{Formula: fd.Central, Step: 2e-4})
	return &h
}

func checkSums(t *testing.T, f fixture) {
	t.Helper()
	sums := must(f.Pass(t.Context(), f.coef))
	requireClose(t, "loss", sums[:1], []float64{f.loss(f.coef)}, 1e-12)
	requireClose(t, "gradient", sums[1:], gradient(f.loss, f.coef), 1e-7)

	rng := rand.New(rand.NewPCG(2, 2))
	elsewhere, v := normals(rng, len(f.coef), 0.3), normals(rng, len(f.coef), 1) // The last pass's eta will not do there.
	var want mat.VecDense
	want.MulVec(hessian(f.loss, elsewhere), mat.NewVecDense(len(v), v))
	requireClose(t, "Hessian times a vector", must(f.HessianTimes(t.Context(), elsewhere, v)), want.RawVector().Data, 1e-5)
}

func TestSumsMatchFiniteDifferences(t *testing.T) {
	backendtest.StandIn(t, backendtest.Run, 0) // A GPU's graphs sum levels in another way.
	for _, kind := range []string{backend.Go, backend.CUDA} {
		for name, of := range twins {
			for _, form := range []string{dense, levels, sparse} {
				t.Run(strings.Join([]string{kind, name, form}, ", "), func(t *testing.T) { checkSums(t, newFixture(t, kind, form, of, 53, 24)) })
			}
		}
	}
}

func TestEveryBackendGivesThoseSums(t *testing.T) {
	backendtest.Each(t, func(t *testing.T, kind string) { checkSums(t, newFixture(t, kind, levels, twins["theta"], 53, 24)) })
}

func column(vectors [][]float64, row int) (values []float64) {
	for _, vector := range vectors {
		values = append(values, vector[row])
	}
	return values
}

func TestValuesByRowMatchFiniteDifferences(t *testing.T) {
	for name, of := range twins {
		t.Run(name, func(t *testing.T) {
			ctx, f, outputs := t.Context(), newFixture(t, backend.Go, levels, of, 53, 24), of.Outputs()
			eta, losses, slopes := must(f.Eta(ctx, f.coef)), must(f.ByRow(ctx, f.coef, objective.Loss, 0)), must(f.ByRow(ctx, f.coef, objective.Slope, 0))
			squares := make([]float64, outputs*outputs)
			for i, w := range f.Weight {
				at := f.predictors(i, f.coef)
				loss, slope := f.rowLoss(i)(at), gradient(f.rowLoss(i), at)
				if w > 0 {
					loss -= w * of.Saturated(f.Y[i])
					for k := range squares {
						squares[k] += slope[k/outputs] * slope[k%outputs] / w
					}
				}
				requireClose(t, "eta", column(eta, i), at[:outputs], 1e-12)
				requireClose(t, "loss", column(losses, i), []float64{loss}, 1e-12)
				requireClose(t, "slopes", column(slopes, i), slope, 1e-8)
			}
			requireClose(t, "squares of slopes", must(f.SlopeSquares(ctx, f.coef)), squares, 1e-8)
			for l := range of.Predictors {
				curvatures := must(f.ByRow(ctx, f.coef, objective.Observed, l))
				for i := range f.Y {
					requireClose(t, "curvatures", column(curvatures, i), mat.Row(nil, l, hessian(f.rowLoss(i), f.predictors(i, f.coef))), 1e-5)
				}
			}
			if passes := f.Meter.Passes.Load(); passes != 1 {
				t.Errorf("%d passes at one point", passes)
			}
		})
	}
}

// It is (dmu/deta)² over the variance.
func TestTheExpectedCurvatureIsTheWorkingWeight(t *testing.T) {
	be, etas := must(backend.Open(backend.Go)), []float64{0.2, 1, 2.5}
	for _, c := range []struct {
		family family.Family
		weight func(eta float64) float64
	}{
		{family.Logistic(), func(eta float64) float64 { return 1 / (2 + 2*math.Cosh(eta)) }},
		{family.Binomial(link.Probit), func(eta float64) float64 {
			return math.Exp(-eta*eta) / (2 * math.Pi) * 4 / (math.Erfc(eta/math.Sqrt2) * math.Erfc(-eta/math.Sqrt2))
		}},
		{family.Gamma(link.Log), func(float64) float64 { return 1 }},
		{family.Poisson(link.Identity), func(eta float64) float64 { return 1 / eta }},
		{family.Poisson(link.Sqrt), func(float64) float64 { return 4 }},
		{family.Gaussian(link.Inverse), func(eta float64) float64 { return math.Pow(eta, -4) }},
		{family.NegativeBinomial(link.Log, 3), func(eta float64) float64 { return 1 / (math.Exp(-eta) + 1.0/3) }},
		{family.Tweedie(link.Log, 1.5), func(eta float64) float64 { return math.Exp(eta / 2) }},
	} {
		got := must(objective.OnEta(t.Context(), be, c.family.Likelihood(), objective.Expected, [][]float64{etas}, []float64{1, 0.1, 0.6}, []float64{1, 2, 3}))
		requireClose(t, c.family.Name(), got, []float64{c.weight(etas[0]), 2 * c.weight(etas[1]), 3 * c.weight(etas[2])}, 1e-12)
	}
}

func TestOtherRowsAreScoredWithNoPass(t *testing.T) {
	ctx, f := t.Context(), newFixture(t, backend.Go, dense, twins["classes"], 53, 24)
	held, rows := f, objective.Rows{Y: make([]float64, len(f.Y)), Weight: make([]float64, len(f.Y)), Offset: f.Offset}
	for i, w := range f.Weight {
		if w == 0 {
			rows.Y[i], rows.Weight[i] = float64(i%3), 2
		}
	}
	held.Objective = must(objective.New(ctx, f.X, f.Likelihood, rows, f.Meter))
	defer held.Free()
	want := held.loss(f.coef)
	got := []float64{must(f.LossOn(ctx, held.Objective, f.coef)), floats.Sum(must(f.LossesOn(ctx, held.Objective, f.coef))), float64(f.Meter.Passes.Load())}
	requireClose(t, "the loss, twice, and the passes", got, []float64{want, want, 1}, 1e-12)
}

func TestADevicesGramMatrixMatchesADenseOne(t *testing.T) {
	backendtest.StandIn(t, backendtest.Run, 0)
	f := newFixture(t, backend.CUDA, dense, twins["logistic"], 2*design.ThinPeriod+20, 2*design.ThinPeriod)
	for _, o := range []*objective.Objective{f.Objective, f.Thinned()} {
		for _, coef := range [][]float64{nil, f.coef} {
			want := mat.NewSymDense(columns, nil)
			for i, w := range f.Weight {
				if coef != nil {
					w /= 2 + 2*math.Cosh(f.predictors(i, coef)[0])
				}
				if !o.IsThinned() || i%design.ThinPeriod < design.ThinRun {
					want.SymRankOne(want, w, f.x.RowView(i))
				}
			}
			requireClose(t, "Gram", must(o.DeviceGram(t.Context(), coef)).Data, mat.DenseCopyOf(want).RawMatrix().Data, 1e-11)
		}
	}
}

func TestADeviceThatRoundsIsFoundOut(t *testing.T) {
	for name, breaksAt := range map[string]int{"sound": 0, "rounding": 1} {
		t.Run(name, func(t *testing.T) {
			backendtest.StandIn(t, backendtest.Compute, breaksAt)
			err := newFixture(t, backend.CUDA, levels, twins["theta"], 53, 24).AgreesWithCPU(t.Context())
			if _, isFault := errors.AsType[*backend.Fault](err); isFault != (breaksAt > 0) || !isFault && err != nil {
				t.Errorf("error %v", err)
			}
		})
	}
}

func TestHalfDeviancesKeepTheirDigitsUnderHugeCounts(t *testing.T) {
	const y = 1e12
	for _, off := range []float64{1e-7, -3e-6, 1e-4} {
		eta := math.Log(y) + off
		got := must(objective.OnEta(t.Context(), must(backend.Open(backend.Go)), family.Poisson("").Likelihood(), objective.Loss, [][]float64{{eta}}, []float64{y}, []float64{1}))
		off = eta - math.Log(y)
		requireClose(t, "half the deviance", got, []float64{y * (math.Expm1(off) - off)}, 1e-7)
	}
}

func TestTheLeastLossIsFoundBySearch(t *testing.T) {
	search := func(l link.Link, loss func(y, eta *graph.Node) *graph.Node) (fixture, func(float64) float64, error) {
		f := newFixture(t, backend.Go, dense, twin{Likelihood: family.New("own", l, loss).Likelihood(), draw: twins["theta"].draw}, 53, 24)
		least, err := f.Saturated(t.Context())
		return f, least, err
	}
	for _, l := range []link.Link{link.Log, link.Identity} { // Under the second, it starts far from the answer.
		f, least, err := search(l, func(y, eta *graph.Node) *graph.Node { return graph.Sub(graph.Exp(eta), graph.Mul(y, eta)) })
		if err != nil {
			t.Fatal(err)
		}
		for _, y := range slices.DeleteFunc(slices.Clone(f.Y), math.IsNaN) {
			requireClose(t, "a Poisson count's", []float64{least(y)}, []float64{y - y*math.Log(max(y, 1))}, 1e-12)
		}
	}
	if _, _, err := search(link.Identity, graph.Sub); err == nil || !strings.Contains(err.Error(), "no least value") {
		t.Errorf("for a loss that falls for ever: %v", err)
	}
}
