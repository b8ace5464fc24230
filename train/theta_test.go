package train_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mathext"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/glmx/glmx/model/family"
	"github.com/glmx/glmx/model/link"
	"github.com/glmx/glmx/table"
	"github.com/glmx/glmx/train"
)

// A countModel is a negative binomial one under an elastic net. It shares no code with a fit.
type countModel struct {
	link            link.Link
	lambda, l1Ratio float64
	table.Slices
}

// mean also returns its slope.
func (c *countModel) mean(eta float64) (mu, slope float64) {
	switch c.link {
	case link.Identity:
		return eta, 1
	case link.Sqrt:
		return eta * eta, 2 * eta
	}
	return math.Exp(eta), math.Exp(eta)
}

// draw makes counts of about the given size, on which the last column has no effect. An infinite theta gives Poisson counts.
func (c *countModel) draw(seed uint64, size, theta float64) {
	rng := rand.New(rand.NewPCG(seed, 1))
	c.Slices = table.Slices{}
	for range 200 {
		x := []float64{2*rng.Float64() - 1, 2*rng.Float64() - 1, 2*rng.Float64() - 1}
		mu, _ := c.mean(c.link.Eta(size) + (0.3*x[0]-0.2*x[1])*(c.link.Eta(2*size)-c.link.Eta(size)))
		if !math.IsInf(theta, 1) {
			mu *= distuv.Gamma{Alpha: theta, Beta: theta, Src: rng}.Rand()
		}
		c.X, c.Y = append(c.X, x), append(c.Y, distuv.Poisson{Lambda: mu, Src: rng}.Rand())
	}
}

// given returns the best coefficients for a theta, by Fisher scoring on one at a time.
func (c *countModel) given(theta float64) []float64 {
	coef := []float64{c.link.Eta(stat.Mean(c.Y, nil)), 0, 0, 0}
	for range 20 {
		for j := range coef {
			score, information := 0.0, 0.0
			for i, row := range c.X {
				mu, slope := c.mean(coef[0] + floats.Dot(row, coef[1:]))
				if j > 0 {
					slope *= row[j-1]
				}
				variance := (mu + mu*mu/theta) * float64(len(c.Y))
				score, information = score+(c.Y[i]-mu)*slope/variance, information+slope*slope/variance
			}
			if pull := score + information*coef[j]; j == 0 {
				coef[j] = pull / information
			} else {
				coef[j] = math.Copysign(max(0, math.Abs(pull)-c.lambda*c.l1Ratio), pull) / (information + c.lambda*(1-c.l1Ratio))
			}
		}
	}
	return coef
}

// thetaScore is the log-likelihood's slope in theta.
func (c *countModel) thetaScore(coef []float64, theta float64) (score float64) {
	for i, y := range c.Y {
		mu, _ := c.mean(coef[0] + floats.Dot(c.X[i], coef[1:]))
		off := (y - mu) / (theta + mu)
		score += math.Log1p(off) - off + (digammaLessLog(y+theta) - digammaLessLog(theta))
	}
	return score
}

// digammaLessLog takes the asymptotic series where the difference would cancel.
func digammaLessLog(x float64) float64 {
	if x > 100 {
		return -1/(2*x) - 1/(12*x*x) + 1/(120*x*x*x*x)
	}
	return mathext.Digamma(x) - math.Log(x)
}

// best finds where that is zero, by bisection. Theta is infinite unless the likelihood rises from the Poisson fit
// in 1/theta, where its slope is half the sum of (y - mu)² - y.
func (c *countModel) best() (coef []float64, theta float64) {
	poisson, excess := c.given(math.Inf(1)), 0.0
	for i, y := range c.Y {
		mu, _ := c.mean(poisson[0] + floats.Dot(c.X[i], poisson[1:]))
		excess += (y-mu)*(y-mu) - y
	}
	if excess <= 0 {
		return nil, math.Inf(1)
	}
	low, high := 0.01, 0.1
	for c.thetaScore(c.given(high), high) > 0 {
		low, high = high, 10*high
	}
	for high/low > 1+1e-7 {
		theta = math.Sqrt(low * high)
		if coef = c.given(theta); c.thetaScore(coef, theta) > 0 {
			low = theta
		} else {
			high = theta
		}
	}
	return coef, theta
}

// check reports whether theta has a finite estimate.
func (c *countModel) check(t *testing.T) bool {
	t.Helper()
	coef, theta := c.best()
	result, err := train.Fit(t.Context(), c.Slices, train.Config{Family: family.NegativeBinomial(c.link, 0), Lambda: c.lambda, L1Ratio: c.l1Ratio})
	if coef == nil {
		if err == nil || !strings.Contains(err.Error(), "theta has no finite estimate") {
			t.Fatalf("error %v, where theta has no finite estimate", err)
		}
		return false
	} else if err != nil {
		t.Fatalf("%v, where theta is %g", err, theta)
	}
	requireClose(t, "theta", []float64{result.Model.Theta}, []float64{theta}, 1e-5)
	requireClose(t, "coefficients", all(result.Model), coef, 1e-5)
	return true
}

func TestAnEstimatedThetaMaximisesTheLikelihood(t *testing.T) {
	for _, l := range []link.Link{link.Log, link.Identity, link.Sqrt} {
		for _, counts := range []struct{ size, theta float64 }{{3, 0.5}, {30, 5}, {1e9, 0.5}, {1e9, 50}, {1e9, 1e6}, {1e9, 1e9}, {1e12, 1e10}} {
			unit := l.Eta(2*counts.size) - l.Eta(counts.size)
			for name, c := range map[string]countModel{"plain": {}, "ridge": {lambda: 0.2 / unit / unit}, "lasso": {lambda: 0.03 / unit, l1Ratio: 1}} {
				t.Run(fmt.Sprintf("%s link, size %g, theta %g, %s", l, counts.size, counts.theta, name), func(t *testing.T) {
					c.link = l
					if c.draw(1, counts.size, counts.theta); !c.check(t) {
						t.Error("the counts are not overdispersed")
					}
				})
			}
		}
	}
}

// About half of all Poisson samples are a little overdispersed by chance.
func TestPoissonCountsGiveALargeThetaOrNone(t *testing.T) {
	for name, c := range map[string]countModel{
		"plain": {link: link.Log}, "identity": {link: link.Identity}, "ridge": {link: link.Log, lambda: 0.01}, "lasso": {link: link.Log, lambda: 0.01, l1Ratio: 1},
	} {
		outcomes := map[bool]bool{}
		for seed := range uint64(10) {
			t.Run(fmt.Sprint(name, " ", seed), func(t *testing.T) {
				c.draw(seed, 8, math.Inf(1))
				outcomes[c.check(t)] = true
			})
		}
		if len(outcomes) != 2 {
			t.Errorf("%s: the seeds give only %v", name, outcomes)
		}
	}
}
