// Package setting lets one message name settings as its reader knows them: as fields to a Go caller, and
// as flags on the command line.
package setting

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// An Error is a message that names settings. Gob can encode it, without its cause.
type Error struct {
	Settings            []string // The fields that it names, such as "Config.MaxIter".
	InGo, OnCommandLine string

	cause error
}

func (e *Error) Error() string { return e.InGo }

func (e *Error) Unwrap() error { return e.cause }

// A Phrase is an argument of [Errorf] that may name settings too. It must hold no user's text.
type Phrase string

// Errorf is [fmt.Errorf] with a format that names settings in braces:
//
//	format                      in Go                   on the command line
//	{Config.MaxIter}            Config.MaxIter          --max-iter
//	{Config.Vcov none}          Config.Vcov = "none"    --vcov none
//	{CSV.SkipLast 1}            CSV.SkipLast = 1        --skip-last 1
//	{CSV.Decimal ','}           CSV.Decimal = ','       --decimal ,
//	{Config.Clusters|--cluster} Config.Clusters         --cluster
//	{theta|--theta}             theta                   --theta
func Errorf(format string, args ...any) error {
	e := new(Error)
	render := func(spell func(name) string) error {
		expand := func(text string) string {
			return braces.ReplaceAllStringFunc(text, func(written string) string {
				n := parse(written)
				if n.isField && !slices.Contains(e.Settings, n.field) {
					e.Settings = append(e.Settings, n.field)
				}
				return spell(n)
			})
		}
		own := slices.Clone(args)
		for i, arg := range args {
			if phrase, ok := arg.(Phrase); ok {
				own[i] = expand(string(phrase))
			}
		}
		return fmt.Errorf(expand(format), own...)
	}
	e.OnCommandLine = render(func(n name) string { return n.flag }).Error()
	e.cause = render(func(n name) string { return n.inGo })
	e.InGo = e.cause.Error()
	return e
}

var (
	braces    = regexp.MustCompile(`\{[^{}]+\}`)
	fieldName = regexp.MustCompile(`^([\w.]+\.([A-Z]\w*))(?: ([^ |]+))?(?:$|\|)`)
	wordStart = regexp.MustCompile(`([a-z0-9])([A-Z])`)
)

type name struct {
	field, inGo, flag string
	isField           bool
}

func parse(written string) (n name) {
	text := strings.Trim(written, "{}")
	inGo, flag, given := strings.Cut(text, "|")
	parts := fieldName.FindStringSubmatch(text)
	if parts == nil {
		return name{inGo: inGo, flag: flag}
	}
	n = name{parts[1], parts[1], "--" + strings.ToLower(wordStart.ReplaceAllString(parts[2], "$1-$2")), true}
	if value := parts[3]; value != "" {
		n.flag += " " + strings.Trim(value, "'")
		if !strings.ContainsAny(value[:1], "0123456789%'") {
			value = `"` + value + `"`
		}
		n.inGo += " = " + value
	}
	if given {
		n.flag = flag
	}
	return n
}

// Flatten returns an error's whole message in both forms, however it has been wrapped.
func Flatten(err error) *Error {
	flat := &Error{InGo: err.Error(), OnCommandLine: err.Error()}
	var visit func(err error)
	visit = func(err error) {
		if e, ok := err.(*Error); ok { //nolint:errorlint // This is the walk through the wrappers.
			flat.Settings = append(flat.Settings, e.Settings...)
			flat.OnCommandLine = strings.Replace(flat.OnCommandLine, e.InGo, e.OnCommandLine, 1)
		}
		if joined, ok := err.(interface{ Unwrap() []error }); ok {
			for _, inner := range joined.Unwrap() {
				visit(inner)
			}
		} else if inner := errors.Unwrap(err); inner != nil {
			visit(inner)
		}
	}
	visit(err)
	return flat
}
