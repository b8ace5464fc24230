package train_test

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/glmx/glmx/internal/simulate"
	"github.com/glmx/glmx/model"
	"github.com/glmx/glmx/model/family"
	"github.com/glmx/glmx/model/link"
	"github.com/glmx/glmx/table"
	"github.com/glmx/glmx/train"
)

// A block is the objective in the intercepts and the first few columns, with all else held. Its
// losses are written out here, and share no code with a fit.
type block struct {
	loss      func(y float64, eta, slope, curvature []float64) float64
	x, rest   [][]float64 // By row: 1 and the centred columns; each output's eta from the others.
	y         []float64
	l1, ridge float64
}

const blockWidth = 4

func lossOf(m *model.Model) func(y float64, eta, slope, curvature []float64) float64 {
	if m.Multinomial() {
		return func(y float64, eta, slope, curvature []float64) float64 {
			total := floats.LogSumExp(eta)
			for k := range eta {
				slope[k] = math.Exp(eta[k] - total)
			}
			for k, p := range slope {
				floats.ScaleTo(curvature[k*len(eta):][:len(eta)], -p, slope)
				curvature[k*len(eta)+k] += p
			}
			slope[int(y)]--
			return total - eta[int(y)]
		}
	}
	return func(y float64, eta, slope, curvature []float64) float64 {
		switch mean := m.Link.Mean(eta[0]); m.Family {
		case "poisson":
			slope[0], curvature[0] = mean-y, mean
			return mean - y*eta[0]
		case "gamma":
			slope[0], curvature[0] = 1-y/mean, y/mean
			return y/mean + eta[0]
		default:
			slope[0], curvature[0] = mean-y, mean*link.Logit.Mean(-eta[0])
			return max(eta[0], 0) - y*eta[0] + math.Log1p(math.Exp(-math.Abs(eta[0])))
		}
	}
}

func newBlock(m *model.Model, rows table.Slices, lambda, l1Ratio float64) (b block, coef []float64) {
	b = block{loss: lossOf(m), y: rows.Y, l1: lambda * l1Ratio, ridge: lambda * (1 - l1Ratio)}
	centre, width := rows.X[len(rows.X)-1][:blockWidth-1], len(rows.X[0])
	for k, intercept := range m.Intercept {
		own := m.Coef[k*width:][:len(centre)]
		coef = append(append(coef, intercept+floats.Dot(own, centre)), own...)
	}
	for _, x := range rows.X {
		rest := make([]float64, m.Outputs())
		for k := range rest {
			rest[k] = floats.Dot(x[len(centre):], m.Coef[k*width:][len(centre):width])
		}
		b.x, b.rest = append(b.x, append([]float64{1}, floats.SubTo(make([]float64, len(centre)), x[:len(centre)], centre)...)), append(b.rest, rest)
	}
	return b, coef
}

// at returns the objective and, if asked, the derivatives of its smooth part.
func (b block) at(coef, grad []float64, hessian *mat.Dense) (value float64) {
	outputs, share := len(coef)/blockWidth, 1/float64(len(b.y))
	eta, slope, curvature := make([]float64, outputs), make([]float64, outputs), make([]float64, outputs*outputs)
	for i, x := range b.x {
		for k := range eta {
			eta[k] = b.rest[i][k] + floats.Dot(x, coef[k*blockWidth:][:blockWidth])
		}
		value += share * b.loss(b.y[i], eta, slope, curvature)
		for a := range grad {
			grad[a] += share * slope[a/blockWidth] * x[a%blockWidth]
			for c, row := 0, hessian.RawRowView(a); c < len(row); c++ {
				row[c] += share * curvature[a/blockWidth*outputs+c/blockWidth] * x[a%blockWidth] * x[c%blockWidth]
			}
		}
	}
	for a, c := range coef {
		if a%blockWidth > 0 {
			value += b.l1*math.Abs(c) + b.ridge*c*c/2
		}
		if a%blockWidth > 0 && grad != nil {
			grad[a] += b.ridge * c
			hessian.Set(a, a, hessian.At(a, a)+b.ridge)
		}
	}
	return value
}

