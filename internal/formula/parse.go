package formula

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/glmx/glmx/internal/words"
)

// Limits on a formula.
const (
	MaxLength = 100_000
	MaxDepth  = 50
	MaxTerms  = 50_000
)

type kind int

const (
	end kind = iota
	name
	number
	text
	operator // With no args, a token; with one or two, an operation. "(" is a group.
	call
)

// A node is a token, or the syntax tree that it heads.
type node struct {
	kind  kind
	text  string
	args  []*node
	named string // The argument's name, as in df = 3.
	at    int
}

// precedence is R's. A sign binds between ":" and "^".
var precedence = map[string]int{
	"~": 1, "<": 2, "<=": 2, ">": 2, ">=": 2, "==": 2, "!=": 2, "+": 3, "-": 3, "*": 4, "/": 4, "%in%": 5, ":": 6, "^": 8,
}

const signPrecedence = 7

var quotes = map[string]kind{"`": name, `"`: text, "'": text}

// tokens are tried in order, so that .5 is a number and not a name.
var tokens = []struct {
	kind    kind
	pattern *regexp.Regexp
}{
	{number, regexp.MustCompile(`^(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?`)},
	{name, regexp.MustCompile(`^[\pL._][\pL\pM\pN._]*`)},
	{operator, regexp.MustCompile(`^(?:%in%|[<>=!]=|[-+*/:^~<>=(),])`)},
}

type parser struct {
	source string
	at     int
	token  *node
	depth  int
}

func parse(source string) *node {
	if len(source) > MaxLength {
		refuse("it is longer than the limit of %d bytes; use . for all the other columns", MaxLength)
	}
	p := &parser{source: source}
	p.advance()
	tree := p.expression(1)
	if p.token.kind != end {
		p.unexpected("an operator; put backticks around a name with spaces")
	}
	return tree
}

func (p *parser) unexpected(want string) {
	if p.token.kind == end {
		refuse("it ends where it needs %s", want)
	}
	refuse("%s at character %d should be %s", words.Quote(p.token.text), utf8.RuneCountInString(p.source[:p.token.at])+1, want)
}

func (p *parser) advance() {
	rest := strings.TrimLeftFunc(p.source[p.at:], unicode.IsSpace)
	p.at = len(p.source) - len(rest)
	p.token = &node{at: p.at}
	if rest == "" {
		return
	}
	if kind, quoted := quotes[rest[:1]]; quoted {
		inside, _, closed := strings.Cut(rest[1:], rest[:1])
		if !closed {
			refuse("the %s before %s is never closed", rest[:1], words.Quote(inside))
		}
		p.token.kind, p.token.text = kind, inside
		p.at += len(inside) + 2
		return
	}
	for _, t := range tokens {
		if match := t.pattern.FindString(rest); match != "" {
			p.token.kind, p.token.text = t.kind, match
			p.at += len(match)
			return
		}
	}
	first, _ := utf8.DecodeRuneInString(rest)
	p.token.kind, p.token.text = operator, string(first)
	p.unexpected("inside backticks, if it is part of a name")
}

func (n *node) is(symbol string) bool { return n.kind == operator && n.text == symbol }

func (p *parser) expression(least int) *node {
	p.depth++
	if p.depth > MaxDepth {
		refuse("it nests deeper than the limit of %d", MaxDepth)
	}
	left := p.operand()
	for p.token.kind == operator && precedence[p.token.text] >= least {
		op, next := p.token, precedence[p.token.text]+1
		if op.is("^") {
			next--
		}
		p.advance()
		op.args = []*node{left, p.expression(next)}
		left = op
	}
	p.depth--
	return left
}

func (p *parser) operand() *node {
	n := p.token
	if n.kind == end || n.kind == operator && !n.is("(") && !n.is("-") && !n.is("+") {
		p.unexpected("a column, a number or a bracket")
	}
	p.advance()
	switch {
	case n.is("("):
		n.args = []*node{p.expression(2)}
		p.close()
	case n.kind == operator:
		n.args = []*node{p.expression(signPrecedence)}
	case n.kind == name && p.token.is("("):
		n.kind = call
		for n.args == nil || p.token.is(",") {
			p.advance()
			n.args = append(n.args, p.argument())
		}
		p.close()
	}
	return n
}

func (p *parser) argument() *node {
	first := p.expression(2)
	if first.kind != name || !p.token.is("=") {
		return first
	}
	p.advance()
	value := p.expression(2)
	value.named = first.text
	return value
}

func (p *parser) close() {
	if !p.token.is(")") {
		p.unexpected("a closing bracket")
	}
	p.advance()
}

// String spells the tree as R does in the names of coefficients.
func (n *node) String() string {
	var b strings.Builder
	n.write(&b)
	return b.String()
}

func (n *node) write(b *strings.Builder) {
	if n.named != "" {
		b.WriteString(n.named + " = ")
	}
	switch {
	case n.kind == text:
		b.WriteString(strconv.Quote(n.text))
	case n.kind == call || n.is("("):
		b.WriteString(strings.TrimSuffix(n.text, "(") + "(")
		for i, arg := range n.args {
			if i > 0 {
				b.WriteString(", ")
			}
			arg.write(b)
		}
		b.WriteString(")")
	case len(n.args) == 2:
		n.args[0].write(b)
		if strings.Contains("^/:", n.text) {
			b.WriteString(n.text)
		} else {
			b.WriteString(" " + n.text + " ")
		}
		n.args[1].write(b)
	default:
		b.WriteString(n.text)
		if len(n.args) == 1 {
			n.args[0].write(b)
		}
	}
}
