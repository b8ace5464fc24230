package formula

import (
	"encoding/binary"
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

func refuseSize() {
	refuse("it expands to more than the limit of %d terms; name fewer interactions", MaxTerms)
}

func (e *expander) spend(work int) {
	e.work += work
	if e.work > 100*MaxTerms {
		refuseSize()
	}
}

// expand returns the terms of n. Adding is false on the right of a minus, where 1 removes the intercept.
func (e *expander) expand(n *node, adding bool) (s termSet) {
	switch {
	case n.kind == number && (n.text == "0" || n.text == "1"):
		e.Intercept = adding == (n.text == "1")
	case n.kind == name && n.text == ".":
		for _, column := range e.dot {
			s.add([]int{e.intern(column, e.Plain(column))})
		}
		e.spend(len(e.dot))
	case n.kind == name:
		v := e.variable(n)
		s.add([]int{e.intern(v.Label, v)})
	case n.kind == call && n.text == "offset":
		e.addOffset(n)
	case n.kind == call:
		v := e.variable(n)
		s.add([]int{e.intern("\x00"+v.Label, v)}) // Apart from a column that is called "log(x)".
	case len(n.args) == 1 && n.is("-"):
		e.expand(n.args[0], !adding)
	case len(n.args) == 1:
		return e.expand(n.args[0], adding)
	case len(n.args) == 2:
		s = e.combine(n, adding)
	default:
		refuse("%s is not a term; put backticks around a column's name, and I() around arithmetic", n)
	}
	if len(s.list) > max(MaxTerms, 2*len(e.dot)) {
		refuseSize()
	}
	return s
}

func (e *expander) combine(n *node, adding bool) termSet {
	left := e.expand(n.args[0], adding)
	if n.is("^") {
		return e.power(left, n.args[1])
	}
	right := e.expand(n.args[1], adding != n.is("-"))
	switch n.text {
	case "+":
		left.add(right.list...)
	case "-":
		left.list = slices.DeleteFunc(left.list, func(t []int) bool { return right.has[key(t)] })
		for k := range right.has {
			delete(left.has, k)
		}
		e.spend(len(left.list))
	case ":":
		return e.cross(left.list, right.list)
	case "%in%":
		return e.cross(left.list, [][]int{union(right.list...)})
	case "*":
		left.add(slices.Concat(right.list, e.cross(left.list, right.list).list)...)
	case "/":
		left.add(e.cross([][]int{union(left.list...)}, right.list).list...)
	default:
		refuse("%s does not join terms; put I() around arithmetic", n.text)
	}
	return left
}

func (e *expander) cross(left, right [][]int) (s termSet) {
	for _, a := range left {
		for _, b := range right {
			s.add(union(a, b))
			if len(s.list) > MaxTerms {
				refuseSize()
			}
			e.spend(len(a) + len(b))
		}
	}
	return s
}

func (e *expander) power(base termSet, exponent *node) termSet {
	times, err := strconv.Atoi(exponent.String())
	if err != nil || times < 1 {
		refuse("^ takes a whole number from 1, not %s; for a power of a column write I(x^%s)", exponent, exponent)
	}
	s := base
	for range min(times, len(base.list)) - 1 {
		s = e.cross(base.list, s.list)
	}
	return s
}

func (e *expander) addOffset(n *node) {
	if len(n.args) != 1 {
		refuse("%s should have one argument", n)
	}
	offset := Variable{Label: n.String(), Value: e.expression(n.args[0], 0)}
	if !slices.ContainsFunc(e.Offsets, func(v Variable) bool { return v.Label == offset.Label }) {
		e.Offsets = append(e.Offsets, offset)
	}
}

func union(terms ...[]int) []int {
	all := slices.Concat(terms...)
	slices.Sort(all)
	return slices.Compact(all)
}
