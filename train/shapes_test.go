package train_test

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/glmx/glmx/internal/simulate"
	"github.com/glmx/glmx/model"
	"github.com/glmx/glmx/model/family"
	"github.com/glmx/glmx/model/link"
	"github.com/glmx/glmx/table"
	"github.com/glmx/glmx/train"
)

// A shaped is a table of numbers and factors, also as the columns of its design, with a penalty of some shape.
type shaped struct {
	source       table.Columns
	design       table.Slices
	widths       []int // Of each term.
	lower, upper []float64
	config       train.Config
}

func newShaped(rng *rand.Rand, rows, numbers, factors int) (s shaped) {
	s.design.X = make([][]float64, rows)
	s.config = train.Config{Target: "y", GroupLasso: rng.IntN(2) == 0, L1Ratio: []float64{1, 1, 0.5}[rng.IntN(3)], Lower: map[string]float64{}, Upper: map[string]float64{}}
	eta, last, correlation, bounded := make([]float64, rows), make([]float64, rows), 0.99*rng.Float64(), rng.IntN(2) == 0
	for t := range numbers + factors {
		series, width, effect := table.Series{Name: fmt.Sprint("x", t)}, 1, rng.NormFloat64()*float64(rng.IntN(2))/math.Sqrt(float64(numbers+factors))
		if t >= numbers {
			width = 1 + rng.IntN(6)
		}
		for i := range rows {
			own := make([]float64, width)
			if t < numbers {
				last[i] = correlation*last[i] + math.Sqrt(1-correlation*correlation)*rng.NormFloat64()
				series.Numbers, own[0] = append(series.Numbers, last[i]), last[i]
			} else if level := min(i, rng.IntN(width+1)+width*max(0, width+1-i), width); level == 0 { // The first rows have each level.
				series.Text = append(series.Text, "0")
			} else {
				series.Text, own[level-1] = append(series.Text, fmt.Sprint(level)), 1
			}
			s.design.X[i], eta[i] = append(s.design.X[i], own...), eta[i]+effect*(own[0]-own[width/2]/2)
		}
		lower, upper := math.Inf(-1), math.Inf(1)
		if bounded && rng.IntN(3) == 0 {
			lower = []float64{0, -0.05, 0.01}[rng.IntN(3)]
			s.config.Lower[series.Name] = lower
		}
		if bounded && rng.IntN(4) == 0 {
			upper, s.config.Upper[series.Name] = 0.05, 0.05
		}
		s.source, s.widths = append(s.source, series), append(s.widths, width)
		s.lower, s.upper = append(s.lower, slices.Repeat([]float64{lower}, width)...), append(s.upper, slices.Repeat([]float64{upper}, width)...)
	}
	kind := rng.IntN(3)
	s.config.Family = []family.Family{family.Logistic(), family.Poisson(""), family.Multinomial()}[kind]
	for _, own := range eta {
		s.design.Y = append(s.design.Y, min(max(0, math.Floor(2*own+rng.NormFloat64()+1)), []float64{1, 30, 2}[kind]))
	}
	s.source = append(s.source, table.Series{Name: "y", Numbers: s.design.Y})
	return s
}

// violation is the furthest that a model is from its optimality conditions, by the closed form.
func (s shaped) violation(t *testing.T, m *model.Model, lambda float64) (worst float64) {
	coef, stride := all(m), len(s.lower)+1
	grad, _ := oracle(m, s.design).Gradient(t.Context(), coef)
	widths, first := s.widths, 1
	if !s.config.GroupLasso {
		widths = slices.Repeat([]int{1}, len(s.lower))
	}
	check := func(group []int, strength float64) {
		var own, slopes []float64
		for _, j := range group {
			own = append(own, coef[j])
		}
		norm := floats.Norm(own, 2)
		for _, j := range group {
			slope, lower, upper := grad[j]+lambda*(1-s.config.L1Ratio)*coef[j], s.lower[j%stride-1], s.upper[j%stride-1]
			if norm > 0 {
				slope += strength * coef[j] / norm
			}
			if coef[j] < lower || coef[j] > upper {
				slope = math.Inf(1)
			} else if coef[j] == lower && slope > 0 || coef[j] == upper && slope < 0 {
				slope = 0
			}
			slopes = append(slopes, slope)
		}
		if norm > 0 {
			strength = 0
		}
		worst = max(worst, floats.Norm(slopes, 2)-strength)
	}
	for _, width := range widths {
		var group []int
		for k := range m.Outputs() {
			for j := first; j < first+width; j++ {
				group = append(group, k*stride+j)
			}
			if worst = max(worst, math.Abs(grad[k*stride])); !s.config.GroupLasso || k == m.Outputs()-1 {
				check(group, lambda*s.config.L1Ratio*math.Sqrt(float64(width)))
				group = nil
			}
		}
		first += width
	}
	return worst
}

