package infer_test

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/glmx/glmx/internal/backend"
	"github.com/glmx/glmx/internal/design"
	"github.com/glmx/glmx/internal/infer"
	"github.com/glmx/glmx/internal/objective"
	"github.com/glmx/glmx/internal/optimum"
	"github.com/glmx/glmx/internal/solve"
	"github.com/glmx/glmx/internal/tally"
	"github.com/glmx/glmx/model"
	"github.com/glmx/glmx/model/family"
	"github.com/glmx/glmx/model/link"
	"github.com/glmx/glmx/model/term"
)

// A textbook is a family as McCullagh and Nelder give it.
type textbook struct {
	family.Family
	mean, slope func(eta float64) float64 // The inverse link, and its derivative.
	variance    func(mu float64) float64
	deviance    func(y, mu float64) float64
	dispersed   bool
}

func one(float64) float64      { return 1 }
func itself(x float64) float64 { return x }

var (
	gaussian = textbook{family.Gaussian(link.Identity), itself, one, one, func(y, mu float64) float64 { return (y - mu) * (y - mu) }, true}
	poisson  = textbook{
		family.Poisson(link.Log), math.Exp, math.Exp, itself,
		func(y, mu float64) float64 { return 2 * (y*math.Log(y/mu) - y + mu) }, false,
	}
	gamma = textbook{ // The link is not canonical, so the observed information would differ.
		family.Gamma(link.Log), math.Exp, math.Exp, func(mu float64) float64 { return mu * mu },
		func(y, mu float64) float64 { return 2 * (y/mu - 1 - math.Log(y/mu)) }, true,
	}
	textbooks = []textbook{gaussian, poisson, gamma}
)

const rows = 90

// data have an intercept, columns whose middles are far from zero, and responses that are whole and positive.
type data struct {
	x         *mat.Dense
	y, weight []float64
	clusters  [][]int32
}

