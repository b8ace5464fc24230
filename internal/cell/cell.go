// Package cell says what the text of one cell is: a number, a gap, or something that only looks like one.
package cell

import (
	"math"
	"regexp"
	"strconv"
	"strings"
	"unicode"
)

var powersOfTen = [...]float64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15}

// Short reads a plain decimal of up to 15 digits at text[at:], and returns where it ends. One
// division gives it exactly. It is not ok if there is none, or a longer one.
func Short(text []byte, at int, decimal byte) (value float64, end int, ok bool) {
	var sign uint64
	if at < len(text) {
		// Signs come at random, so this is written to need no branch.
		sign = (uint64(text[at]^'-') - 1) >> 63
	}
	first := at + int(sign)
	digits, end := uint64(0), first
	for ; uint(end) < uint(len(text)) && text[end]-'0' <= 9; end++ {
		digits = digits*10 + uint64(text[end]-'0')
	}
	count, places := end-first, 0
	if uint(end) < uint(len(text)) && text[end] == decimal {
		for end++; uint(end) < uint(len(text)) && text[end]-'0' <= 9; end++ {
			digits = digits*10 + uint64(text[end]-'0')
		}
		places = end - first - count - 1
	}
	if uint(count+places-1) >= 15 {
		return 0, end, false
	}
	return math.Float64frombits(math.Float64bits(float64(int64(digits))/powersOfTen[places&15]) | sign<<63), end, true
}

// Number reads a trimmed cell as a number, which may be infinite.
func Number(text string, decimal byte) (float64, bool) {
	if decimal != '.' {
		if strings.IndexByte(text, '.') >= 0 {
			return 0, false
		}
		text = strings.Replace(text, string(decimal), ".", 1)
	}
	if rest, found := strings.CutPrefix(text, "−"); found {
		text = "-" + rest
	}
	value, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return value, math.IsInf(value, 0)
	}
	goSyntax := strings.IndexByte(text, '_') >= 0 || strings.IndexByte(text, 'p') >= 0 || strings.IndexByte(text, 'P') >= 0
	return value, !goSyntax && !math.IsNaN(value)
}

// Format writes a number as a level, without an exponent where that is reasonable.
func Format(value float64) string {
	if size := math.Abs(value); size != 0 && (size < 1e-6 || size >= 1e21) {
		return strconv.FormatFloat(value, 'g', -1, 64)
	}
	return strconv.FormatFloat(value+0, 'f', -1, 64)
}

// scientific is narrow, so that an identifier such as 0e12 or 7E3 is no number.
var scientific = regexp.MustCompile(`^-?[1-9](?:\.\d+[eE][-+]?|[eE][-+])\d{1,2}$`)

// Plain respells a number as [Format] would, as in 100 for 100.0 or 1e+02, and leaves any other cell alone.
// It keeps every digit of a long identifier, and zeros in front, which make 007 a code and not 7.
func Plain(text string) string {
	if !strings.ContainsAny(text, ".+-") || strings.Trim(text, "0123456789.eE+-") != "" {
		return text
	}
	number, ok := Number(text, '.')
	switch {
	case ok && scientific.MatchString(text):
		return Format(number)
	case !ok || strings.ContainsAny(text, "eE"):
		return text
	}
	whole, fraction, _ := strings.Cut(text, ".")
	if whole == "" || whole == "-" {
		whole += "0"
	}
	return strings.TrimSuffix(whole+"."+strings.TrimRight(fraction, "0"), ".")
}

// grouped has a pattern for each decimal mark.
var grouped = map[byte]*regexp.Regexp{
	'.': regexp.MustCompile(`^[-+]?[1-9]\d{0,2}(?:[,' \x{a0}\x{202f}’]\d{3})+(?:\.\d*)?$`),
	',': regexp.MustCompile(`^[-+]?[1-9]\d{0,2}(?:[.' \x{a0}\x{202f}’]\d{3})+(?:,\d*)?$`),
}

// Grouped reads a number whose thousands are set apart by a mark other than decimal.
func Grouped(text string, decimal byte) (float64, bool) {
	if !grouped[decimal].MatchString(text) {
		return 0, false
	}
	return Number(strings.Map(func(r rune) rune {
		if r == '-' || r == rune(decimal) || unicode.IsDigit(r) {
			return r
		}
		return -1
	}, text), decimal)
}

var dressed = regexp.MustCompile(`^['(]?[-+−]?(?:(?:[A-Z]{0,2}\p{Sc}|USD|EUR|GBP|CHF|JPY)[ \x{a0}]?)?[-+−]?` +
	`(?:\d{1,3}(?:[,.' \x{a0}\x{202f}’]\d{2,3})*[,.' \x{a0}\x{202f}’]\d{3}(?:[.,]\d+)?|\d+(?:[.,]\d*)?|[.,]\d+|[０-９．]+)(?:[eE][-+]?\d+)?` +
	`[ \x{a0}\x{202f}]?(?:[%‰]|\p{Sc}|USD|EUR|GBP|CHF|JPY)?[-)]?$`)

// Numeric reports whether a person would take the cell for a number, as in "12", "1,234" or "$5".
func Numeric(text string) bool {
	if _, ok := Number(text, '.'); ok {
		return true
	}
	return strings.ContainsFunc(text, unicode.IsDigit) && dressed.MatchString(text)
}

// MostlyNumeric reports whether a column, given as the count of each of its values, is one of
// numbers with some strays, and not one of levels of which some are numbers.
func MostlyNumeric(counts map[string]int) bool {
	var cells, values [2]int
	for text, count := range counts {
		kind := 0
		if Numeric(text) {
			kind = 1
		} else if MissingNumber(text) {
			continue
		}
		cells[kind] += count
		values[kind]++
	}
	if values[1] == 1 && values[0] > 0 {
		return false // One number beside words, as in 1 and "other", is a level.
	}
	return cells[1] >= cells[0] && values[1] >= values[0] || values[1] > 2*values[0]
}

var date = regexp.MustCompile(`^(?:\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}|\d{1,2}[- ]\pL{3,9}\.?[- ]\d{2,4}|\pL{3,9}\.? \d{1,2},? \d{4}|\d{4}年\d+月\d+日|\d{1,2}:\d\d)(?:$|[T :,])`)

// Date reports whether the cell is a date or a time.
func Date(text string) bool { return date.MatchString(text) }
