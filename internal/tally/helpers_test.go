package tally

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/glmx/glmx/internal/backend"
	"github.com/glmx/glmx/internal/design"
	"github.com/glmx/glmx/internal/likelihood"
	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/internal/objective"
	"github.com/glmx/glmx/internal/reduce"
	"github.com/glmx/glmx/model/family"
	"github.com/glmx/glmx/model/link"
)

const (
	logistic = "logistic"
	probit   = "probit"
	classes  = "classes"
	theta    = "theta"
)

var likelihoods = map[string]*likelihood.Likelihood{
	logistic: family.Logistic().Likelihood(),
	probit:   family.Binomial(link.Probit).Likelihood(),
	classes:  family.Multinomial().Likelihood().Of([]string{"a", "b", "c"}),
	theta:    family.NegativeBinomial(link.Log, 0).Likelihood(),
}

// X has an intercept, a number, a flag, and a number that is a flag but for one row.
const columns = 4

// A fixture is random rows in memory, of which some have no weight, and a point to ask about.
type fixture struct {
	*Set
	labels Labels
	x      *mat.Dense
	coef   []float64
	rng    *rand.Rand
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newFixture(t *testing.T, name string, rows int, changes ...func(*Labels)) *fixture {
	rng := rand.New(rand.NewPCG(1, 1))
	f, l := &fixture{x: mat.NewDense(rows, columns, nil), rng: rng}, Labels{Clusters: make([][]int32, 2)}
	for i := range rows {
		f.x.SetRow(i, []float64{1, rng.NormFloat64(), float64(rng.IntN(2)), float64(rng.IntN(2))})
		y, freq, trials := float64(rng.IntN(3)), float64(1+rng.IntN(2)), float64(min(1, i/3%4)) // Runs of rows have no weight.
		if likelihoods[name].Response.Kind == likelihood.Binary {
			y, trials = y/2, 2*trials
		}
		l.Y, l.Weight, l.Offset = append(l.Y, y), append(l.Weight, freq*trials*(0.5+rng.Float64())), append(l.Offset, 0.3*rng.NormFloat64())
		l.Freq, l.Trials = append(l.Freq, freq), append(l.Trials, trials)
		l.Clusters[0], l.Clusters[1] = append(l.Clusters[0], rng.Int32N(7)), append(l.Clusters[1], rng.Int32N(3))
	}
	f.x.Set(0, 2, 5) // The row has no weight, so the column is still a flag.
	f.x.Set(40, 3, 0.5)
	for _, change := range changes {
		change(&l)
	}
	f.labels, f.Set = l, inMemory(t, f.x, likelihoods[name], l)
	f.coef = f.normals(f.Size())
	return f
}

// inMemory stores X with no shift.
func inMemory(t *testing.T, x *mat.Dense, of *likelihood.Likelihood, labels Labels) *Set {
	rows, _ := x.Dims()
	b, stats := design.NewBuilder(must(backend.Open(backend.Go)), max(24, rows/3), columns-1, true), make([]design.Stats, columns-1)
	b.FixShifts(make([]float64, columns-1))
	for place := range stats {
		stats[place] = must(b.Run(0, rows).Put(place, mat.Col(nil, 1+place, x), nil))
	}
	b.Arrange(columns, []int{1, 2, 3}, 0, false)
	s := must(InMemory(t.Context(), must(NewResident(t.Context(), must(b.Finish(rows, stats)), of, labels, new(objective.Meter)))))
	t.Cleanup(s.Free)
	return s
}

func (f *fixture) normals(count int) []float64 {
	values := make([]float64, count)
	for i := range values {
		values[i] = 0.3 * f.rng.NormFloat64()
	}
	return values
}

func (f *fixture) matrix(rows, cols int) linalg.Matrix {
	return linalg.Matrix{Rows: rows, Cols: cols, Stride: cols, Data: f.normals(rows * cols)}
}

// eta is that of one output in one row.
func (f *fixture) eta(row, output int) float64 {
	return floats.Dot(f.x.RawRowView(row), f.coef[output*columns:][:columns]) + f.labels.Offset[row]
}

func upTo(from, to int) (indices []int) {
	for i := from; i < to; i++ {
		indices = append(indices, i)
	}
	return indices
}

// A split is rows in parts. Like windows, they are made anew for each pass, and have no X unless a question needs it.
type split struct {
	whole  *Resident
	cuts   []int // From 0 to the number of rows.
	passes int
}

func (s *split) Ask(ctx context.Context, questions ...Question) ([]reduce.Answer, error) {
	s.passes++
	return reduce.Over(ctx, questions, len(s.cuts)-1, Lanes, func(_, k int, use func(*Resident) error) error {
		from, to, all := s.cuts[k], s.cuts[k+1], s.whole.Labels
		x := must(s.whole.X.Take(ctx, upTo(from, to)))
		if !slices.ContainsFunc(questions, NeedsX) {
			x.Free()
		}
		own := Labels{Rows: objective.Rows{Y: all.Y[from:to], Weight: all.Weight[from:to]}, Freq: all.Freq[from:to], Trials: all.Trials[from:to]}
		if own.Clusters = [][]int32{all.Clusters[0][from:to], all.Clusters[1][from:to]}; all.Offset != nil {
			own.Offset = all.Offset[from:to]
		}
		part := must(NewResident(ctx, x, s.whole.Likelihood, own, s.whole.Meter))
		part.First = from
		defer part.Free()
		return use(part)
	})
}

// inParts returns the rows cut at the given places, which ascend.
func (f *fixture) inParts(t *testing.T, cuts ...int) (*Set, *split) {
	rows := &split{whole: f.resident, cuts: slices.Concat([]int{0}, cuts, []int{f.X.Rows})}
	return must(OutOfCore(t.Context(), rows, 1, f.X, f.Likelihood, nil, f.Meter)), rows
}

func isClose(got, want []float64, tolerance float64) bool {
	return floats.EqualFunc(got, want, func(a, b float64) bool {
		return a == b || math.IsNaN(a) && math.IsNaN(b) || !math.IsInf(b, 0) && math.Abs(a-b) <= tolerance*(1+math.Abs(b))
	})
}

func requireClose(t *testing.T, what string, got, want []float64, tolerance float64) {
	t.Helper()
	if !isClose(got, want, tolerance) {
		t.Fatalf("%s:\n got %.10g\nwant %.10g", what, got, want)
	}
}

// evaluated returns the objective, and then its gradient.
func evaluated(t *testing.T, s *Set, coef []float64) []float64 {
	both := make([]float64, 1+len(coef))
	both[0] = must(s.Eval(t.Context(), both[1:], coef))
	return both
}
