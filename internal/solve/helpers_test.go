package solve_test

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/internal/penalty"
	"github.com/glmx/glmx/internal/solve"
)

// A rowLoss has the slope mean(eta) - y.
type rowLoss struct {
	value           func(y, eta float64) float64
	mean, curvature func(eta float64) float64
	steepness       float64
}

var (
	squares = rowLoss{
		value:     func(y, eta float64) float64 { return (y - eta) * (y - eta) / 2 },
		mean:      func(eta float64) float64 { return eta },
		curvature: func(float64) float64 { return 1 },
	}
	logistic = rowLoss{
		value:     func(y, eta float64) float64 { return max(eta, 0) - y*eta + math.Log1p(math.Exp(-math.Abs(eta))) },
		mean:      func(eta float64) float64 { return 1 / (1 + math.Exp(-eta)) },
		curvature: func(eta float64) float64 { return 1 / (2 + 2*math.Cosh(eta)) },
		steepness: 1,
	}
	losses = map[string]rowLoss{"squares": squares, "logistic": logistic}
)

// A regression is a [solve.Problem] and a [solve.Loss] on a dense matrix.
type regression struct {
	rowLoss
	x           *mat.Dense
	y           []float64
	ridge       penalty.Penalty
	hessianCost float64
	extends     bool // Its Hessians can be extended.
	// steer, if not nil, replaces the Cholesky factor.
	steer func(exact solve.Factor, coef []float64) solve.Factor
}

func times(a mat.Matrix, v []float64) []float64 {
	var product mat.VecDense
	product.MulVec(a, mat.NewVecDense(len(v), v))
	return product.RawVector().Data
}

func normals(rng *rand.Rand, count int) []float64 {
	values := make([]float64, count)
	for i := range values {
		values[i] = rng.NormFloat64()
	}
	return values
}

// conditioned returns a matrix for which XᵀX/rows has eigenvalues from 1 down to 1/condition.
func conditioned(rng *rand.Rand, rows, columns int, condition float64) *mat.Dense {
	var (
		svd     mat.SVD
		u, v, x mat.Dense
	)
	svd.Factorize(mat.NewDense(rows, columns, normals(rng, rows*columns)), mat.SVDThin)
	svd.UTo(&u)
	svd.VTo(&v)
	n := float64(rows)
	x.Product(&u, mat.NewDiagDense(columns, floats.LogSpan(make([]float64, columns), math.Sqrt(n), math.Sqrt(n/condition))), v.T())
	return &x
}

// planted chooses responses for which best meets the optimality conditions under a penalty, its zeros strictly.
func planted(t *testing.T, rng *rand.Rand, loss rowLoss, x *mat.Dense, best []float64, pen penalty.Penalty) *regression {
	t.Helper()
	rows, _ := x.Dims()
	r := &regression{rowLoss: loss, x: x, y: normals(rng, rows)}
	floats.Scale(0.1, r.y)
	lack := times(x.T(), r.y) // Xᵀ(y - mu) must be the penalty's subgradient, times the rows.
	for j := range pen.Ridge {
		sign := math.Copysign(1, best[j])
		if best[j] == 0 {
			sign = 1.8*rng.Float64() - 0.9
		}
		lack[j] -= float64(rows) * (pen.L1[j]*sign + pen.Ridge[j]*best[j])
	}
	var change mat.VecDense
	if err := change.SolveVec(x.T(), mat.NewVecDense(len(lack), lack)); err != nil {
		t.Fatal(err)
	}
	for i, eta := range times(x, best) {
		r.y[i] += loss.mean(eta) - change.AtVec(i)
	}
	return r
}

func uniform(size int, l1, ridge float64) penalty.Penalty {
	return penalty.Penalty{L1: slices.Repeat([]float64{l1}, size), Ridge: slices.Repeat([]float64{ridge}, size)}
}

// under returns the loss plus a penalty.
func (r *regression) under(pen penalty.Penalty, coef []float64) (value float64) {
	for i, eta := range times(r.x, coef) {
		value += r.value(r.y[i], eta) / float64(len(r.y))
	}
	for j, ridge := range pen.Ridge {
		value += pen.L1[j]*math.Abs(coef[j]) + ridge*coef[j]*coef[j]/2
	}
	return value
}

// weights are the rows' curvatures, over their number.
func (r *regression) weights(coef []float64) []float64 {
	weights := times(r.x, coef)
	for i, eta := range weights {
		weights[i] = r.curvature(eta) / float64(len(r.y))
	}
	return weights
}

// hessian includes the ridge.
func (r *regression) hessian(coef []float64) *mat.SymDense {
	var scaled, h mat.Dense
	weights := r.weights(coef)
	scaled.Apply(func(i, _ int, v float64) float64 { return weights[i] * v }, r.x)
	h.Mul(r.x.T(), &scaled)
	for j, ridge := range r.ridge.Ridge {
		h.Set(j, j, h.At(j, j)+ridge)
	}
	return mat.NewSymDense(len(coef), h.RawMatrix().Data)
}

