package objective_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/gomlx/gomlx/core/graph"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/glmx/glmx/internal/backend"
	"github.com/glmx/glmx/internal/design"
	"github.com/glmx/glmx/internal/likelihood"
	"github.com/glmx/glmx/internal/objective"
	"github.com/glmx/glmx/model/family"
	"github.com/glmx/glmx/model/link"
)

// A twin is a likelihood, and its loss in plain Go given all the predictors of a row.
type twin struct {
	*likelihood.Likelihood
	loss func(y float64, at []float64) float64
	draw func(rng *rand.Rand) float64
}

func lgamma(x float64) float64 {
	value, _ := math.Lgamma(x)
	return value
}

var twins = map[string]twin{
	"logistic": {
		family.Logistic().Likelihood(),
		func(y float64, at []float64) float64 { return math.Log1p(math.Exp(at[0])) - y*at[0] },
		(*rand.Rand).Float64,
	},
	"gamma": {
		family.Gamma(link.Log).Likelihood(),
		func(y float64, at []float64) float64 { return y*math.Exp(-at[0]) + at[0] },
		(*rand.Rand).ExpFloat64,
	},
	"classes": {
		family.Multinomial().Likelihood().Of([]string{"a", "b", "c"}),
		func(y float64, at []float64) float64 { return floats.LogSumExp(at) - at[int(y)] },
		func(rng *rand.Rand) float64 { return float64(rng.IntN(3)) },
	},
	"theta": { // The negative log-likelihood, less that of a Poisson count whose mean is y.
		family.NegativeBinomial(link.Log, 0).Likelihood(),
		func(y float64, at []float64) float64 {
			mu, theta := math.Exp(at[0]), math.Exp(at[1])
			return lgamma(theta) - lgamma(y+theta) + theta*math.Log1p(mu/theta) + y*math.Log1p(theta/mu) + y*math.Log(max(y, 1)) - y
		},
		func(rng *rand.Rand) float64 { return float64(rng.IntN(6)) },
	},
	"two outputs, two scalars and a constant": {
		&likelihood.Likelihood{
			Key: "mixed", Constants: []float64{0.7}, Saturated: func(float64) float64 { return 0 },
			Predictors: []likelihood.Predictor{{Name: "a"}, {Name: "b"}, {Name: "c", Scalar: true}, {Name: "d", Scalar: true}},
			Loss: func(in likelihood.Operands) *graph.Node {
				a, b := graph.Slice(in.Eta, graph.AxisElem(0)), graph.Slice(in.Eta, graph.AxisElem(1))
				residual := graph.Sub(graph.Mul(in.Y, in.Scalars[2]), graph.Mul(a, in.Scalars[1]))
				return graph.Mul(graph.Square(residual), graph.Exp(graph.Sub(b, in.Scalars[0])))
			},
		},
		func(y float64, at []float64) float64 {
			residual := 0.7*y - at[0]*at[3]
			return residual * residual * math.Exp(at[1]-at[2])
		},
		(*rand.Rand).NormFloat64,
	},
}

// The ways to store X.
const (
	dense  = "dense"
	levels = "levels"
	sparse = "sparse"
)

const columns = 5

// A fixture is an objective on random rows, and a point to evaluate it at.
type fixture struct {
	*objective.Objective
	twin twin
	x    *mat.Dense // As stored.
	coef []float64
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// store takes an intercept, three columns of which a row has at most one, and a number.
func store(t *testing.T, be *backend.Backend, form string, x *mat.Dense, height int) *design.Matrix {
	rows, _ := x.Dims()
	if form == sparse {
		all := make([]design.SparseRow, rows)
		for i := range all {
			for j, v := range x.RawRowView(i)[1:] {
				if v != 0 {
					all[i] = design.SparseRow{Index: append(all[i].Index, int32(1+j)), Value: append(all[i].Value, v)}
				}
			}
		}
		return must(design.NewSparse(t.Context(), be, all, nil, columns, 1, true))
	}
	places, width := []int{1, 2, 3, 4}, 0
	if form == levels {
		places, width = []int{4}, 1
	}
	b, stats := design.NewBuilder(be, height, len(places), true), make([]design.Stats, len(places))
	b.FixShifts(make([]float64, len(places)))
	for place, j := range places {
		stats[place] = must(b.Run(0, rows).Put(place, mat.Col(nil, j, x), nil))
	}
	if b.Arrange(columns, places, width, true); width > 0 {
		must(0, b.PutIndexed(t.Context(), 0, rows, func(_, row int, index []int32, value []float64) error {
			index[0] = design.NoColumn
			for j := 1; j <= 3; j++ {
				if x.At(row, j) != 0 {
					index[0], value[0] = int32(j), x.At(row, j)
				}
			}
			return nil
		}))
	}
	return must(b.Finish(rows, stats))
}

func normals(rng *rand.Rand, count int, scale float64) []float64 {
	values := make([]float64, count)
	for i := range values {
		values[i] = scale * rng.NormFloat64()
	}
	return values
}

// newFixture gives some rows no weight, and a response that is NaN.
func newFixture(t *testing.T, kind, form string, of twin, rows, height int) fixture {
	rng := rand.New(rand.NewPCG(1, 1))
	f := fixture{twin: of, x: mat.NewDense(rows, columns, nil)}
	labels := objective.Rows{Y: make([]float64, rows), Weight: make([]float64, rows)}
	for i := range rows {
		f.x.Set(i, rng.IntN(4), rng.NormFloat64())
		f.x.Set(i, 0, 1)
		f.x.Set(i, 4, rng.NormFloat64())
		if labels.Y[i] = math.NaN(); i%5 != 2 {
			labels.Y[i], labels.Weight[i] = of.draw(rng), 0.5+rng.Float64()
		}
	}
	if form != sparse {
		labels.Offset = normals(rng, rows, 0.3)
	}
	x := store(t, must(backend.Open(kind)), form, f.x, height)
	t.Cleanup(x.Free)
	f.Objective = must(objective.New(t.Context(), x, of.Likelihood, labels, new(objective.Meter)))
	t.Cleanup(f.Free)
	outputs := of.Outputs()
	f.coef = normals(rng, outputs*columns+len(of.Predictors)-outputs, 0.3)
	return f
}

// predictors returns those of a row.
func (f fixture) predictors(row int, coef []float64) (at []float64) {
	for range f.twin.Outputs() {
		eta := floats.Dot(f.x.RawRowView(row), coef[:columns])
		if f.Offset != nil {
			eta += f.Offset[row]
		}
		at, coef = append(at, eta), coef[columns:]
	}
	return append(at, coef...)
}

// rowLoss is weighted.
func (f fixture) rowLoss(row int) func(at []float64) float64 {
	return func(at []float64) float64 {
		if f.Weight[row] == 0 {
			return 0
		}
		return f.Weight[row] * f.twin.loss(f.Y[row], at)
	}
}

func (f fixture) loss(coef []float64) (sum float64) {
	for row := range f.Y {
		sum += f.rowLoss(row)(f.predictors(row, coef))
	}
	return sum
}

func requireClose(t *testing.T, what string, got, want []float64, tolerance float64) {
	t.Helper()
	if !floats.EqualApprox(got, want, tolerance) {
		t.Fatalf("%s:\n got %.10g\nwant %.10g", what, got, want)
	}
}
