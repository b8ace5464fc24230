// Package words holds the phrases that error messages share.
package words

import (
	"fmt"
	"strconv"
	"strings"
)

// Quote quotes a user's text, cut to a length that a message can carry.
func Quote(s string) string {
	const longest = 60
	if runes := []rune(s); len(runes) > longest {
		s = string(runes[:longest]) + "…"
	}
	return strconv.Quote(s)
}

// List quotes up to most of the names, and counts the rest.
func List(names []string, most int) string {
	quoted := make([]string, min(len(names), most))
	for i := range quoted {
		quoted[i] = Quote(names[i])
	}
	list := strings.Join(quoted, ", ")
	if len(names) > most {
		list += fmt.Sprintf(" and %d more", len(names)-most)
	}
	return list
}

// Count is "1 row" or "2 rows".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Bytes writes a size in decimal units.
func Bytes(n float64) string {
	units := []string{"bytes", "kB", "MB", "GB", "TB", "PB"}
	for n >= 999.5 && len(units) > 1 {
		n, units = n/1000, units[1:]
	}
	return fmt.Sprintf("%.3g %s", n, units[0])
}

// Suggest offers the choice nearest to a mistyped name, or else lists the choices.
func Suggest(name string, choices []string) string {
	typed := []rune(strings.ToLower(name))
	best, least := "", 1+(len(typed)+2)/3
	for _, choice := range choices {
		if d := distance(typed, []rune(strings.ToLower(choice)), least); d < least {
			best, least = choice, d
		}
	}
	if best != "" {
		return fmt.Sprintf("did you mean %s?", Quote(best))
	}
	return "the choices are " + List(choices, 12)
}

// distance counts the edits from a to b, where swapping two neighbours is one, up to limit.
func distance(a, b []rune, limit int) int {
	if len(a) > 100 || max(len(a)-len(b), len(b)-len(a)) >= limit {
		return limit
	}
	before, above, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range a {
		before, above, row = above, row, before
		row[0] = i + 1
		for j := range b {
			row[j+1] = min(above[j+1], row[j], above[j]) + 1
			if a[i] == b[j] {
				row[j+1] = above[j]
			} else if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], before[j-1]+1)
			}
		}
	}
	return row[len(b)]
}
