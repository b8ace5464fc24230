package table_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/glmx/glmx/table"
	"github.com/glmx/glmx/table/internal/tabletest"
)

// draws are kinds of column, each with the format in which it is saved. Some of those round.
var draws = []struct {
	format string
	draw   func(*rand.Rand) float64
}{
	{"%.0f", func(r *rand.Rand) float64 { return float64(r.IntN(2)) }},
	{"%.0f", func(r *rand.Rand) float64 { return math.Floor(r.ExpFloat64()) }},
	{"%.0f", func(r *rand.Rand) float64 { return float64(1 + r.IntN(9)) }},
	{"%.0f", func(r *rand.Rand) float64 { return 1000 * r.Float64() }},
	{"%.2f", func(r *rand.Rand) float64 { return r.NormFloat64() }},
	{"%.6g", func(r *rand.Rand) float64 { return 1e6 * r.ExpFloat64() }},
	{"%v", func(r *rand.Rand) float64 { return r.NormFloat64() }},
}

// randomTable returns a header and rows, and the row of their totals.
func randomTable(rng *rand.Rand, rows, columns, kinds int) (text, totals string) {
	var b strings.Builder
	picks, sums := make([]int, columns), make([]float64, columns)
	b.WriteString("name")
	for j := range picks {
		picks[j] = rng.IntN(kinds)
		fmt.Fprintf(&b, ",x%d", j)
	}
	for range rows {
		b.WriteString("\na")
		for j, kind := range picks {
			x := draws[kind].draw(rng)
			sums[j] += x
			fmt.Fprintf(&b, ","+draws[kind].format, x)
		}
	}
	for j, kind := range picks {
		totals += fmt.Sprintf(","+draws[kind].format, sums[j])
	}
	return b.String() + "\n", "all" + totals + "\n"
}

func TestARowOfTotalsIsRefusedUntilAFlagSettlesIt(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for i := range 200 {
		rows := 20 + rng.IntN(200)
		if i == 0 {
			rows = 150_000 // Several pieces.
		}
		text, totals := randomTable(rng, rows, 3+rng.IntN(3), len(draws))
		read := func(text string, options table.CSV) (string, error) {
			return tabletest.Describe(t.Context(), csvOf(text, options))
		}
		want := fmt.Sprintf("line %d looks like a row of totals", rows+2)
		if _, err := read(text+totals+",,\n", table.CSV{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Fatalf("%d rows and %s: error %v", rows, totals, err)
		}
		clean, cleanErr := read(text, table.CSV{})
		skipped, _ := read(text+totals, table.CSV{SkipLast: 1})
		if kept, _ := read(text+totals, table.CSV{KeepTotals: true}); cleanErr != nil || skipped != clean || !strings.Contains(kept, `"all"`) {
			t.Fatalf("%d rows and %s: the flags give other rows (%v)", rows, totals, cleanErr)
		}
	}
}

func TestSmallCountsAddUpByChance(t *testing.T) {
	rng := rand.New(rand.NewPCG(2, 2))
	for range 3000 {
		text, _ := randomTable(rng, 2+rng.IntN(8), 1+rng.IntN(3), 3)
		if _, err := tabletest.Describe(t.Context(), csvOf(text, table.CSV{})); err != nil {
			t.Fatal(text, err)
		}
	}
}

func TestWhatCountsAsTotals(t *testing.T) {
	const shops = "shop,staff,sales\na,3,10.25\nb,4,31.5\nc,8,7.13\nd,2,12.01\n"
	for text, advice := range map[string]string{
		shops + "all,17,60.89\n":                                                                                "CSV.SkipLast = 1",
		shops + "all,,60.89\nSource: us,,\n":                                                                    "CSV.SkipLast = 2",
		shops + "part,17,60.89\ne,1,2.5\npart,1,2.5\nall,18,63.39\n":                                            "subtotals",
		shops + "all,17,60.89\nmean,4.25,15.22\nyear,2024,\n":                                                   "CSV.SkipLast = 3",
		strings.Replace(shops, "\n", "\nTotal,17,60.89\n", 1):                                                   "rows below",
		"year,cost,sales\n2020,3.51,10.25\n2021,4.07,31.5\n2022,8.22,7.13\n2023,2.19,12.01\n2024,17.99,60.89\n": "CSV.SkipLast = 1",
		"dose,sales\n1,1\n2,3\n4,4\n8,9\n16,15\n32,32\n64,65\n":                                                 "",
		"shop,sales\na,1\nb,2\nc,4\nTotal,7\n":                                                                  "CSV.KeepTotals",
		shops + "Total,5,60.89\n":                                                                               "", // Staff is not used, but still tells.
		shops + "Total,17,\n":                                                                                   "", // The gap drops it.
		"x,sales\n1,2\n2,4\n3,6\n":                                                                              "",
		"x,sales\n1,100\n2,200\n3,300\n6,600\n":                                                                 "",
		"x,sales\n" + strings.Repeat("0,0\n", 500) + "1,1\n1,1\n":                                               "",
	} {
		_, err := tabletest.Describe(t.Context(), csvOf(text, table.CSV{}), "sales")
		if (err == nil) != (advice == "") || err != nil && !strings.Contains(err.Error(), advice) {
			t.Errorf("%.100q: error %v, want %q", text, err, advice)
		}
	}
}

func TestSkippingHidesNoOpenQuote(t *testing.T) {
	_, err := tabletest.Describe(t.Context(), csvOf("x,g\n1,a\n2,\"b\n3,c\n6,all\n", table.CSV{SkipLast: 1}))
	if err == nil || !strings.Contains(err.Error(), "never closed") {
		t.Error(err)
	}
}
