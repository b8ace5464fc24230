// Package onnx writes a model as an ONNX graph on raw named columns.
package onnx

import (
	"errors"
	"math"
	"slices"

	"github.com/glmx/glmx/model"
	"github.com/glmx/glmx/model/link"
	"github.com/glmx/glmx/model/term"
)

type exporter struct {
	builder
	*model.Model
	values []string // Of each input: its numbers, or its level indices.
}

// Export returns the file. Each input of the model is an input of the graph with a value for each
// row: doubles, or strings for levels. A model of sparse rows takes one matrix, "features". An
// unseen level, a NaN, or any other row with no prediction gives NaN, and the class "".
func Export(m *model.Model) ([]byte, error) {
	if len(m.Inputs) == 0 {
		return nil, errors.New("the model has no inputs, so there is nothing to export; its prediction is a constant")
	}
	e := &exporter{builder: builder{taken: map[string]bool{}}, Model: m}
	if err := e.declareInputs(); err != nil {
		return nil, err
	}
	eta := e.linear()
	if m.Outcome() == model.OutcomeSoftmax {
		probability := e.op("Softmax", eta)
		e.output("linear", eta, typeDouble, m.Outputs())
		e.output("probability", probability, typeDouble, m.Outputs())
		e.class(e.node("ArgMax", message{}.intAttribute("axis", 1).intAttribute("keepdims", 0), eta), e.node("ReduceSum", message{}.intAttribute("keepdims", 0), eta, e.integer(1, 1)))
		return e.model(), nil
	}
	eta = e.op("Squeeze", eta, e.integer(1, 1))
	mean := e.mean(eta)
	if e.output("linear", eta, typeDouble); m.Classes == nil {
		e.output("mean", mean, typeDouble)
	} else {
		e.output("probability", mean, typeDouble)
		e.class(e.cast(e.op("GreaterOrEqual", mean, e.number(0.5)), typeInt64), eta)
	}
	return e.model(), nil
}

func (e *exporter) class(index, eta string) {
	index = e.op("Where", e.op("Equal", eta, eta), index, e.integer(len(e.Classes)))
	e.output("class", e.op("Gather", e.strings(append(slices.Clone(e.Classes), "")), index), typeString)
}

// A sum is a linear combination of the columns, for one output or more.
type sum struct {
	intercept, coef []float64
	magnitudes      bool // It adds those of its terms.
}

// linear returns eta as [rows, outputs].
func (e *exporter) linear() string {
	eta := e.sum(sum{intercept: e.Intercept, coef: e.Coef})
	for _, offset := range e.Offsets {
		eta = e.op("Add", eta, e.column(e.expression(offset)))
	}
	valid := e.op("LessOrEqual", e.op("Abs", eta), e.number(math.MaxFloat64))
	if e.Side != 0 {
		valid = e.op("And", valid, e.op("GreaterOrEqual", e.op("Mul", eta, e.number(e.Side)), e.number(0)))
	}
	if d := e.Dependence; d != nil { // As [model.Dependence.Holds].
		off, size := e.sum(sum{[]float64{d.Intercept}, d.Coef, false}), e.sum(sum{[]float64{d.Intercept}, d.Coef, true})
		valid = e.op("And", valid, e.op("LessOrEqual", e.op("Abs", off), e.op("Add", e.number(d.Tolerance), e.op("Mul", size, e.number(1e-12)))))
	}
	return e.op("Where", valid, eta, e.number(math.NaN()))
}

func (e *exporter) sum(s sum) string {
	sized := func(x string) string {
		if s.magnitudes {
			return e.op("Abs", x)
		}
		return x
	}
	total := sized(e.doubles(s.intercept, len(s.intercept)))
	if e.Sparse {
		return e.op("Add", e.op("MatMul", sized("features"), e.op("Transpose", sized(e.doubles(s.coef, len(s.intercept), len(e.Terms))))), total)
	}
	first := 0
	for _, t := range e.Terms {
		for k := range t.Entries() {
			total = e.op("Add", total, sized(e.entry(s, t, k, first)))
		}
		first += t.Width()
	}
	return total
}

func (e *exporter) declareInputs() error {
	isText, named := map[string]bool{}, e.Inputs
	if e.Sparse {
		e.input(e.unique("features"), typeDouble, len(e.Terms))
		e.values, named = make([]string, len(e.Terms)), e.Inputs[len(e.Terms):]
	}
	for _, input := range named {
		if text, declared := isText[input.Name]; declared && text != input.Categorical() {
			return errors.New("the model reads the column " + input.Name + " both as numbers and as levels, which one ONNX input cannot be; copy the column")
		} else if isText[input.Name] = input.Categorical(); !declared && input.Categorical() {
			e.input(e.unique(input.Name), typeString)
		} else if !declared {
			e.input(e.unique(input.Name), typeDouble)
		}
	}
	for _, input := range named {
		if e.values = append(e.values, input.Name); input.Categorical() {
			e.values[len(e.values)-1] = e.levelIndex(input)
		}
	}
	return nil
}