// newtonStep is exact within the orthant that the signs give.
func (b block) newtonStep(coef []float64) (step, signs []float64) {
	grad, hessian := make([]float64, len(coef)), mat.NewDense(len(coef), len(coef), nil)
	b.at(coef, grad, hessian)
	signs = make([]float64, len(coef))
	for a, c := range coef {
		hessian.Set(a, a, hessian.At(a, a)*(1+1e-13)) // A softmax has a flat direction.
		switch {
		case a%blockWidth == 0 || b.l1 == 0:
		case c != 0:
			signs[a] = math.Copysign(1, c)
		case math.Abs(grad[a]) > b.l1:
			signs[a] = -math.Copysign(1, grad[a])
		default:
			hessian.Set(a, a, 1e300)
		}
		grad[a] = -grad[a] - b.l1*signs[a]
	}
	var solution mat.VecDense
	_ = solution.SolveVec(hessian, mat.NewVecDense(len(grad), grad)) // It only warns of a large condition number.
	return solution.RawVector().Data, signs
}

// gain is how much exact steps take off the objective.
func (b block) gain(coef []float64) float64 {
	first := b.at(coef, nil, nil)
	least := first
	for fell := true; fell; {
		step, signs := b.newtonStep(coef)
		fell = false
		for share := 1.0; share > 1e-4 && !fell; share /= 3 {
			next := floats.AddScaledTo(make([]float64, len(coef)), coef, share, step)
			for a, sign := range signs {
				if next[a]*sign < 0 {
					next[a] = 0
				}
			}
			if value := b.at(next, nil, nil); value < least-1e-12*math.Abs(least) {
				coef, least, fell = next, value, true
			}
		}
	}
	return first - least
}

// awkward changes the first columns so that an estimate of the curvature misleads.
var awkward = map[string]func(rng *rand.Rand, rows table.Slices){
	// All that one column says is now in the small difference between two.
	"twins": func(rng *rand.Rand, rows table.Slices) {
		apart := math.Pow(10, 2+1.5*rng.Float64())
		for _, x := range rows.X {
			x[1] *= apart
			x[0] += x[1]
		}
	},
	"times": func(rng *rand.Rand, rows table.Slices) {
		for _, x := range rows.X {
			x[1] = 1.7e9 + 3e7*rng.Float64()
			x[0] = x[1] + 3600*x[0]
		}
	},
	// One row holds nearly all of a column's curvature, until its own fades.
	"a far row": func(rng *rand.Rand, rows table.Slices) {
		rows.X[rng.IntN(len(rows.X)-1)][0] = math.Copysign(1e5, rng.NormFloat64())
	},
	"a rare flag": func(rng *rand.Rand, rows table.Slices) {
		first := rng.IntN(len(rows.X) / 2)
		for i, x := range rows.X {
			if x[2] = 0; i >= first && i < first+len(rows.X)/100 {
				x[2] = 1
			}
		}
	},
}

func TestAwkwardFitsAreOptimalOnEveryApproximatePath(t *testing.T) {
	long(t)
	tall, softmax := simulate.Spec{Rows: 120_000, Columns: 10, Signal: 1.5}, family.Multinomial()
	counts, amounts := simulate.Spec{Rows: 120_000, Columns: 10, Family: "poisson"}, simulate.Spec{Rows: 120_000, Columns: 10, Family: "gamma", Signal: 0.5}
	for path, c := range map[string]struct {
		spec   simulate.Spec
		config train.Config
	}{
		"sampled":           {tall, train.Config{Vcov: "none"}},
		"sampled, observed": {amounts, train.Config{Family: family.Gamma(link.Log), Lambda: 1e-5}},
		"sampled lasso":     {tall, train.Config{Lambda: 1e-4, L1Ratio: 1}},
		"elastic net":       {counts, train.Config{Family: family.Poisson(link.Log), Lambda: 1e-3, L1Ratio: 0.5}},
		"streamed ridge":    {tall, train.Config{Lambda: 1e-6, Memory: tiny}},
		"streamed lasso":    {tall, train.Config{Lambda: 1e-4, L1Ratio: 1, Memory: tiny}},
		"Kronecker":         {simulate.Spec{Rows: 4000, Columns: 50, Family: "multinomial", Classes: 6, Signal: 2}, train.Config{Family: softmax, Lambda: 1e-5}},
		"orthant":           {simulate.Spec{Rows: 5000, Columns: 16, Family: "multinomial", Classes: 14}, train.Config{Family: softmax, Lambda: 1e-4, L1Ratio: 1}},
	} {
		for name, change := range awkward {
			t.Run(path+"/"+name, func(t *testing.T) {
				t.Parallel()
				spec := c.spec
				spec.Seed = uint64(len(path) * len(name))
				rows := spec.Slices()
				change(rand.New(rand.NewPCG(spec.Seed, 1)), rows)
				m := mustFit(t, rows, c.config)
				b, coef := newBlock(m, rows, c.config.Lambda, c.config.L1Ratio)
				if excess := b.gain(coef) / m.Summary.Objective; !(excess <= 1e-8) {
					t.Errorf("exact steps lower the objective by a share of %.2g", excess)
				}
			})
		}
	}
}

