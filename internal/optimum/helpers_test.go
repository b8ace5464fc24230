package optimum

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/glmx/glmx/internal/backend"
	"github.com/glmx/glmx/internal/design"
	"github.com/glmx/glmx/internal/likelihood"
	"github.com/glmx/glmx/internal/objective"
	"github.com/glmx/glmx/internal/penalty"
	"github.com/glmx/glmx/internal/solve"
	"github.com/glmx/glmx/internal/tally"
	"github.com/glmx/glmx/model/family"
)

var (
	exactly    = solve.Options{Tol: 1e-12, Polish: true}
	threeWays  = family.Multinomial().Likelihood().Of([]string{"a", "b", "c"})
	logitModel = family.Logistic().Likelihood()
)

// data are rows to fit. If the first column is all ones, it is the intercept's.
type data struct {
	x                 [][]float64
	y, weight, offset []float64
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (d *data) add(y float64, x ...float64) { d.x, d.y = append(d.x, x), append(d.y, y) }

// random has an intercept, and normal columns of which the second depends on the first.
func random(rows, columns int, respond func(rng *rand.Rand, x []float64) float64) (d data) {
	rng := rand.New(rand.NewPCG(1, 1))
	for range rows {
		x := []float64{1}
		for len(x) < columns {
			x = append(x, rng.NormFloat64()+0.5*x[len(x)-1])
		}
		d.add(respond(rng, x), x...)
	}
	return d
}

func (d data) matrix() *mat.Dense { return mat.NewDense(len(d.x), len(d.x[0]), slices.Concat(d.x...)) }

// problem stores the columns with no shift, so that coefficients are in the data's units.
func (d data) problem(t *testing.T, l *likelihood.Likelihood) *Problem {
	return d.shiftedBy(t, l, make([]float64, len(d.x[0])))
}

// shiftedBy lets the builder choose if the shifts are nil.
func (d data) shiftedBy(t *testing.T, l *likelihood.Likelihood, shifts []float64) *Problem {
	x, be := d.matrix(), must(backend.Open(backend.Go))
	rows, columns := x.Dims()
	intercept := !slices.ContainsFunc(d.x, func(row []float64) bool { return row[0] != 1 })
	var places []int
	for j := range columns {
		if j > 0 || !intercept {
			places = append(places, j)
		}
	}
	b, stats := design.NewBuilder(be, design.BlockRows(be, rows, columns, 0, 1), len(places), intercept), make([]design.Stats, len(places))
	if shifts != nil {
		b.FixShifts(shifts[columns-len(places):])
	}
	for place, j := range places {
		stats[place] = must(b.Run(0, rows).Put(place, mat.Col(nil, j, x), nil))
	}
	if b.Arrange(columns, places, 0, false); d.weight == nil {
		d.weight = slices.Repeat([]float64{1}, rows)
	}
	labels := tally.Labels{Rows: objective.Rows{Y: d.y, Weight: d.weight, Offset: d.offset}}
	set := must(tally.InMemory(t.Context(), must(tally.NewResident(t.Context(), must(b.Finish(rows, stats)), l, labels, new(objective.Meter)))))
	t.Cleanup(set.Free)
	return NewProblem(set, false)
}

// ridged exempts the intercepts.
func ridged(p *Problem, strength float64) *Problem {
	pen := penalty.Penalty{L1: make([]float64, p.Size()), Ridge: make([]float64, p.Size())}
	for j := range pen.Ridge {
		if !p.Params.IsIntercept(j) {
			pen.Ridge[j] = strength
		}
	}
	return NewProblem(p.Set, true).With(pen)
}

func found(t *testing.T, p *Problem, options solve.Options) solve.Result {
	t.Helper()
	result, err := p.Find(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// leastSquares also returns the mean squared residual.
func (d data) leastSquares() (coef []float64, variance float64) {
	var solution, residuals mat.VecDense
	y := mat.NewVecDense(len(d.y), d.y)
	must(0, solution.SolveVec(d.matrix(), y))
	residuals.MulVec(d.matrix(), &solution)
	residuals.SubVec(&residuals, y)
	return solution.RawVector().Data, mat.Dot(&residuals, &residuals) / float64(len(d.y))
}

// shares returns a row's probabilities: those of a softmax, or for one predictor that of a logistic model.
func shares(x, coef []float64) (p []float64) {
	for own := range slices.Chunk(coef, len(x)) {
		p = append(p, math.Exp(floats.Dot(x, own)))
	}
	if len(p) == 1 {
		return []float64{p[0] / (1 + p[0])}
	}
	floats.Scale(1/floats.Sum(p), p)
	return p
}

// drawn returns a way to draw responses from such a model.
func drawn(coef ...float64) func(*rand.Rand, []float64) float64 {
	return func(rng *rand.Rand, x []float64) float64 {
		p, u := shares(x, coef), rng.Float64()
		if len(p) == 1 {
			p = []float64{1 - p[0], p[0]}
		}
		class, _ := slices.BinarySearch(floats.CumSum(p, p), u)
		return float64(class)
	}
}

// textbook returns the objective of such a model, with the problem's ridge, and its derivatives in the free coefficients.
func (d data) textbook(p *Problem, coef []float64) (value float64, grad *mat.VecDense, hessian *mat.SymDense) {
	columns, size := len(d.x[0]), len(p.Free)
	grad, hessian = mat.NewVecDense(size, nil), mat.NewSymDense(size, nil)
	n, g, h := float64(len(d.y)), grad.RawVector().Data, hessian.RawSymmetric().Data
	for i, x := range d.x {
		mu, hits := shares(x, coef), make([]float64, len(coef)/columns)
		if len(mu) == 1 {
			hits[0], value = d.y[i], value-math.Log(math.Abs(1-d.y[i]-mu[0]))/n
		} else {
			hits[int(d.y[i])], value = 1, value-math.Log(mu[int(d.y[i])])/n
		}
		for a, j := range p.Free {
			g[a] += (mu[j/columns] - hits[j/columns]) * x[j%columns] / n
			for b, k := range p.Free {
				between := -mu[j/columns] * mu[k/columns]
				if j/columns == k/columns {
					between += mu[j/columns]
				}
				h[a*size+b] += between * x[j%columns] * x[k%columns] / n
			}
		}
	}
	for a, j := range p.Free {
		ridge := p.Penalty.OrZeros(len(coef)).Ridge[j]
		value, g[a], h[a*size+a] = value+ridge*coef[j]*coef[j]/2, g[a]+ridge*coef[j], h[a*size+a]+ridge
	}
	return value, grad, hessian
}

// newton returns the optimum of that objective. Its steps are a little damped, since a ridge leaves a softmax's intercepts undetermined.
func (d data) newton(p *Problem) (coef []float64, least float64) {
	coef = make([]float64, p.Size())
	for range 100 {
		var step mat.VecDense
		value, grad, hessian := d.textbook(p, coef)
		if mat.Norm(grad, 2) < 1e-13 {
			return coef, value
		}
		for a := range p.Free {
			hessian.SetSym(a, a, hessian.At(a, a)+1e-6)
		}
		must(0, step.SolveVec(hessian, grad))
		for a, j := range p.Free {
			coef[j] -= step.AtVec(a)
		}
	}
	panic("Newton's method did not converge")
}

func requireClose(t *testing.T, what string, got, want []float64, tolerance float64) {
	t.Helper()
	if !floats.EqualApprox(got, want, tolerance) {
		t.Fatalf("%s:\n got %.10g\nwant %.10g", what, got, want)
	}
}
