package formula

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/glmx/glmx/model/term"
)

// The most columns that poly and ns may make.
const (
	maxDegree   = 12
	maxSplineDF = 100
)

func (f *Formula) variable(n *node) (v Variable) {
	switch {
	case n.kind == name:
		return f.Plain(f.spelt(n.text))
	case n.kind == call && slices.Contains([]string{"factor", "as.factor", "relevel", "C"}, n.text):
		v = f.factor(n)
	case n.kind == call && n.text == "poly":
		v = f.basis(n, Orthogonal, maxDegree, "x", "degree", "raw")
	case n.kind == call && n.text == "ns":
		v = f.basis(n, NaturalSpline, maxSplineDF, "x", "df")
	default:
		v.Value = f.expression(n, 0)
	}
	v.Label = n.String()
	return v
}

// arguments matches a call's arguments to the given names, by name and then by position.
func arguments(n *node, names ...string) []*node {
	matched := make([]*node, len(names))
	place := func(arg *node, at int) {
		if at < 0 || matched[at] != nil {
			refuse("in %s: %s takes only the arguments %v", n, n.text, names)
		}
		matched[at] = arg
	}
	for _, arg := range n.args {
		if arg.named != "" {
			place(arg, slices.Index(names, arg.named))
		}
	}
	for _, arg := range n.args {
		if arg.named == "" {
			place(arg, slices.Index(matched, nil))
		}
	}
	if matched[0] == nil {
		refuse("%s needs a column", n)
	}
	return matched
}

func (f *Formula) factor(n *node) Variable {
	args := arguments(n, "x", "ref")
	v := f.variable(args[0])
	if _, plain := v.Column(); !plain {
		refuse("in %s: %s takes a column, not arithmetic", n, n.text)
	}
	v.Factor = true
	if level := args[1]; level != nil && level.kind == text {
		v.Reference = level.text
	} else if level != nil {
		v.Reference = strings.TrimPrefix(level.String(), "ref = ")
	}
	return v
}

func (f *Formula) basis(n *node, basis Basis, most int, names ...string) Variable {
	args := arguments(n, names...)
	degree, err := strconv.Atoi(cmp.Or(args[1], &node{text: "1"}).text)
	if err != nil || degree < 1 || degree > most {
		refuse("in %s: the %s must be a whole number from 1 to %d", n, names[1], most)
	}
	if len(args) > 2 && args[2] != nil {
		if raw, err := strconv.ParseBool(args[2].text); err != nil {
			refuse("in %s: raw is TRUE or FALSE", n)
		} else if raw {
			basis = Powers
		}
	}
	return Variable{Value: f.expression(args[0], 0), Basis: basis, Degree: degree}
}

// expression translates arithmetic. Its depth is bounded so that a saved model can hold it.
func (f *Formula) expression(n *node, depth int) term.Expr {
	switch {
	case depth > 20*MaxDepth:
		refuse("its arithmetic has more than %d steps", 20*MaxDepth)
	case n.kind == name:
		return f.Plain(f.spelt(n.text)).Value
	case n.kind == number:
		value, err := strconv.ParseFloat(n.text, 64)
		if err != nil { // The token is a number, so only its size can be wrong.
			refuse("%s is too large", n.text)
		}
		return term.Expr{Op: term.OpNumber, Number: value}
	case n.kind == text:
		refuse("%s is text, which arithmetic cannot use; put backticks around a column's name", n)
	case len(n.args) == 1 && (n.is("(") || n.is("+") || n.kind == call && n.text == "I"):
		return f.expression(n.args[0], depth+1)
	}
	e := term.Expr{Op: n.text, Args: slices.Repeat([]term.Expr{{Op: term.OpNumber}}, len(n.args))}
	if len(n.args) == 1 && n.is("-") {
		e.Op = "neg"
	}
	if e.Check(nil) != nil {
		refuse("%s is not known; the functions are log, log1p, log2, log10, exp, sqrt, abs, sin, cos and I, "+
			"and as whole terms factor, relevel, poly, ns and offset", n)
	}
	for i, arg := range n.args {
		e.Args[i] = f.expression(arg, depth+1)
	}
	return e
}