func newData(columns int) data {
	rng := rand.New(rand.NewPCG(1, 1))
	d := data{x: mat.NewDense(rows, 4, nil), clusters: make([][]int32, 3)}
	for i := range rows {
		a, b, c := rng.NormFloat64(), rng.NormFloat64(), rng.NormFloat64()
		d.x.SetRow(i, []float64{1, 5 + a, a + b - 3, 2 * c})
		d.y, d.weight = append(d.y, math.Ceil(rng.ExpFloat64()*math.Exp(1+0.3*a-0.2*b))), append(d.weight, float64(1+rng.IntN(3)))
		for way, count := range []int32{15, 11, 9} {
			d.clusters[way] = append(d.clusters[way], rng.Int32N(count))
		}
	}
	d.x = mat.DenseCopyOf(d.x.Slice(0, rows, 0, columns))
	return d
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// summarize fits a model, with inputs x1, x2, …, under the settings in a summary, and tests each term.
func (d data) summarize(t *testing.T, f family.Family, s model.Summary) (*infer.Fit, *model.Model) {
	t.Helper()
	ctx, columns := t.Context(), d.x.RawMatrix().Cols
	b, m := design.NewBuilder(must(backend.Open(backend.Go)), 40, columns-1, true), &model.Model{Family: f.Name(), Link: f.Link(), Summary: &s}
	var (
		places []int
		stats  []design.Stats
	)
	for j := 1; j < columns; j++ {
		places, stats = append(places, j), append(stats, must(b.Run(0, rows).Put(j-1, mat.Col(nil, j, d.x), nil)))
		m.Inputs = append(m.Inputs, term.Input{Name: fmt.Sprint("x", j)})
	}
	b.Arrange(columns, places, 0, false)
	labels := tally.Labels{Rows: objective.Rows{Y: d.y, Weight: d.weight}, Clusters: d.clusters}
	set := must(tally.InMemory(ctx, must(tally.NewResident(ctx, must(b.Finish(rows, stats)), f.Likelihood(), labels, new(objective.Meter)))))
	t.Cleanup(set.Free)

	fit := &infer.Fit{Problem: optimum.NewProblem(set, false)}
	fit.Solution = must(fit.Find(ctx, solve.Options{Tol: 1e-12, Polish: true}))
	coef := slices.Clone(fit.Solution.Coef)
	set.Params.Unshift(coef)
	m.Terms, m.Intercept, m.Coef = term.PlainTerms(m.Inputs), coef[:1], coef[1:]
	s.Level, s.Rows.Used = 0.95, rows
	if err := cmp.Or(fit.Summarize(ctx, m, coef, func(int) bool { return true }), m.Prepare()); err != nil {
		t.Fatal(err)
	}
	return fit, m
}

// A reference is a fit by iteratively reweighted least squares.
type reference struct {
	coef, mu             []float64
	residuals, leverage  []float64  // The residuals are Pearson's.
	bread, scores        *mat.Dense // The inverse of XᵀWX; each row's gradient.
	deviance, dispersion float64
}

// irls holds the coefficients in a map at their values.
func (d data) irls(f textbook, held map[int]float64) (r reference) {
	offset, x := make([]float64, rows), mat.DenseCopyOf(d.x)
	columns := x.RawMatrix().Cols
	for j, value := range held {
		floats.AddScaled(offset, value, mat.Col(nil, j, x))
		x.SetCol(j, make([]float64, rows))
	}
	eta, weighted := slices.Repeat([]float64{2}, rows), mat.NewDense(rows, columns, nil)
	r.bread, r.scores = new(mat.Dense), mat.NewDense(rows, columns, nil)
	for range 100 {
		working := make([]float64, rows)
		for i := range rows {
			mu, slope := f.mean(eta[i]), f.slope(eta[i])
			floats.ScaleTo(weighted.RawRowView(i), d.weight[i]*slope*slope/f.variance(mu), x.RawRowView(i))
			floats.ScaleTo(r.scores.RawRowView(i), (d.y[i]-mu)/slope, weighted.RawRowView(i))
			working[i] = eta[i] - offset[i] + (d.y[i]-mu)/slope
		}
		var information, coef mat.Dense
		information.Mul(weighted.T(), x)
		for j := range held {
			information.Set(j, j, 1)
		}
		must(0, r.bread.Inverse(&information))
		coef.Product(r.bread, weighted.T(), mat.NewVecDense(rows, working))
		r.coef = mat.Col(nil, 0, &coef)
		for i := range rows {
			eta[i] = offset[i] + floats.Dot(x.RawRowView(i), r.coef)
		}
	}
	for i, w := range d.weight {
		mu := f.mean(eta[i])
		r.mu, r.residuals = append(r.mu, mu), append(r.residuals, (d.y[i]-mu)*math.Sqrt(w/f.variance(mu)))
		r.leverage, r.deviance = append(r.leverage, mat.Inner(x.RowView(i), r.bread, weighted.RowView(i))), r.deviance+w*f.deviance(d.y[i], mu)
	}
	if r.dispersion = 1; f.dispersed {
		r.dispersion = floats.Dot(r.residuals, r.residuals) / float64(rows-columns)
	}
	return r
}

// sandwich takes the factor by which the scores of each two rows enter the meat.
func (r reference) sandwich(between func(i, j int) float64) *mat.Dense {
	var covariance mat.Dense
	factors := mat.NewDense(rows, rows, nil)
	factors.Apply(func(i, j int, _ float64) float64 { return between(i, j) }, factors)
	covariance.Product(r.bread, r.scores.T(), factors, r.scores, r.bread)
	return &covariance
}

// covariance is of the kind that the settings ask for.
func (d data) covariance(r reference, s model.Summary) *mat.Dense {
	switch s.Vcov {
	case infer.Model:
		var covariance mat.Dense
		covariance.Scale(r.dispersion, r.bread)
		return &covariance
	case infer.Cluster:
		return d.clustered(r, len(s.Clusters))
	}
	return r.sandwich(func(i, j int) float64 {
		switch {
		case i != j:
			return 0
		case s.Vcov == infer.HC1:
			return rows / float64(rows-len(r.coef))
		case s.Vcov == infer.HC3:
			return math.Pow(1-r.leverage[i], -2)
		}
		return 1
	})
}

// clustered is by inclusion and exclusion over the first so many ways.
func (d data) clustered(r reference, ways int) *mat.Dense {
	sum := mat.NewDense(len(r.coef), len(r.coef), nil)
	for _, crossed := range [][]int{{0}, {1}, {0, 1}, {2}, {0, 2}, {1, 2}, {0, 1, 2}}[:1<<ways-1] {
		keys, groups := make([][3]int32, rows), map[[3]int32]bool{}
		for i := range keys {
			for _, way := range crossed {
				keys[i][way] = d.clusters[way][i]
			}
			groups[keys[i]] = true
		}
		sum.Add(sum, r.sandwich(func(i, j int) float64 {
			if keys[i] != keys[j] {
				return 0
			}
			return -math.Pow(-1, float64(len(crossed))) * float64(len(groups)) / float64(len(groups)-1)
		}))
	}
	return sum
}

var ways = []model.Cluster{{Name: "a", Count: 15}, {Name: "b", Count: 11}, {Name: "c", Count: 9}}

func requireClose(t *testing.T, what string, got, want []float64, tolerance float64) {
	t.Helper()
	if !floats.EqualFunc(got, want, func(a, b float64) bool { return math.Abs(a-b) <= tolerance*(math.Abs(b)+1e-3) }) {
		t.Fatalf("%s:\n got %.10g\nwant %.10g", what, got, want)
	}
}
