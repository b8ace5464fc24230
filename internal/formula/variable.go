package formula

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/glmx/glmx/model/term"
)

// The most columns that poly and ns may make.
const (
	maxDegree   = 12
	maxSplineDF = 100
)

func (f *Formula) variable(n *node) (v Variable, err error) {
	switch {
	case n.kind == call && slices.Contains([]string{"factor", "as.factor", "relevel", "C"}, n.text):
		v, err = f.factor(n)
	case n.kind == call && n.text == "poly":
		v, err = f.basis(n, Orthogonal, maxDegree, "degree", "raw")
	case n.kind == call && n.text == "ns":
		v, err = f.basis(n, NaturalSpline, maxSplineDF, "df")
	default:
		v.Value, err = f.expression(n, 0)
	}
	if v.Label = n.String(); n.kind == name {
		v.Label = f.spelt(n.text)
	}
	return v, err
}

// arguments matches a call's arguments to the given names, by name and then by position.
func arguments(n *node, names ...string) ([]*node, error) {
	matched := make([]*node, len(names))
	for _, byName := range []bool{true, false} {
		for _, arg := range n.args {
			at := slices.Index(matched, nil)
			if byName != (arg.named != "") {
				continue
			} else if byName {
				at = slices.Index(names, arg.named)
			}
			if at < 0 || matched[at] != nil {
				return nil, fmt.Errorf("in %s: %s takes only the arguments %v", n, n.text, names)
			}
			matched[at] = arg
		}
	}
	if matched[0] == nil {
		return nil, fmt.Errorf("%s needs a column", n)
	}
	return matched, nil
}

func (f *Formula) factor(n *node) (v Variable, err error) {
	args, err := arguments(n, "x", "ref")
	if err != nil {
		return v, err
	}
	if v, err = f.variable(args[0]); err != nil {
		return v, err
	}
	if _, plain := v.Column(); !plain {
		return v, fmt.Errorf("in %s: %s takes a column, not arithmetic", n, n.text)
	}
	if v.Factor = true; args[1] != nil {
		level := *args[1]
		if level.named = ""; level.kind == text {
			level.kind = name
		}
		v.Reference = level.String()
	}
	return v, nil
}

func (f *Formula) basis(n *node, basis Basis, most int, names ...string) (v Variable, err error) {
	args, err := arguments(n, append([]string{"x"}, names...)...)
	if err != nil {
		return v, err
	}
	v.Basis = basis
	v.Degree, err = strconv.Atoi(cmp.Or(args[1], &node{text: "1"}).text)
	if err != nil || v.Degree < 1 || v.Degree > most {
		return v, fmt.Errorf("in %s: the %s must be a whole number from 1 to %d", n, names[0], most)
	}
	if len(args) > 2 && args[2] != nil {
		raw, err := strconv.ParseBool(args[2].text)
		if err != nil {
			return v, fmt.Errorf("in %s: raw is TRUE or FALSE", n)
		} else if raw {
			v.Basis = Powers
		}
	}
	v.Value, err = f.expression(args[0], 0)
	return v, err
}

// expression translates arithmetic. Its depth is bounded so that a saved model can hold it.
func (f *Formula) expression(n *node, depth int) (e term.Expr, err error) {
	switch {
	case depth > 20*MaxDepth:
		return e, fmt.Errorf("its arithmetic has more than %d steps", 20*MaxDepth)
	case n.kind == name:
		return f.Plain(f.spelt(n.text)).Value, nil
	case n.kind == number:
		value, _ := strconv.ParseFloat(n.text, 64) // The token is a number, if perhaps too large.
		if math.IsInf(value, 0) {
			return e, fmt.Errorf("%s is too large", n.text)
		}
		return term.Expr{Op: term.OpNumber, Number: value}, nil
	case n.kind == text:
		return e, fmt.Errorf("%s is text, which arithmetic cannot use; put backticks around a column's name", n)
	case len(n.args) == 1 && (n.is("(") || n.is("+") || n.kind == call && n.text == "I"):
		return f.expression(n.args[0], depth+1)
	}
	e = term.Expr{Op: n.text, Args: make([]term.Expr, len(n.args))}
	if len(n.args) == 1 && n.is("-") {
		e.Op = "neg"
	}
	for i := range e.Args {
		e.Args[i].Op = term.OpNumber
	}
	if e.Check(nil) != nil {
		return e, fmt.Errorf("%s is not known; the functions are log, log1p, log2, log10, exp, sqrt, abs, sin, cos and I, "+
			"and as whole terms factor, relevel, poly, ns and offset", n)
	}
	for i, arg := range n.args {
		if e.Args[i], err = f.expression(arg, depth+1); err != nil {
			break
		}
	}
	return e, err
}
