// Package totals tells whether a row at one end of a table is the sum of the others.
package totals

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"gonum.org/v1/gonum/floats"

	"github.com/glmx/glmx/internal/setting"
)

// TailRows is how many rows at the end may be totals: a mean, a count or a note can follow those.
const TailRows = 4

// A Finder adds up the numeric columns of a file.
type Finder struct {
	mu     sync.Mutex
	edges  []Edge // The first row that has a number and the last few, in order.
	others summed
}

// summed is some rows, by column.
type summed struct {
	rows    int
	sum     []float64
	largest []float64 // In size, among some of them.
}

// An Edge is a row near an end of the table.
type Edge struct {
	Numbers       []float64 // NaN where there is none.
	Line, FromEnd int
	HasGap        bool // In a column that is used, so it does no harm.
	SaysTotal     bool
}

// Word matches the words for a total.
var Word = regexp.MustCompile(`(?i)\b(?:totals?|totale|totaal|sum|summe|summa|suma|somme|gesamt|insgesamt)\b|合計|合计|总计|итого`)

// NewFinder returns one for a table of so many columns.
func NewFinder(columns int) *Finder {
	return &Finder{others: summed{sum: make([]float64, columns), largest: make([]float64, columns)}}
}

// Add takes the edges of a piece, and the rows from first up to end that lie between them. Pieces come in any order.
func (t *Finder) Add(edges []Edge, columns [][]float64, first, end int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for j, numbers := range columns {
		if numbers != nil {
			t.others.addColumn(j, numbers[first:end])
		}
	}
	t.others.rows, t.edges = t.others.rows+end-first, append(t.edges, edges...)
	slices.SortFunc(t.edges, func(a, b Edge) int { return cmp.Compare(a.Line, b.Line) })
	if tail := len(t.edges) - TailRows; tail > 1 {
		t.others, t.edges = t.others.with(t.edges[1:tail]), slices.Delete(t.edges, 1, tail)
	}
}

func (s *summed) addColumn(j int, numbers []float64) {
	const enoughForScale = 100
	for _, x := range numbers[:min(len(numbers), enoughForScale)] {
		if math.Abs(x) > s.largest[j] {
			s.largest[j] = math.Abs(x)
		}
	}
	if quick := floats.Sum(numbers); !math.IsNaN(quick) {
		s.sum[j] += quick
		return
	}
	for _, x := range numbers {
		if !math.IsNaN(x) {
			s.sum[j] += x
		}
	}
}

func (s summed) with(rows []Edge) summed {
	more := summed{s.rows + len(rows), slices.Clone(s.sum), slices.Clone(s.largest)}
	for _, row := range rows {
		for j := range row.Numbers {
			more.addColumn(j, row.Numbers[j:j+1])
		}
	}
	return more
}

// Check refuses a row of totals. So many rows at the end were skipped already.
func (t *Finder) Check(place func(line int) string, skipped int) error {
	const ifData setting.Phrase = "{CSV.KeepTotals} if it is data"
	// The first subtotal also adds up the rows above it. A total that is repeated is half of them too, but follows at once.
	total, grand := t.findInTail(1), t.findInTail(0.5)
	if grand != nil && (total == nil || total.FromEnd != grand.FromEnd+1) {
		return setting.Errorf("%s looks like a grand total below subtotals, since it is half the sum of the rows above; remove all of those, or use %s",
			place(grand.Line), ifData)
	}
	if total != nil {
		return setting.Errorf("%s looks like a row of totals, since it adds up the rows above; use {CSV.SkipLast %d} to end the table before it, or %s",
			place(total.Line), skipped+total.FromEnd, ifData)
	}
	if len(t.edges) > 0 && t.edges[0].SaysTotal && t.edges[0].addsUp(t.others.with(t.edges[1:]), 1) {
		return setting.Errorf("%s looks like a row of totals, since it adds up the rows below; remove it, or use %s", place(t.edges[0].Line), ifData)
	}
	return nil
}

// findInTail returns the first of the last rows that has that share of the sums above it, or nil.
func (t *Finder) findInTail(share float64) *Edge {
	for i := 1; i < len(t.edges); i++ {
		if row := &t.edges[i]; row.addsUp(t.others.with(t.edges[:i]), share) && (row.SaysTotal || !t.endsDoubling()) {
			return row
		}
	}
	return nil
}

// endsDoubling reports whether some column doubles through the last rows, as doses do. Each is then about the sum of those before.
func (t *Finder) endsDoubling() bool {
	for j := 0; len(t.edges) > TailRows && j < len(t.others.sum); j++ {
		doubles := t.edges[1].Numbers[j] != 0
		for i := 2; doubles && i < len(t.edges); i++ {
			doubles = t.edges[i].Numbers[j] == 2*t.edges[i-1].Numbers[j]
		}
		if doubles {
			return true
		}
	}
	return false
}

// addsUp reports whether the row has that share of the other rows' sums, in a way that is too unlikely to
// be chance. It must have them in every column, or else clearly in two: the rest may be means or years.
func (row Edge) addsUp(others summed, share float64) bool {
	const decisive = 1e-3
	tooUnlikely, leastOthers := 1e-4, 3
	if row.SaysTotal {
		tooUnlikely, leastOthers = 0.1, 2
	}
	if row.HasGap || others.rows < leastOthers {
		return false
	}
	chance, clearly, misses := 1.0, 0, 0
	for j, x := range row.Numbers {
		if math.IsNaN(x) {
			continue
		}
		own, matches := chanceOfTotal(x, share*others.sum[j], others.largest[j], float64(others.rows))
		if chance *= own; !matches {
			misses++
		} else if own < decisive {
			clearly++
		}
	}
	return misses == 0 && chance < tooUnlikely || clearly >= 2 && (row.SaysTotal || clearly >= misses)
}

// chanceOfTotal reports whether x could be the sum of so many numbers, and estimates how often data would come as near.
func chanceOfTotal(x, sum, largest, count float64) (chance float64, matches bool) {
	unit, miss, size := lastDigit(x), math.Abs(x-sum), math.Abs(sum)+largest
	// A spreadsheet adds exact values and saves rounded ones: five standard deviations of that,
	// unless it would swallow the sum, as with 0 and 1. Some programs add in single precision.
	if matches = miss <= min(unit*(0.5+1.5*math.Sqrt(count)), size/20)+1e-6*size; !matches || largest == 0 {
		return 1, matches
	}
	// Data lie anywhere within the others' range, and beyond it the more rarely, the more others there are.
	beyond := math.Pow(min(1, largest/math.Abs(sum)), 1+math.Log2(count))
	return min(1, max(unit, 2*miss)/largest*beyond), true
}

// lastDigit returns the place of a number's last digit that is not zero: 0.01 for 2.75, and 100 for 300.
func lastDigit(x float64) float64 {
	digits, exponent, _ := strings.Cut(strconv.FormatFloat(math.Abs(x), 'e', -1, 64), "e")
	power, _ := strconv.Atoi(exponent) // An infinite number has none, and is no total.
	return math.Pow10(power - max(0, len(digits)-len("0.")))
}
