package frame

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"golang.org/x/text/unicode/norm"

	"github.com/glmx/glmx/internal/cell"
	"github.com/glmx/glmx/internal/gather"
	"github.com/glmx/glmx/internal/setting"
	"github.com/glmx/glmx/internal/words"
	"github.com/glmx/glmx/model/term"
	"github.com/glmx/glmx/table"
)

// fewLevels is the most values that a text column may have before it is looked at with suspicion.
const fewLevels = 20

// countLevels counts the rows at each level that occurs among the chosen rows.
func countLevels(v *table.Values, chosen func(row int) bool) map[string]int {
	byCode := make([]int, len(v.Levels))
	for i, code := range v.Codes {
		if code >= 0 && chosen(i) {
			byCode[code]++
		}
	}
	counts := map[string]int{}
	for code, count := range byCode {
		if count > 0 {
			counts[v.Levels[code]] = count
		}
	}
	return counts
}

// sortedLevels sorts as numbers if all of them are numbers, and else by code point.
func sortedLevels(counts map[string]int) []string {
	levels, numbers := slices.Sorted(maps.Keys(counts)), make(map[string]float64)
	for _, level := range levels {
		number, ok := cell.Number(level, '.')
		if !ok {
			return levels
		}
		numbers[level] = number
	}
	slices.SortStableFunc(levels, func(a, b string) int { return cmp.Compare(numbers[a], numbers[b]) })
	return levels
}

func isIdentifier(counts map[string]int) bool {
	once := 0
	for _, count := range counts {
		if count == 1 {
			once++
		}
	}
	return len(counts) > fewLevels && 2*once > len(counts)
}

// surveyLevels counts a factor's levels in the rows that are used, and locates a stray one.
func (w *labelled) surveyLevels(in *input) (counts map[string]int, strays map[string]string) {
	values := &w.Values(in.column).Values
	counts = countLevels(values, w.isUsed)
	if in.declared {
		return counts, nil
	}
	if w.Freq != nil { // A row that stands for several is not a value seen once.
		for level := range countLevels(values, func(i int) bool { return w.Weight[i] > 0 && w.Freq[i] > 1 }) {
			counts[level]++
		}
	}
	if stray := strayOf(counts); stray != "" {
		row := slices.Index(values.Codes, int32(slices.Index(values.Levels, stray)))
		strays = map[string]string{stray: w.Locate(row)}
	}
	return counts, strays
}

// strayOf returns the first of the levels that are least like a number, or "" if all are numbers.
func strayOf[T any](levels map[string]T) (stray string) {
	for level := range levels {
		if _, ok := cell.Number(level, '.'); ok {
			continue
		}
		if a, b := cell.Numeric(level), cell.Numeric(stray); stray == "" || b && !a || a == b && level < stray {
			stray = level
		}
	}
	return stray
}

// checkLevels refuses a text column that the user did not call categorical, and probably did not mean as one.
func (p *Plan) checkLevels(in *input, counts map[string]int, strays map[string]string) error {
	levels, stray := sortedLevels(counts), strayOf(strays)
	file, name := p.Header.Name, words.Quote(in.name)
	const remedy setting.Phrase = "leave it out with {Config.Features}, or name it in {Config.Categorical} to use it as levels"
	dates := 0
	for _, level := range levels {
		if cell.Date(level) {
			dates++
		}
	}
	switch {
	case len(levels) > fewLevels && 2*dates > len(levels):
		return setting.Errorf("%s: column %s holds dates or times, such as %s; turn them into numbers, %s", file, name, words.Quote(levels[0]), remedy)
	case stray != "" && slices.ContainsFunc(levels, cell.Numeric) && cell.MostlyNumeric(counts):
		return setting.Errorf("%s: column %s holds numbers, but %s is not one; correct it, %s", strays[stray], name, words.Quote(stray), remedy)
	case stray == "" && len(levels) > fewLevels:
		return setting.Errorf("%s: column %s holds numbers that are stored as text; store them as numbers, %s", file, name, remedy)
	case isIdentifier(counts):
		return setting.Errorf("%s: column %s has %d values, most of them seen once, like an identifier; %s", file, name, len(levels), remedy)
	}
	return checkSpelling(file, in.name, counts)
}

// settleLevels puts an input's levels in order, with the reference first.
func (f *Frame) settleLevels(in *input, counts map[string]int) ([]string, error) {
	levels := sortedLevels(counts)
	if in.reference != "" {
		at, ok := term.IndexLevels(levels).Find(norm.NFC.String(in.reference))
		if !ok {
			return nil, fmt.Errorf("column %s has no level %s to be its reference; %s",
				words.Quote(in.name), words.Quote(in.reference), words.Suggest(in.reference, levels))
		}
		levels = slices.Concat(levels[at:at+1], levels[:at], levels[at+1:])
	}
	if len(levels) == 1 {
		f.note("column %s has only the level %s, so it explains nothing", words.Quote(in.name), words.Quote(levels[0]))
	}
	return levels, nil
}

// spellingsOf maps to each level the forms of it that were read, and its fully decomposed one. Package
// model has no tables of Unicode, so it needs them spelt out.
func spellingsOf(levels map[string]int, read ...map[string]string) map[string]string {
	spellings := map[string]string{}
	for _, forms := range read {
		for spelling, level := range forms {
			if levels[level] > 0 && spelling != level {
				spellings[spelling] = level
			}
		}
	}
	for level := range levels {
		if decomposed := norm.NFD.String(level); decomposed != level {
			spellings[decomposed] = level
		}
	}
	if len(spellings) == 0 {
		return nil
	}
	return spellings
}

// indexLevels returns the place among levels of each row's value, or -1 for one that is not there.
// Known is for the next call on the same column, after the scan.
func indexLevels(v *gather.Kept, levels []string, known *[]int32) []int32 {
	if *known == nil {
		place := make(map[string]int32, len(levels))
		for i, level := range levels {
			place[level] = int32(i) + 1
		}
		*known = append(make([]int32, 0, len(v.Levels)+1), -1)
		for _, level := range v.Levels {
			*known = append(*known, place[level]-1)
		}
	}
	index := make([]int32, len(v.Codes))
	for i, code := range v.Codes {
		index[i] = (*known)[code+1]
	}
	return index
}
