// Package formula reads R's formula language. A formula is data: it is parsed, never executed.
package formula

import (
	"fmt"
	"slices"

	"github.com/gomlx/gomlx/support/exceptions"

	"github.com/glmx/glmx/model/term"
)

// A Formula is a response and a list of terms.
type Formula struct {
	Response  Variable
	Trials    *term.Expr // From cbind(successes, failures).
	Variables []Variable
	Terms     [][]int // Each holds ascending indices into Variables.
	Offsets   []Variable
	Intercept bool
	// Columns are the names that expressions read: their inputs index it.
	Columns []string

	variableAt, columnAt map[string]int
	spelt                func(string) string
}

// A Variable is a column, or a function of columns.
type Variable struct {
	Label string
	Value term.Expr

	Factor    bool   // Value is a column, to be taken as levels.
	Reference string // Its reference level, if one was chosen.

	Basis  Basis
	Degree int // The number of the basis's columns.
}

// A Basis expands a number into several columns.
type Basis int

// The bases.
const (
	NoBasis Basis = iota
	Orthogonal
	Powers
	NaturalSpline
)

// Column returns the index in Formula.Columns of the column that the variable is, if it is just that.
func (v *Variable) Column() (int, bool) {
	return v.Value.Input, v.Value.Op == term.OpInput && v.Basis == NoBasis
}

// IsLogical reports whether the variable is a comparison.
func (v *Variable) IsLogical() bool { return v.Value.Compares() && v.Basis == NoBasis }

func newFormula() *Formula {
	return &Formula{Intercept: true, variableAt: map[string]int{}, columnAt: map[string]int{}}
}

// Additive returns target ~ features[0] + features[1] + ….
func Additive(target string, features []string) *Formula {
	f := newFormula()
	f.Response = f.Plain(target)
	for _, name := range features {
		if _, repeated := f.variableAt[name]; !repeated {
			f.Terms = append(f.Terms, []int{f.intern(name, f.Plain(name))})
		}
	}
	return f
}

// A refusal unwinds the recursive descent to [Parse], which returns it as an error.
type refusal string

func refuse(format string, args ...any) { panic(refusal(fmt.Sprintf(format, args...))) }

// Parse reads a formula. A dot in it stands for those of others that are not in the response.
// Spelt gives the one spelling of a column's name.
func Parse(source string, others []string, spelt func(name string) string) (*Formula, error) {
	f := newFormula()
	f.spelt = spelt
	if reason := exceptions.TryCatch[refusal](func() { f.read(parse(source), others) }); reason != "" {
		return nil, fmt.Errorf("the formula cannot be read: %s", reason)
	}
	return f, nil
}

func (f *Formula) read(tree *node, others []string) {
	if !tree.is("~") {
		refuse("it needs a response, a ~ and the predictors, as in y ~ a + b")
	}
	f.readResponse(tree.args[0])
	e := expander{Formula: f, dot: slices.DeleteFunc(slices.Clone(others), func(name string) bool {
		return slices.Contains(f.Columns, name)
	})}
	f.Terms = e.expand(tree.args[1], true).list
	slices.SortStableFunc(f.Terms, func(a, b []int) int { return len(a) - len(b) })
	response, isTerm := f.variableAt[f.Response.Label]
	if isTerm && slices.ContainsFunc(f.Terms, func(t []int) bool { return slices.Contains(t, response) }) {
		refuse("the response %q is also among the predictors; remove it", f.Response.Label)
	}
}

func (f *Formula) readResponse(n *node) {
	switch {
	case n.kind != call || n.text != "cbind":
		f.Response = f.variable(n)
	case len(n.args) == 2:
		f.Trials = new(f.expression(&node{kind: operator, text: "+", args: n.args}, 0))
		f.Response = Variable{Label: n.String(), Value: f.Trials.Args[0]}
	default:
		refuse("cbind takes the successes and the failures")
	}
	if f.Response.Basis != NoBasis {
		refuse("the response must be one column")
	}
}

// Plain returns the variable that is the named column.
func (f *Formula) Plain(column string) Variable {
	at, known := f.columnAt[column]
	if !known {
		at, f.Columns = len(f.Columns), append(f.Columns, column)
		f.columnAt[column] = at
	}
	return Variable{Label: column, Value: term.Expr{Op: term.OpInput, Input: at}}
}

func (f *Formula) intern(key string, v Variable) int {
	at, known := f.variableAt[key]
	if !known {
		at, f.Variables = len(f.Variables), append(f.Variables, v)
		f.variableAt[key] = at
	}
	return at
}

// KeepsAllLevels reports, for each variable of each term, whether a factor there has a column for
// its reference level too. As in R, it does when no earlier term holds the rest of this one, and
// so does the first factor of a model with no intercept.
func (f *Formula) KeepsAllLevels(isFactor func(variable int) bool) [][]bool {
	keeps := make([][]bool, len(f.Terms))
	holding := make([][]int, len(f.Variables)) // The earlier terms that hold each variable.
	needsConstant := !f.Intercept
	for t, variables := range f.Terms {
		keeps[t] = make([]bool, len(variables))
		for i, v := range variables {
			if !isFactor(v) {
				continue
			}
			if rest := slices.Delete(slices.Clone(variables), i, i+1); len(rest) > 0 {
				keeps[t][i] = !slices.ContainsFunc(holding[rest[0]], func(earlier int) bool { return contains(f.Terms[earlier], rest) })
			}
			if needsConstant && !keeps[t][i] {
				keeps[t][i], needsConstant = true, false
			}
		}
		for _, v := range variables {
			holding[v] = append(holding[v], t)
		}
	}
	return keeps
}

// Droppable reports whether no other term holds all of term t, so that a test of it has a meaning.
func (f *Formula) Droppable(t int) bool {
	for _, later := range slices.Backward(f.Terms) {
		if len(later) <= len(f.Terms[t]) {
			break
		}
		if contains(later, f.Terms[t]) {
			return false
		}
	}
	return true
}

func contains(whole, part []int) bool {
	return !slices.ContainsFunc(part, func(v int) bool { return !slices.Contains(whole, v) })
}
