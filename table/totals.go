package table

import (
	"math"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"gonum.org/v1/gonum/floats"
)

// totals adds up the numeric columns of a file, to tell whether its last row is their sums.
type totals struct {
	mu      sync.Mutex
	rows    int
	columns []columnTotal
	last    lastRow
}

type columnTotal struct {
	sum     float64 // Of all rows but the last.
	largest float64 // In size, among some of those.
	last    float64
}

// A lastRow is the last that has a number.
type lastRow struct {
	line, fromEnd int
	hasGap        bool // In a column that is used, so it does no harm.
	saysTotal     bool
}

// fewRows is the most among which a row's numbers could need its label to show them to be totals.
const fewRows = 100

var totalWord = regexp.MustCompile(`(?i)\b(?:totals?|totale|totaal|sum|summe|summa|suma|somme|gesamt|insgesamt)\b|合計|合计|总计|итого`)

func newTotals(columns int) *totals { return &totals{columns: make([]columnTotal, columns)} }

// add takes a piece's columns, of which the given row is the last with a number. Pieces come in any order.
func (t *totals) add(columns [][]float64, row int, last lastRow) {
	t.mu.Lock()
	defer t.mu.Unlock()
	isLater := last.line > t.last.line
	for j, numbers := range columns {
		c := &t.columns[j]
		if numbers == nil {
			c.last = math.NaN()
			continue
		}
		earlier := numbers[row]
		if isLater {
			earlier, c.last = c.last, earlier
		}
		c.sum += sumPresent(numbers[:row]) + sumPresent([]float64{earlier})
		for _, x := range numbers[:min(row, fewRows)] {
			if math.Abs(x) > c.largest {
				c.largest = math.Abs(x)
			}
		}
	}
	if t.rows += row + 1; isLater {
		t.last = last
	}
}

func sumPresent(numbers []float64) (sum float64) {
	if quick := floats.Sum(numbers); !math.IsNaN(quick) {
		return quick
	}
	for _, x := range numbers {
		if !math.IsNaN(x) {
			sum += x
		}
	}
	return sum
}

// areInLastRow reports whether every number in the last row is the sum of its column, and that is
// too unlikely to be chance. Under subtotals, a grand total is half the sum.
func (t *totals) areInLastRow() bool {
	above, tooUnlikely, leastAbove := t.rows-1, 1e-4, 3
	if t.last.saysTotal {
		tooUnlikely, leastAbove = 0.1, 2
	}
	return !t.last.hasGap && above >= leastAbove && min(t.chance(1), t.chance(0.5)) < tooUnlikely
}

// chance estimates how often a row of data would come as near to that share of the sums as the last
// row does. It is 1 if some number is too far off to be a total.
func (t *totals) chance(share float64) float64 {
	above, chance := float64(t.rows-1), 1.0
	for _, c := range t.columns {
		if math.IsNaN(c.last) {
			continue
		}
		sum, unit := share*c.sum, lastDigit(c.last)
		miss, size := math.Abs(c.last-sum), math.Abs(sum)+c.largest
		// A spreadsheet adds exact values and saves rounded ones: five standard deviations of that,
		// unless it would swallow the sum, as with 0 and 1. Some programs add in single precision.
		if tolerance := min(unit*(0.5+1.5*math.Sqrt(above)), size/20) + 1e-6*size; !(miss <= tolerance) {
			return 1
		}
		if c.largest > 0 {
			// Data lie anywhere within the others' range, and beyond it the more rarely, the more others there are.
			beyond := math.Pow(min(1, c.largest/math.Abs(sum)), 1+math.Log2(above))
			chance *= min(1, max(unit, 2*miss)/c.largest*beyond)
		}
	}
	return chance
}

// lastDigit returns the place of a number's last digit that is not zero: 0.01 for 2.75, and 100 for 300.
func lastDigit(x float64) float64 {
	digits, exponent, _ := strings.Cut(strconv.FormatFloat(math.Abs(x), 'e', -1, 64), "e")
	power, _ := strconv.Atoi(exponent) // An infinite number has none, and is no total.
	return math.Pow10(power - max(0, len(digits)-len("0.")))
}