// entry is the share of a sum from one entry of a term: the coefficients of the row's cell of levels,
// times its numeric parts.
func (e *exporter) entry(s sum, t term.Term, k, first int) string {
	var (
		factors []int
		numbers []string
		cell    = e.integer(0)
		cells   = 1
	)
	rest := k
	for _, part := range t {
		switch {
		case part.Factor != nil:
			cell = e.op("Add", cell, e.op("Mul", e.values[part.Factor.Input], e.integer(cells)))
			factors, cells = append(factors, part.Factor.Input), cells*(len(e.Inputs[part.Factor.Input].Levels)+1)
		case part.Basis != nil:
			numbers, rest = append(numbers, e.basis(part.Basis, e.expression(*part.Value), rest%part.Basis.Width)), rest/part.Basis.Width
		default:
			numbers = append(numbers, e.expression(*part.Value))
		}
	}
	outputs, x := len(s.intercept), make([]float64, len(e.Inputs))
	table := make([]float64, cells*outputs)
	for at := range cells {
		unseen, left := false, at
		for _, input := range factors {
			count := len(e.Inputs[input].Levels)
			x[input], unseen, left = float64(left%(count+1)), unseen || left%(count+1) == count, left/(count+1)
		}
		column, _ := t.Entry(x, k)
		for output := range outputs {
			if unseen {
				table[at*outputs+output] = math.NaN()
			} else if column >= 0 {
				table[at*outputs+output] = s.coef[output*(len(s.coef)/outputs)+first+column]
			}
		}
	}
	share := e.op("Gather", e.doubles(table, cells, outputs), cell)
	for _, number := range numbers {
		share = e.op("Mul", share, e.column(number))
	}
	return share
}

// basis picks the row's piece, and evaluates one of its polynomials by Horner's rule.
func (e *exporter) basis(b *term.Basis, x string, column int) string {
	piece, degree := e.integer(0), 0
	for _, at := range b.Breaks {
		piece = e.op("Add", piece, e.cast(e.op("Greater", x, e.number(at)), typeInt64))
	}
	pick := func(of func(p term.Piece) float64) string {
		values := make([]float64, len(b.Pieces))
		for i, p := range b.Pieces {
			values[i], degree = of(p), max(degree, len(p.Coef[column])-1)
		}
		return e.op("Gather", e.doubles(values, len(values)), piece)
	}
	z := e.op("Div", e.op("Sub", x, pick(func(p term.Piece) float64 { return p.Origin })), pick(func(p term.Piece) float64 { return p.Scale }))
	sum := e.number(0)
	for power := degree; power >= 0; power-- {
		sum = e.op("Add", e.op("Mul", sum, z), pick(func(p term.Piece) float64 {
			return append(slices.Clip(p.Coef[column]), make([]float64, degree)...)[power]
		}))
	}
	return sum
}

var (
	arithmetic = map[string]string{
		"+": "Add", "-": "Sub", "*": "Mul", "/": "Div", "^": "Pow", "neg": "Neg", "abs": "Abs", "exp": "Exp", "log": "Log", "sqrt": "Sqrt", "sin": "Sin",
	}
	comparisons = map[string]string{"<": "Less", "<=": "LessOrEqual", ">": "Greater", ">=": "GreaterOrEqual", "==": "Equal", "!=": "Equal"}
)

func (e *exporter) expression(x term.Expr) string {
	var args []string
	for _, arg := range x.Args {
		args = append(args, e.expression(arg))
	}
	switch x.Op {
	case term.OpInput:
		return e.values[x.Input]
	case term.OpNumber:
		return e.number(x.Number)
	case "cos":
		return e.op("Sin", e.op("Add", args[0], e.number(math.Pi/2)))
	case "log1p":
		return e.op("Log", e.op("Add", args[0], e.number(1)))
	case "log2":
		return e.op("Div", e.op("Log", args[0]), e.number(math.Ln2))
	case "log10":
		return e.op("Div", e.op("Log", args[0]), e.number(math.Ln10))
	}
	if op, ok := arithmetic[x.Op]; ok {
		return e.op(op, args...)
	}
	holds := e.op(comparisons[x.Op], args...)
	if x.Op == "!=" {
		holds = e.op("Not", holds)
	}
	known := e.op("And", e.op("Equal", args[0], args[0]), e.op("Equal", args[1], args[1]))
	return e.op("Where", known, e.cast(holds, typeDouble), e.number(math.NaN()))
}

func (e *exporter) mean(eta string) string {
	// onnxruntime has Erf and Atan only in single precision, which is good to about 1e-7.
	bell := func(op string, inner, outer float64) string {
		single := e.op(op, e.cast(e.op("Mul", eta, e.number(inner)), typeFloat))
		mean := e.op("Add", e.op("Mul", e.cast(single, typeDouble), e.number(outer)), e.number(0.5))
		return e.op("Where", e.op("Equal", eta, eta), e.op("Min", e.op("Max", mean, e.number(0)), e.number(1)), eta)
	}
	// Its Exp stops short of overflow and underflow, which is harmless here, and may not keep a NaN.
	exp := func(x string) string { return e.op("Where", e.op("Equal", x, x), e.op("Exp", x), x) }
	switch e.Link {
	case link.Logit:
		return e.op("Div", e.number(1), e.op("Add", e.number(1), exp(e.op("Neg", eta))))
	case link.Probit:
		return bell("Erf", 1/math.Sqrt2, 0.5)
	case link.Cauchit:
		return bell("Atan", 1, 1/math.Pi)
	case link.CLogLog:
		return e.op("Sub", e.number(1), exp(e.op("Neg", exp(eta))))
	case link.Log:
		return exp(eta)
	case link.Inverse:
		return e.op("Div", e.number(1), eta)
	case link.Sqrt:
		return e.op("Mul", eta, eta)
	}
	return eta
}