func TestPathsOfAnyShapeAreOptimal(t *testing.T) {
	long(t)
	for seed := range uint64(12) {
		rng := rand.New(rand.NewPCG(seed, 19))
		size := [][3]int{{300, 8, 3}, {60, 400, 2}, {3000, 400, 10}, {20_000, 5, 60}}[seed%4] // The last two are not polished.
		s := newShaped(rng, size[0], size[1], size[2])
		config := train.PathConfig{Config: s.config, Count: 3 + rng.IntN(20), MinRatio: 0.02}
		usual, err := train.FitPath(t.Context(), s.source, config)
		if err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		for _, point := range usual.Points {
			config.Lambdas, config.Tol = append(config.Lambdas, point.Lambda), 1e-13
		}
		tight, err := train.FitPath(t.Context(), s.source, config)
		if err != nil {
			t.Fatalf("seed %d, tight: %v", seed, err)
		}
		for i, point := range tight.Points {
			m, _ := tight.Model(i)
			violation, excess := s.violation(t, m, point.Lambda), usual.Points[i].Objective/point.Objective-1
			if !(violation < 2e-6 && excess <= 3e-7 && excess > -1e-9) {
				t.Errorf("seed %d, point %d: the conditions are off by %g, and the default's excess is %g", seed, i, violation, excess)
			}
		}
	}
}

func TestABoundThatHoldsIsAnOffset(t *testing.T) {
	rows := simulate.Spec{Family: "binomial", Rows: 3000, Columns: 4}.Slices()
	free := mustFit(t, rows, train.Config{})
	held := free.Coef[0] - 0.3
	bounded := mustFit(t, rows, train.Config{Upper: map[string]float64{"x1": held}, Lower: map[string]float64{"x2": free.Coef[1] - 5}})
	others := table.Slices{Y: rows.Y}
	for _, x := range rows.X {
		others.X, others.Offset = append(others.X, x[1:]), append(others.Offset, held*x[0])
	}
	want, at := mustFit(t, others, train.Config{}), bounded.Summary.Coefficients[1]
	if *at.Estimate != held || at.StdError != nil || !strings.HasSuffix(bounded.Summary.Notes[0], `"x1"`) {
		t.Errorf("the coefficient is %+v, with the notes %q", at, bounded.Summary.Notes)
	}
	bounded.Summary.Coefficients = slices.Delete(bounded.Summary.Coefficients, 1, 2)
	requireClose(t, "coefficients", slices.Delete(all(bounded), 1, 2), all(want), 1e-7)
	requireClose(t, "errors", stdErrors(bounded), stdErrors(want), 1e-7)
	requireClose(t, "AIC", []float64{*bounded.Summary.AIC}, []float64{*want.Summary.AIC}, 1e-10)
}

func TestABoundStopsSeparationOnlyOnItsOwnSide(t *testing.T) {
	rows := table.Slices{X: [][]float64{{-2}, {-1}, {0.5}, {1}, {3}}, Y: []float64{0, 0, 1, 1, 1}}
	if m := mustFit(t, rows, train.Config{Upper: map[string]float64{"x1": 2}}); m.Coef[0] != 2 {
		t.Errorf("the slope is %g", m.Coef[0])
	}
	_, err := train.Fit(t.Context(), rows, train.Config{Lower: map[string]float64{"x1": 0}})
	if _, ok := errors.AsType[*train.SeparationError](err); !ok {
		t.Errorf("error %v", err)
	}
}