func TestEveryPointOfAnAwkwardPathIsOptimal(t *testing.T) {
	long(t)
	for name, spec := range map[string]simulate.Spec{"tall": {Rows: 60_000, Columns: 20}, "screened": {Rows: 1000, Columns: 1500, Active: 100, Signal: 3}} {
		rows := spec.Slices()
		awkward["twins"](rand.New(rand.NewPCG(1, 1)), rows)
		path, err := train.FitPath(t.Context(), rows, train.PathConfig{Lambdas: floats.LogSpan(make([]float64, 12), 0.2, 0.01)})
		if err != nil {
			t.Fatal(err)
		}
		for i, point := range path.Points {
			m, _ := path.Model(i)
			b, coef := newBlock(m, rows, point.Lambda, 1)
			if excess := b.gain(coef) / point.Objective; !(excess <= 3e-7) {
				t.Errorf("%s, point %d: exact steps lower the objective by a share of %.2g", name, i, excess)
			}
		}
	}
}

// The check above can fail: it finds what a fit that is cut short leaves.
func TestExactStepsImproveARoughFit(t *testing.T) {
	rows := simulate.Spec{Rows: 2000, Columns: 5}.Slices()
	m := mustFit(t, rows, train.Config{Lambda: 1e-3, L1Ratio: 1})
	m.Coef[0] += 1e-3
	if b, coef := newBlock(m, rows, 1e-3, 1); !(b.gain(coef)/m.Summary.Objective > 1e-8) {
		t.Error("no better point was found")
	}
}

func TestUnixSecondsInAProductConverge(t *testing.T) {
	for _, spec := range []simulate.Spec{{Rows: 300, Columns: 2}, {Rows: 70_000, Columns: 2}, {Rows: 900, Columns: 2, Family: "multinomial", Classes: 3}} {
		t.Run(fmt.Sprint(spec.Rows), func(t *testing.T) {
			rows, config := spec.Slices(), train.Config{Formula: "y ~ x1 * x2"}
			if spec.Classes > 0 {
				config.Family = family.Multinomial()
			}
			for _, x := range rows.X { // Whole numbers, so that the shift below is exact.
				x[0], x[1] = math.Round(16*x[0])/16, math.Round(3*x[1])
			}
			want := mustFit(t, rows, config)
			for _, x := range rows.X {
				x[0] = 1.7e9 + 16*x[0]
			}
			got := mustFit(t, rows, config)
			requireClose(t, "deviance", []float64{got.Summary.Deviance}, []float64{want.Summary.Deviance}, 1e-9)
			requireClose(t, "the product's error", []float64{16 * stdErrors(got)[3]}, stdErrors(want)[3:4], 1e-5)
		})
	}
}

func TestSeparationOnAFewRowsIsFoundAmongManyCoefficients(t *testing.T) {
	long(t)
	rows := simulate.Spec{Rows: 30_000, Columns: 130, Family: "multinomial", Classes: 41, Signal: 0.3}.Slices()
	for i, x := range rows.X {
		// The flag is set in every class but one.
		if x[0] = 0; i < 600 && rows.Y[i] != 7 {
			x[0] = 1
		}
	}
	_, err := train.Fit(t.Context(), rows, train.Config{Family: family.Multinomial(), Vcov: "none"})
	if separation, ok := errors.AsType[*train.SeparationError](err); !ok || !slices.Contains(separation.Columns, "x1") {
		t.Error(err)
	}
}

func TestALassoOnTripletsAndCopiesConvergesQuickly(t *testing.T) {
	for seed := range uint64(8) {
		rows := simulate.Spec{Rows: 600, Columns: 4, Seed: seed}.Slices()
		for _, x := range rows.X {
			x[1], x[2], x[3] = x[0]+1e-6*x[1], x[0]+1e-3*x[2], x[0]
		}
		m := mustFit(t, rows, train.Config{Lambda: 1e-7, L1Ratio: 1, MaxIter: 30})
		if b, coef := newBlock(m, rows, 1e-7, 1); !(b.gain(coef) <= 1e-8*m.Summary.Objective) {
			t.Errorf("seed %d: exact steps lower the objective", seed)
		}
		if _, err := train.FitPath(t.Context(), rows, train.PathConfig{}); err != nil {
			t.Errorf("seed %d: %v", seed, err)
		}
	}
}