// bound is that of the dual point that a step gives under the Hessian at then.
func (r *regression) bound(then, now, step []float64) (b solve.DualBound) {
	changes, curvatures := times(r.x, step), r.weights(now)
	floats.Mul(changes, r.weights(then))
	for i, change := range changes {
		b.Quadratic += change * change / curvatures[i]
		b.CurvatureChange = max(b.CurvatureChange, r.steepness*math.Abs(change)/curvatures[i])
	}
	b.Norm = floats.Norm(changes, 2)
	return b
}

func (r *regression) Eval(ctx context.Context, grad, coef []float64) (float64, error) {
	slopes := times(r.x, coef)
	for i, eta := range slopes {
		slopes[i] = (r.mean(eta) - r.y[i]) / float64(len(r.y))
	}
	copy(grad, times(r.x.T(), slopes))
	for j, ridge := range r.ridge.Ridge {
		grad[j] += ridge * coef[j]
	}
	return r.under(r.ridge, coef), ctx.Err()
}

func (r *regression) Diagonal(_ context.Context, coef []float64) (*solve.Diagonal, error) {
	d, h := &solve.Diagonal{Runs: []solve.Run{{To: len(coef)}}, Mean: make([]float64, len(coef)), Ridge: r.ridge.Ridge}, r.hessian(coef)
	for j := range coef {
		d.Variance = append(d.Variance, h.At(j, j))
	}
	return d, nil
}

func (r *regression) HessianTimes(_ context.Context, coef, v []float64) ([]float64, error) {
	moves := times(r.x, v)
	floats.Mul(moves, r.weights(coef))
	return times(r.x.T(), moves), nil
}

func (r *regression) NewtonBound(_ context.Context, coef, step []float64, _ float64) (solve.DualBound, error) {
	return r.bound(coef, coef, step), nil
}

func (r *regression) EtaChange(step []float64) float64 {
	return floats.Norm(times(r.x, step), math.Inf(1))
}

func (r *regression) ExactEtaChange(_ context.Context, step []float64) (float64, error) {
	return r.EtaChange(step), nil
}

func (*regression) Rounding() float64            { return 0 }
func (*regression) Room() float64                { return math.Inf(1) }
func (r *regression) Quadratic() penalty.Penalty { return r.ridge }

func (r *regression) ColumnNorms() (norms []float64) {
	for j := range r.x.RawMatrix().Cols {
		norms = append(norms, mat.Norm(r.x.ColView(j), 2))
	}
	return norms
}

func (r *regression) HessianCost([]int) (making, using float64) { return r.hessianCost, 0 }

func (r *regression) Hessian(ctx context.Context, then []float64, set []int) (solve.Hessian, error) {
	whole, covered := r.hessian(then), []int(nil)
	rows := func(_ context.Context, more []int) (linalg.Matrix, error) {
		covered = append(covered, more...)
		rows := linalg.New(len(more), len(covered))
		for a, i := range more {
			for b, j := range covered {
				*rows.At(a, b) = whole.At(i, j)
			}
		}
		return rows, nil
	}
	h := solve.Hessian{BoundRatio: 1.1, Cost: 1}
	if h.Matrix, _ = rows(ctx, set); r.extends {
		h.Extend = rows
	}
	h.Bound = func(_ context.Context, now, step []float64, _ float64, _ func(solve.DualBound) bool) (solve.DualBound, error) {
		return r.bound(then, now, step), nil
	}
	return h, nil
}

func (r *regression) Factor(_ context.Context, coef []float64) (solve.Factor, error) {
	f := &cholesky{Traits: solve.Traits{BoundRatio: 1.1, Cost: 1}, of: r, at: coef}
	if !f.factor.Factorize(r.hessian(coef)) {
		return nil, errors.New("the Hessian is singular")
	} else if r.steer != nil {
		return r.steer(f, coef), nil
	}
	return f, nil
}

type cholesky struct {
	solve.Traits
	factor mat.Cholesky
	of     *regression
	at     []float64
}

func (f *cholesky) Solve(x []float64) {
	v := mat.NewVecDense(len(x), x)
	_ = f.factor.SolveVecTo(v, v) // It only warns of a large condition number.
}

func (f *cholesky) Bound(_ context.Context, coef, grad []float64, _ float64) (solve.DualBound, error) {
	step := slices.Clone(grad)
	f.Solve(step)
	bound := f.of.bound(f.at, coef, step)
	bound.Quadratic += f.of.ridge.Square(step)
	return bound, nil
}

func requireClose(t *testing.T, what string, got, want []float64, tolerance float64) {
	t.Helper()
	if len(got) != len(want) || !floats.EqualApprox(got, want, tolerance) {
		t.Fatalf("%s:\n got %.10g\nwant %.10g", what, got, want)
	}
}

// requireOptimal checks the promise of a result: that its excess is within the tolerance, and that it reports its own value.
func requireOptimal(t *testing.T, r *regression, pen penalty.Penalty, result solve.Result, best []float64, tolerance float64) {
	t.Helper()
	least, value := r.under(pen, best), r.under(pen, result.Coef)
	if excess := (value - least) / math.Abs(least); !(excess <= tolerance && excess > -1e-12) {
		t.Fatalf("the excess is %g, for a tolerance of %g", excess, tolerance)
	}
	requireClose(t, "objective and penalty", []float64{result.Objective, result.Penalty}, []float64{value, value - r.under(penalty.Penalty{}, result.Coef)}, tolerance)
}
