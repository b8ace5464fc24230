package score

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/glmx/glmx/model"
	"github.com/glmx/glmx/model/link"
	"github.com/glmx/glmx/model/term"
)

// times is zero if either factor is, so that an infinite slope counts only where it has an effect.
func times(a, b float64) float64 {
	if a == 0 || b == 0 {
		return 0
	}
	return a * b
}

// slopeOf is an expression's derivative in one input. That of a comparison is zero.
func slopeOf(e *term.Expr, x []float64, input int) float64 {
	switch {
	case e.Op == term.OpInput && e.Input == input:
		return 1
	case len(e.Args) == 0 || e.Compares():
		return 0
	case len(e.Args) == 1:
		return times(slopeOf(&e.Args[0], x, input), unarySlopes[e.Op](e.Args[0].Eval(x)))
	}
	a, b, da, db := e.Args[0].Eval(x), e.Args[1].Eval(x), slopeOf(&e.Args[0], x, input), slopeOf(&e.Args[1], x, input)
	switch e.Op {
	case "+":
		return da + db
	case "-":
		return da - db
	case "*":
		return times(da, b) + times(a, db)
	case "/":
		return (da - times(a/b, db)) / b
	case "^":
		return times(da, times(b, math.Pow(a, b-1))) + times(db, times(math.Pow(a, b), math.Log(a)))
	}
	return math.NaN()
}

var unarySlopes = map[string]func(a float64) float64{
	"neg":   func(float64) float64 { return -1 },
	"abs":   func(a float64) float64 { return times(a, 1/math.Abs(a)) },
	"exp":   math.Exp,
	"sqrt":  func(a float64) float64 { return 0.5 / math.Sqrt(a) },
	"sin":   math.Cos,
	"cos":   func(a float64) float64 { return -math.Sin(a) },
	"log":   func(a float64) float64 { return 1 / a },
	"log1p": func(a float64) float64 { return 1 / (1 + a) },
	"log2":  func(a float64) float64 { return math.Log2E / a },
	"log10": func(a float64) float64 { return math.Log10E / a },
}

func basisSlope(b *term.Basis, x float64, column int) float64 {
	i, _ := slices.BinarySearch(b.Breaks, x)
	piece := &b.Pieces[i]
	z, coef, sum := (x-piece.Origin)/piece.Scale, piece.Coef[column], 0.0
	for k := len(coef) - 1; k > 0; k-- {
		sum = sum*z + float64(k)*coef[k]
	}
	return sum / piece.Scale
}

// entrySlope is the derivative in one input of the value that [term.Term.Entry] gives.
func entrySlope(t term.Term, x []float64, k, input int) float64 {
	product, slope := 1.0, 0.0
	for i := range t {
		p := &t[i]
		if p.Value == nil {
			continue
		}
		value, own := p.Value.Eval(x), slopeOf(p.Value, x, input)
		if b := p.Basis; b != nil {
			value, own, k = b.At(value, k%b.Width), times(own, basisSlope(b, value, k%b.Width)), k/b.Width
		}
		product, slope = product*value, times(slope, value)+times(product, own)
	}
	return slope
}

// A meanRule differentiates a row's means in its linear predictors.
type meanRule interface {
	// differentiate overwrites e.mean, which holds the linear predictors, with the means, and finds their derivatives.
	differentiate(e *end)
	// along overwrites the rates at which the linear predictors move with those of the means. It fills bends, which
	// is outputs × outputs or empty, with the derivative of each of those in each linear predictor.
	along(e *end, rates, bends []float64)
}

func meanRuleOf(m *model.Model) meanRule {
	if m.Outcome() == model.OutcomeSoftmax {
		return softmaxRule{}
	}
	return &linkRule{m.Link, m.Side}
}

type linkRule struct {
	link link.Link
	side float64
}

func (r *linkRule) differentiate(e *end) {
	eta := e.mean[0]
	if r.side*eta < 0 || math.IsInf(eta, 0) {
		eta = math.NaN()
	}
	e.mean[0], e.slopes[0], e.bend = meanAndSlopes(r.link, eta)
}

func (*linkRule) along(e *end, rates, bends []float64) {
	if len(bends) > 0 {
		bends[0] = e.bend * rates[0]
	}
	rates[0] *= e.slopes[0]
}

type softmaxRule struct{}

func (softmaxRule) differentiate(e *end) {
	model.Softmax(e.mean)
	for k, p := range e.mean {
		for l, q := range e.mean {
			e.slopes[k*len(e.mean)+l] = -p * q
		}
		e.slopes[k*len(e.mean)+k] += p
	}
}

func (softmaxRule) along(e *end, rates, bends []float64) {
	floats.AddConst(-floats.Dot(rates, e.mean), rates)
	for k := 0; len(bends) > 0 && k < len(rates); k++ {
		for l, q := range e.mean {
			bends[k*len(rates)+l] = e.slopes[k*len(rates)+l]*rates[k] - e.mean[k]*q*rates[l]
		}
	}
	floats.Mul(rates, e.mean)
}

// meanAndSlopes returns the mean and its first two derivatives in eta. Effects need them at a different
// eta for each row and level, one at a time, which a graph cannot serve; a test ties them to autodiff.
func meanAndSlopes(l link.Link, eta float64) (mean, first, second float64) {
	switch mean = l.Mean(eta); l {
	case link.Logit:
		first = mean * (1 - mean)
		return mean, first, first * (1 - 2*mean)
	case link.Log:
		return mean, mean, mean
	case link.Probit:
		first = math.Exp(-eta*eta/2) / math.Sqrt(2*math.Pi)
		return mean, first, -eta * first
	case link.CLogLog:
		first = math.Exp(eta - math.Exp(eta))
		return mean, first, times(first, -math.Expm1(eta))
	case link.Cauchit:
		first = 1 / (math.Pi * (1 + eta*eta))
		return mean, first, -2 * math.Pi * eta * first * first
	case link.Inverse:
		return mean, -mean * mean, 2 * mean * mean * mean
	case link.Sqrt:
		return mean, 2 * eta, 2
	}
	return mean, 1, 0
}
