package basis

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/glmx/glmx/internal/formula"
	"github.com/glmx/glmx/model/term"
)

// prober answers from values that are dealt into parts, each counted as often as its place modulo 3, plus 1.
func prober(values []float64, parts int) Prober {
	return func(q Probe) (*Summary, error) {
		all := q.Start()
		for part := range parts {
			own := q.Start()
			for i := part; i < len(values); i += parts {
				q.Add(own, values[i], float64(1+i%3))
			}
			all.Merge(own)
		}
		return all, nil
	}
}

func skewed(count int) (values, repeated []float64) {
	rng := rand.New(rand.NewPCG(1, 1))
	for i := range count {
		values = append(values, math.Exp(3*rng.NormFloat64())-1)
		repeated = append(repeated, slices.Repeat(values[i:], 1+i%3)...)
	}
	slices.Sort(repeated)
	return values, repeated
}

func TestQuantilesAreThoseOfTheSortedValues(t *testing.T) {
	for _, count := range []int{7, 30_000} { // The second has more distinct values than a histogram has bins.
		values, sorted := skewed(count)
		for _, parts := range []int{1, 9} {
			ask := prober(values, parts)
			all, _ := ask(Probe{Spans: []span{{0, math.MaxUint64}}})
			cuts, err := quantiles(ask, all, 5)
			if err != nil || len(cuts) != 4 {
				t.Fatal(cuts, err)
			}
			for k, got := range cuts {
				rank, fraction := math.Modf(float64(len(sorted)-1) * float64(k+1) / 5)
				if want := (1-fraction)*sorted[int(rank)] + fraction*sorted[int(rank)+1]; !(math.Abs(got-want) <= 1e-11*math.Abs(want)) {
					t.Errorf("%d values in %d parts: cut %d is %g, want %g", count, parts, k, got, want)
				}
			}
		}
	}
}

func columnsAt(b *term.Basis, x float64) (columns []float64) {
	own := term.Term{{Value: &term.Expr{Op: term.OpInput}, Basis: b}}
	for k := range b.Width {
		_, value := own.Entry([]float64{x}, k)
		columns = append(columns, value)
	}
	return columns
}

func TestPolynomialsAreOrthonormal(t *testing.T) {
	values, repeated := skewed(200)
	b, err := Learn(&term.Part{Basis: &term.Basis{Width: 3}}, formula.Orthogonal, prober(values, 4))
	if err != nil {
		t.Fatal(err)
	}
	x := mat.NewDense(len(repeated), 4, nil)
	for i, value := range repeated {
		x.SetRow(i, append(columnsAt(b, value), 1/math.Sqrt(float64(len(repeated)))))
	}
	var gram mat.Dense
	if gram.Mul(x.T(), x); !mat.EqualApprox(&gram, mat.NewDiagDense(4, []float64{1, 1, 1, 1}), 1e-9) {
		t.Errorf("the Gram matrix is\n%v", mat.Formatted(&gram))
	}
}

func TestNaturalSplinesAreRs(t *testing.T) {
	b := naturalSpline(1, 10, []float64{3, 6})
	for x, want := range map[float64][]float64{ // splines::ns(x, knots = c(3, 6), Boundary.knots = c(1, 10))
		-2:  {0.362583547574064, -0.997104755828677, 0.634521208254612},
		2:   {-0.103543721768147, 0.315300790417961, -0.200645957538702},
		4.5: {0.185151351800980, 0.539742512706036, -0.328862118475270},
		13:  {-1.021505376344086, 0.559139784946236, 1.462365591397850},
	} {
		if got := columnsAt(b, x); !floats.EqualApprox(got, want, 1e-12) {
			t.Errorf("at %g: %v, want %v", x, got, want)
		}
	}
}

func TestTooFewValuesAreRefused(t *testing.T) {
	for _, kind := range []formula.Basis{formula.Orthogonal, formula.NaturalSpline} {
		if _, err := Learn(&term.Part{Label: "f(x)", Basis: &term.Basis{Width: 2}}, kind, prober([]float64{4, 4, 4}, 2)); err == nil {
			t.Errorf("basis %d was learnt from one value", kind)
		}
	}
}
