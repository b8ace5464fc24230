package formula

import (
	"fmt"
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

var (
	numberToken   = regexp.MustCompile(`^(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?`)
	nameToken     = regexp.MustCompile(`^[\pL._][\pL\pM\pN._]*`)
	operatorToken = regexp.MustCompile(`^(?:%in%|[<>=!]=|[-+*/:^~<>=(),])`)
)

type parser struct {
	source string
	at     int
	token  *node
	depth  int
}

func parse(source string) (*node, error) {
	if len(source) > MaxLength {
		return nil, fmt.Errorf("it is longer than the limit of %d bytes; use . for all the other columns", MaxLength)
	}
	p := &parser{source: source}
	if err := p.advance(); err != nil {
		return nil, err
	}
	tree, err := p.expression(1)
	if err == nil && p.token.kind != end {
		err = p.unexpected("an operator; put backticks around a name with spaces")
	}
	return tree, err
}

func (p *parser) unexpected(want string) error {
	if p.token.kind == end {
		return fmt.Errorf("it ends where it needs %s", want)
	}
	return fmt.Errorf("%s at character %d should be %s", words.Quote(p.token.text), utf8.RuneCountInString(p.source[:p.token.at])+1, want)
}

func (p *parser) advance() error {
	rest := strings.TrimLeftFunc(p.source[p.at:], unicode.IsSpace)
	p.at = len(p.source) - len(rest)
	p.token = &node{at: p.at}
	if rest == "" {
		return nil
	}
	if quote := rest[:1]; strings.Contains("`\"'", quote) {
		inside, _, closed := strings.Cut(rest[1:], quote)
		if p.token.kind, p.token.text = text, inside; quote == "`" {
			p.token.kind = name
		}
		if !closed {
			return fmt.Errorf("the %s before %s is never closed", quote, words.Quote(inside))
		}
		p.at += len(inside) + 2
		return nil
	}
	for _, t := range []struct {
		kind    kind
		pattern *regexp.Regexp
	}{{number, numberToken}, {name, nameToken}, {operator, operatorToken}} {
		if match := t.pattern.FindString(rest); match != "" {
			p.token.kind, p.token.text = t.kind, match
			p.at += len(match)
			return nil
		}
	}
	first, _ := utf8.DecodeRuneInString(rest)
	p.token.kind, p.token.text = operator, string(first)
	return p.unexpected("inside backticks, if it is part of a name")
}

func (n *node) is(symbol string) bool { return n.kind == operator && n.text == symbol }

func (p *parser) expression(least int) (*node, error) {
	if p.depth++; p.depth > MaxDepth {
		return nil, fmt.Errorf("it nests deeper than the limit of %d", MaxDepth)
	}
	defer func() { p.depth-- }()
	left, err := p.operand()
	for err == nil && p.token.kind == operator && precedence[p.token.text] >= least {
		op, next := p.token, precedence[p.token.text]+1
		if op.is("^") {
			next--
		}
		var right *node
		if err = p.advance(); err == nil {
			right, err = p.expression(next)
		}
		op.args, left = []*node{left, right}, op
	}
	return left, err
}

func (p *parser) operand() (*node, error) {
	n := p.token
	if n.kind == end || n.kind == operator && !n.is("(") && !n.is("-") && !n.is("+") {
		return nil, p.unexpected("a column, a number or a bracket")
	}
	if err := p.advance(); err != nil {
		return nil, err
	}
	switch {
	case n.is("("):
		inner, err := p.expression(2)
		if n.args = []*node{inner}; err != nil {
			return nil, err
		}
		return n, p.close()
	case n.kind == operator:
		inner, err := p.expression(signPrecedence)
		n.args = []*node{inner}
		return n, err
	case n.kind == name && p.token.is("("):
		n.kind = call
		return n, p.arguments(n)
	}
	return n, nil
}

func (p *parser) arguments(n *node) error {
	for first := true; first || p.token.is(","); first = false {
		if err := p.advance(); err != nil {
			return err
		}
		arg, err := p.expression(2)
		if err == nil && arg.kind == name && p.token.is("=") {
			label := arg.text
			if err = p.advance(); err != nil {
				return err
			}
			if arg, err = p.expression(2); err == nil {
				arg.named = label
			}
		}
		if err != nil {
			return err
		}
		n.args = append(n.args, arg)
	}
	return p.close()
}

func (p *parser) close() error {
	if !p.token.is(")") {
		return p.unexpected("a closing bracket")
	}
	return p.advance()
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