func TestAPoissonLassoOnManyNearlyEqualColumnsConverges(t *testing.T) {
	long(t)
	rng, rows := rand.New(rand.NewPCG(1, 2)), table.Slices{}
	for range 100 {
		x := []float64{rng.NormFloat64()}
		for j := range 2000 {
			x = append(x, 0.99*x[j]+0.141*rng.NormFloat64())
		}
		rows.X, rows.Y = append(rows.X, x), append(rows.Y, math.Floor(math.Exp(1+x[9]/2+x[900]/2)*rng.ExpFloat64()))
	}
	m := mustFit(t, rows, train.Config{Family: family.Poisson(""), Lambda: 1e-3, L1Ratio: 1})
	if violation := worstViolation(t, m, rows, 1e-3, 1); !(violation < 1e-4) {
		t.Errorf("the conditions are off by %g of the strength", violation)
	}
}

func TestManyClassesReachTheirOptimum(t *testing.T) {
	long(t)
	const classes = 70
	rng, rows := rand.New(rand.NewPCG(3, 4)), table.Slices{}
	for i := range 20_000 {
		class := float64(min(i%classes, rng.IntN(2*classes)))
		rows.X, rows.Y = append(rows.X, []float64{math.Sin(class) + rng.NormFloat64(), math.Cos(3*class) + rng.NormFloat64(), 5 + rng.NormFloat64()}), append(rows.Y, class)
	}
	for _, lambda := range []float64{0, 1e-4} {
		m := mustFit(t, rows, train.Config{Family: family.Multinomial(), Lambda: lambda, Tol: 1e-13})
		if violation := worstViolation(t, m, rows, max(lambda, 1e-30), 0) * max(lambda, 1e-30); !(violation < 1e-7) {
			t.Errorf("under a ridge of %g the gradient reaches %g", lambda, violation)
		}
	}
}

func TestBoundsOnAwkwardColumns(t *testing.T) {
	rows := simulate.Spec{Family: "gamma", Rows: 500, Columns: 2, Signal: 0.2}.Slices()
	exact, copied := table.Slices{X: rows.X}, table.Slices{Y: rows.Y}
	for _, x := range rows.X {
		exact.Y, copied.X = append(exact.Y, 1e9*(1+2*x[0]-x[1])), append(copied.X, []float64{x[0], x[0], 3})
	}
	gaussian := family.Gaussian("")
	requireClose(t, "an exact fit", all(mustFit(t, exact, train.Config{Family: gaussian, Lower: map[string]float64{"x1": 0}})), []float64{1e9, 2e9, -1e9}, 1e-12)

	for _, name := range []string{"x2", "x3"} {
		config := train.Config{Family: gaussian, Lower: map[string]float64{name: 1}}
		if _, err := train.Fit(t.Context(), copied, config); err == nil || !strings.Contains(err.Error(), `determine "`+name) {
			t.Errorf("%s, with no penalty: %v", name, err)
		}
		config.Lambda, config.L1Ratio = 0.01, 1
		if m := mustFit(t, copied, config); m.Coef[name[1]-'1'] != 1 {
			t.Errorf("%s, with one: the coefficients are %g", name, m.Coef)
		}
	}

	config := train.Config{Family: family.Gamma(link.Inverse), Upper: map[string]float64{"x1": -0.6}}
	if m := mustFit(t, rows, config); m.Coef[0] != -0.6 {
		t.Errorf("where zero is no start, the coefficients are %g", m.Coef)
	}
}

func TestAPathStartsWhereEachCoefficientIsAsNearToZeroAsItMayBe(t *testing.T) {
	rows := simulate.Spec{Rows: 2000, Columns: 3, Signal: 3}.Slices()
	sign := math.Copysign(1, mustFit(t, rows, train.Config{}).Coef[0])
	for _, x := range rows.X {
		x[0] *= 10 * sign // So that it pulls hardest, and upwards.
	}
	path, err := train.FitPath(t.Context(), rows, train.PathConfig{Config: train.Config{Lower: map[string]float64{"x1": 0.001, "x2": 0.1}}, Count: 3, MinRatio: 0.99})
	if err != nil {
		t.Fatal(err)
	}
	first, _ := path.Model(0)
	if second, _ := path.Model(1); !slices.Equal(first.Coef, []float64{0.001, 0.1, 0}) || !(second.Coef[0] > 0.001) {
		t.Errorf("the first points are %g and %g", first.Coef, second.Coef)
	}
}
