// Package term turns a row of raw values into the columns of a model. Fitting and scoring share
// it, so they cannot disagree. It needs only the standard library.
package term

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
)

// An Expr is arithmetic on a row's inputs. It is data: evaluating it runs only the operations below.
type Expr struct {
	// Op is "input", "number", one of + - * / ^ < <= > >= == != with two arguments, or one of
	// neg abs exp log log1p log2 log10 sqrt sin cos with one.
	Op     string  `json:"op"`
	Input  int     `json:"input,omitempty"`
	Number float64 `json:"number,omitempty"`
	Args   []Expr  `json:"args,omitempty"`
}

// The operations that take no arguments.
const (
	OpInput  = "input"
	OpNumber = "number"
)

var unary = map[string]func(float64) float64{
	"neg": func(a float64) float64 { return -a },
	"abs": math.Abs, "exp": math.Exp, "sqrt": math.Sqrt, "sin": math.Sin, "cos": math.Cos,
	"log": math.Log, "log1p": math.Log1p, "log2": math.Log2, "log10": math.Log10,
}

var binary = map[string]func(a, b float64) float64{
	"+":  func(a, b float64) float64 { return a + b },
	"-":  func(a, b float64) float64 { return a - b },
	"*":  func(a, b float64) float64 { return a * b },
	"/":  func(a, b float64) float64 { return a / b },
	"^":  math.Pow,
	"<":  func(a, b float64) float64 { return truth(a < b, a, b) },
	"<=": func(a, b float64) float64 { return truth(a <= b, a, b) },
	">":  func(a, b float64) float64 { return truth(a > b, a, b) },
	">=": func(a, b float64) float64 { return truth(a >= b, a, b) },
	"==": func(a, b float64) float64 { return truth(a == b, a, b) },
	"!=": func(a, b float64) float64 { return truth(a != b, a, b) },
}

func truth(holds bool, a, b float64) float64 {
	switch {
	case math.IsNaN(a) || math.IsNaN(b):
		return math.NaN()
	case holds:
		return 1
	}
	return 0
}

// Eval returns the expression's value for the inputs x.
func (e *Expr) Eval(x []float64) float64 {
	switch {
	case len(e.Args) == 1:
		return unary[e.Op](e.Args[0].Eval(x))
	case len(e.Args) == 2:
		return binary[e.Op](e.Args[0].Eval(x), e.Args[1].Eval(x))
	case e.Op == OpInput:
		return x[e.Input]
	}
	return e.Number
}

// Compares reports whether the outermost operation is a comparison.
func (e *Expr) Compares() bool { return strings.ContainsAny(e.Op, "<=>") }

// Inputs calls use for each input that the expression reads.
func (e *Expr) Inputs(use func(input int)) {
	if e.Op == OpInput {
		use(e.Input)
	}
	for i := range e.Args {
		e.Args[i].Inputs(use)
	}
}

// Rebound returns a copy of the expression that reads other inputs.
func (e *Expr) Rebound(to func(input int) int) Expr {
	rebound := *e
	if e.Op == OpInput {
		rebound.Input = to(e.Input)
	}
	rebound.Args = slices.Clone(e.Args)
	for i := range e.Args {
		rebound.Args[i] = e.Args[i].Rebound(to)
	}
	return rebound
}

// Check returns an error unless Eval is safe on rows of the given inputs.
func (e *Expr) Check(inputs []Input) error {
	known := false
	switch len(e.Args) {
	case 0:
		if e.Op == OpInput && (e.Input < 0 || e.Input >= len(inputs) || inputs[e.Input].Categorical()) {
			return errors.New("an expression reads an input that is not one of the model's numbers")
		}
		known = e.Op == OpInput || e.Op == OpNumber
	case 1:
		known = unary[e.Op] != nil
	case 2:
		known = binary[e.Op] != nil
	}
	if !known {
		return fmt.Errorf("there is no function %q of %d arguments", e.Op, len(e.Args))
	}
	for i := range e.Args {
		if err := e.Args[i].Check(inputs); err != nil {
			return err
		}
	}
	return nil
}
