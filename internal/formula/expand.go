package formula

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
)

// A termSet keeps its terms in the order in which they came.
type termSet struct {
	list [][]int
	has  map[string]bool
}

func key(t []int) string {
	var bytes []byte
	for _, v := range t {
		bytes = binary.AppendUvarint(bytes, uint64(v))
	}
	return string(bytes)
}

func (s *termSet) add(terms ...[]int) {
	if s.has == nil {
		s.has = map[string]bool{}
	}
	for _, t := range terms {
		if k := key(t); !s.has[k] {
			s.has[k], s.list = true, append(s.list, t)
		}
	}
}

// An expander turns the right side of a formula into terms.
type expander struct {
	*Formula
	dot  []string
	work int // Spent so far, so that a short formula cannot ask for hours.
}

var errTooManyTerms = fmt.Errorf("it expands to more than the limit of %d terms; name fewer interactions", MaxTerms)

func (e *expander) spend(work int) error {
	if e.work += work; e.work > 100*MaxTerms {
		return errTooManyTerms
	}
	return nil
}

// expand returns the terms of n. Adding is false on the right of a minus, where 1 removes the intercept.
func (e *expander) expand(n *node, adding bool) (s termSet, err error) {
	switch {
	case n.kind == number && (n.text == "0" || n.text == "1"):
		e.Intercept = adding == (n.text == "1")
	case n.kind == name && n.text == ".":
		for _, column := range e.dot {
			s.add([]int{e.intern(column, e.Plain(column))})
		}
		return s, e.spend(len(e.dot))
	case n.kind == call && n.text == "offset":
		return s, e.addOffset(n)
	case n.kind == name || n.kind == call:
		v, err := e.variable(n)
		if n.kind == call { // Apart from a column that is called "log(x)".
			s.add([]int{e.intern("\x00"+v.Label, v)})
		} else {
			s.add([]int{e.intern(v.Label, v)})
		}
		return s, err
	case len(n.args) == 1 && n.is("-"):
		_, err = e.expand(n.args[0], !adding)
	case len(n.args) == 1:
		return e.expand(n.args[0], adding)
	case len(n.args) == 2:
		if s, err = e.combine(n, adding); len(s.list) > max(MaxTerms, 2*len(e.dot)) {
			err = errTooManyTerms
		}
	default:
		err = fmt.Errorf("%s is not a term; put backticks around a column's name, and I() around arithmetic", n)
	}
	return s, err
}

func (e *expander) combine(n *node, adding bool) (termSet, error) {
	left, err := e.expand(n.args[0], adding)
	if err != nil {
		return left, err
	}
	if n.is("^") {
		return e.power(left, n.args[1])
	}
	right, err := e.expand(n.args[1], adding != n.is("-"))
	if err != nil {
		return left, err
	}
	switch n.text {
	case "+":
		left.add(right.list...)
		return left, nil
	case "-":
		left.list = slices.DeleteFunc(left.list, func(t []int) bool { return right.has[key(t)] })
		for k := range right.has {
			delete(left.has, k)
		}
		return left, e.spend(len(left.list))
	case ":":
		return e.cross(left.list, right.list)
	case "%in%":
		return e.cross(left.list, [][]int{union(right.list...)})
	case "*", "/":
		outer := left.list
		if n.is("/") {
			outer = [][]int{union(left.list...)}
		} else {
			left.add(right.list...)
		}
		crossed, err := e.cross(outer, right.list)
		left.add(crossed.list...)
		return left, err
	}
	return left, fmt.Errorf("%s does not join terms; put I() around arithmetic", n.text)
}

func (e *expander) cross(left, right [][]int) (s termSet, err error) {
	for _, a := range left {
		for _, b := range right {
			if s.add(union(a, b)); len(s.list) > MaxTerms {
				return s, errTooManyTerms
			}
			if err := e.spend(len(a) + len(b)); err != nil {
				return s, err
			}
		}
	}
	return s, nil
}

func (e *expander) power(base termSet, exponent *node) (s termSet, err error) {
	times, err := strconv.Atoi(exponent.String())
	if err != nil || times < 1 {
		return s, fmt.Errorf("^ takes a whole number from 1, not %s; for a power of a column write I(x^%s)", exponent, exponent)
	}
	s = base
	for i := 1; i < min(times, len(base.list)) && err == nil; i++ {
		s, err = e.cross(base.list, s.list)
	}
	return s, err
}

func (e *expander) addOffset(n *node) error {
	if len(n.args) != 1 {
		return fmt.Errorf("%s should have one argument", n)
	}
	value, err := e.expression(n.args[0], 0)
	if !slices.ContainsFunc(e.Offsets, func(v Variable) bool { return v.Label == n.String() }) {
		e.Offsets = append(e.Offsets, Variable{Label: n.String(), Value: value})
	}
	return err
}

func union(terms ...[]int) []int {
	all := slices.Concat(terms...)
	slices.Sort(all)
	return slices.Compact(all)
}
