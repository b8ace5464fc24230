// Package layout makes the tables and lines that text reports and the HTML page share.
package layout

import (
	"math"
	"strconv"
	"strings"

	"github.com/rivo/uniseg"
)

// Shorten cuts the middle out of a text that is wider than so many Latin letters. Names tend to
// differ at their ends.
func Shorten(text string, most int) string {
	if uniseg.StringWidth(text) <= most {
		return text
	}
	runes := []rune(text)
	for kept := min(most, len(runes)) / 2; ; kept-- {
		if short := string(runes[:kept]) + "…" + string(runes[len(runes)-kept:]); uniseg.StringWidth(short) <= most || kept == 0 {
			return short
		}
	}
}

// A Table is rows of cells under a header. Its first column holds names, and the others numbers.
type Table struct {
	Header []string
	Rows   [][]string
}

// Add appends a row.
func (t *Table) Add(cells ...string) { t.Rows = append(t.Rows, cells) }

// String lines the cells up by the width that a terminal gives them.
func (t Table) String() string {
	rows, widths := append([][]string{t.Header}, t.Rows...), make([]int, len(t.Header))
	for _, row := range rows {
		for j, cell := range row {
			widths[j] = max(widths[j], uniseg.StringWidth(Plain(cell)))
		}
	}
	var b strings.Builder
	for _, row := range rows {
		line := ""
		for j, cell := range row {
			cell = Plain(cell)
			if padding := strings.Repeat(" ", widths[j]-uniseg.StringWidth(cell)); j == 0 {
				line = cell + padding
			} else {
				line += "  " + padding + cell
			}
		}
		b.WriteString(strings.TrimRight(line, " ") + "\n")
	}
	return b.String()
}

// Number writes so many significant digits, and an exponent only for the very small or large.
func Number(x float64, digits int) string {
	size := math.Abs(x)
	if size == 0 {
		return "0"
	} else if !(size >= 1e-4 && size < 1e9) {
		return strconv.FormatFloat(x, 'e', min(digits, 4)-1, 64)
	}
	return strconv.FormatFloat(x, 'f', max(0, digits-1-int(math.Floor(math.Log10(size)))), 64)
}

// count writes a total of weights, which is usually whole.
func count(x float64) string {
	if x == math.Trunc(x) {
		return strconv.FormatFloat(x, 'f', 0, 64)
	}
	return Number(x, 6)
}

func optional(x *float64, digits int) string {
	if x == nil {
		return "NA"
	}
	return Number(*x, digits)
}

func pValue(p *float64) string {
	if p != nil && *p < 1e-16 {
		return "<1e-16"
	}
	return optional(p, 3)
}
