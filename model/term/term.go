package term

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
)

// MaxColumns bounds the columns that one model may have.
const MaxColumns = 10_000_000

// An Input is one raw value of a row: a number, or the index of a level.
type Input struct {
	Name   string   `json:"name"`
	Levels []string `json:"levels,omitempty"` // The first is the reference. Nil for a number.
	// Spellings maps other ways of storing a level's accents, or of writing its number, to the level.
	Spellings map[string]string `json:"spellings,omitempty"`
	// Separated are the levels whose rows were all dropped as separated.
	Separated []string `json:"separated,omitempty"`
	// Indicator says that a number was 0 or 1 in every row of the fit.
	Indicator bool `json:"indicator,omitempty"`
}

// Categorical reports whether the input is the index of a level.
func (in Input) Categorical() bool { return in.Levels != nil }

// A Part is one variable of a term: the levels of an input, a number, or a basis of a number.
type Part struct {
	Label  string  `json:"label"`
	Factor *Factor `json:"factor,omitempty"`
	Value  *Expr   `json:"value,omitempty"`
	Basis  *Basis  `json:"basis,omitempty"` // Applied to Value.
}

// A Factor has an indicator column for each level of an input, from First on.
type Factor struct {
	Input int `json:"input"`
	First int `json:"first"` // 1 leaves out the reference level.
	Width int `json:"width"`
}

// Width is the number of the part's columns.
func (p *Part) Width() int {
	switch {
	case p.Factor != nil:
		return p.Factor.Width
	case p.Basis != nil:
		return p.Basis.Width
	}
	return 1
}

// Inputs calls use for each input that the part reads.
func (p *Part) Inputs(use func(input int)) {
	if p.Factor != nil {
		use(p.Factor.Input)
	} else {
		p.Value.Inputs(use)
	}
}

// A Term is a product of parts. It has a column for each combination of theirs, with the first
// part's varying fastest, as in R.
type Term []Part

// Plain returns the term that is just the numeric input at the given index.
func Plain(name string, input int) Term {
	return Term{{Label: name, Value: &Expr{Op: OpInput, Input: input}}}
}

// PlainTerms returns a term for each input.
func PlainTerms(inputs []Input) []Term {
	terms := make([]Term, len(inputs))
	for i, input := range inputs {
		terms[i] = Plain(input.Name, i)
	}
	return terms
}

// PlainInput returns the index of the input that the term is, if it is just that.
func (t Term) PlainInput() (input int, ok bool) {
	if len(t) != 1 || t[0].Value == nil || t[0].Basis != nil || t[0].Value.Op != OpInput {
		return 0, false
	}
	return t[0].Value.Input, true
}

// Label is the term as a formula writes it.
func (t Term) Label() string {
	labels := make([]string, len(t))
	for i := range t {
		labels[i] = t[i].Label
	}
	return strings.Join(labels, ":")
}

// Width is the number of the term's columns, or more than [MaxColumns] if there are too many.
func (t Term) Width() int {
	width := 1
	for i := range t {
		width = min(width*min(t[i].Width(), MaxColumns+1), MaxColumns+1)
	}
	return width
}

// Entries is the number of columns that one row can set. It is less than Width where a part is a factor.
func (t Term) Entries() int {
	entries := 1
	for i := range t {
		if t[i].Basis != nil {
			entries *= t[i].Basis.Width
		}
	}
	return entries
}

// Entry returns the k-th of the columns that the row x sets, and its value. A row at a reference
// level sets none, and gets column -1. The value is NaN if x lacks an input or has no such level.
func (t Term) Entry(x []float64, k int) (column int, value float64) {
	value, stride, reference := 1.0, 1, false
	for i := range t {
		switch p := &t[i]; {
		case p.Factor != nil:
			level := x[p.Factor.Input]
			if !(level >= 0 && level < float64(p.Factor.First+p.Factor.Width)) || level != math.Trunc(level) {
				return -1, math.NaN()
			}
			reference = reference || int(level) < p.Factor.First
			column += stride * (int(level) - p.Factor.First)
			stride *= p.Factor.Width
		case p.Basis != nil:
			value *= p.Basis.At(p.Value.Eval(x), k%p.Basis.Width)
			column += stride * (k % p.Basis.Width)
			stride, k = stride*p.Basis.Width, k/p.Basis.Width
		default:
			value *= p.Value.Eval(x)
		}
	}
	if reference {
		return -1, value
	}
	return column, value
}

// ColumnName names one of the term's columns, as in "age:race[black]".
func (t Term) ColumnName(inputs []Input, column int) string {
	names := make([]string, len(t))
	for i := range t {
		p := &t[i]
		own := column % p.Width()
		column /= p.Width()
		switch names[i] = p.Label; {
		case p.Factor != nil:
			names[i] += "[" + inputs[p.Factor.Input].Levels[p.Factor.First+own] + "]"
		case p.Basis != nil && p.Basis.Names != nil:
			names[i] += "[" + p.Basis.Names[own] + "]"
		case p.Basis != nil:
			names[i] += "[" + strconv.Itoa(own+1) + "]"
		}
	}
	return strings.Join(names, ":")
}

// Check returns an error unless the term's methods are safe on rows of the given inputs.
func (t Term) Check(inputs []Input) error {
	for i := range t {
		if err := t[i].check(inputs); err != nil {
			return fmt.Errorf("term %q: %w", t.Label(), err)
		}
	}
	if len(t) == 0 {
		return errors.New("a term is empty")
	}
	return nil
}

func (p *Part) check(inputs []Input) error {
	if f := p.Factor; f != nil {
		if p.Value != nil || p.Basis != nil || f.Input < 0 || f.Input >= len(inputs) ||
			f.First < 0 || f.First > 1 || f.Width < 0 || f.First+f.Width != len(inputs[f.Input].Levels) {
			return errors.New("its levels do not match its input")
		}
		return nil
	}
	if p.Value == nil {
		return errors.New("it has no value")
	}
	if p.Basis != nil && !p.Basis.valid() {
		return errors.New("its basis is malformed")
	}
	return p.Value.Check(inputs)
}
