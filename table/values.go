package table

import (
	"errors"
	"math"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/glmx/glmx/internal/cell"
	"github.com/glmx/glmx/internal/setting"
	"github.com/glmx/glmx/internal/words"
	"github.com/glmx/glmx/table/internal/totals"
)

// Values are one column of a chunk: Numbers, with NaN for a gap, or else Codes, which index Levels
// and are -1 for a gap.
type Values struct {
	Numbers []float64
	Codes   []int32
	Levels  []string
	// Spellings maps text whose accents were stored apart from their letters to its level.
	Spellings map[string]string

	codeOf map[string]int32
}

// Reset empties v and keeps its memory.
func (v *Values) Reset() {
	v.Numbers, v.Codes, v.Levels = v.Numbers[:0], v.Codes[:0], v.Levels[:0]
	clear(v.codeOf)
	v.Spellings = nil
}

// Level returns the code of a cell's text, adding a level if it is new, or -1 for "": "NA" is a level.
// Space around the text is ignored, and so is whether an accent is stored apart from its letter.
func (v *Values) Level(text string) int32 {
	text = strings.TrimSpace(text)
	if code, ok := v.codeOf[text]; ok {
		return code
	}
	if text == "" {
		return -1
	}
	return v.add(text)
}

func (v *Values) add(text string) int32 {
	if v.codeOf == nil {
		v.codeOf = map[string]int32{}
	}
	text = strings.Clone(text) // It may be a view of a reader's buffer.
	if composed := norm.NFC.String(text); composed != text {
		if v.Spellings == nil {
			v.Spellings = map[string]string{}
		}
		v.codeOf[text], v.Spellings[text] = v.Level(composed), composed
		return v.codeOf[text]
	}
	v.codeOf[text] = int32(len(v.Levels))
	v.Levels = append(v.Levels, text)
	return v.codeOf[text]
}

// Levelled sets v's codes and levels from numbers.
func (v *Values) Levelled(numbers []float64) Values {
	v.Reset()
	v.Codes = slices.Grow(v.Codes, len(numbers))
	codes := map[float64]int32{}
	var small [256]int32 // One more than the code of each small whole number: most labels are.
	for _, number := range numbers {
		whole := uint8(int(number))
		isSmall := float64(whole) == number
		if isSmall && small[whole] > 0 {
			v.Codes = append(v.Codes, small[whole]-1)
			continue
		}
		code, ok := codes[number]
		if math.IsNaN(number) {
			code = -1
		} else if !ok {
			code = v.Level(cell.Format(number))
			codes[number] = code
		}
		if isSmall {
			small[whole] = code + 1
		}
		v.Codes = append(v.Codes, code)
	}
	return Values{Codes: v.Codes, Levels: v.Levels}
}

// Parsed sets v's numbers from its codes and levels. The column's name and locate are for the error.
func (v *Values) Parsed(column string, locate func(row int) string) (Values, error) {
	numbers, valid := make([]float64, len(v.Levels)), make([]bool, len(v.Levels))
	for i, level := range v.Levels {
		if numbers[i], valid[i] = cell.Number(level, '.'); cell.MissingNumber(level) {
			numbers[i], valid[i] = math.NaN(), true
		}
	}
	v.Numbers = v.Numbers[:0]
	for row, code := range v.Codes {
		switch {
		case code < 0:
			v.Numbers = append(v.Numbers, math.NaN())
		case valid[code]:
			v.Numbers = append(v.Numbers, numbers[code])
		default:
			return Values{}, notNumber(locate(row), column, v.Levels[code])
		}
	}
	return Values{Numbers: v.Numbers}, nil
}

func notNumber(place, column, text string) error {
	remedy := setting.Errorf("correct the cell, use {CSV.Missing} %s if it marks a gap", words.Quote(text))
	_, commaDecimal := cell.Number(text, ',')
	_, pointDecimal := cell.Number(text, '.')
	_, commaGroups := cell.Grouped(text, '.')
	_, pointGroups := cell.Grouped(text, ',')
	switch {
	case commaDecimal || pointDecimal || commaGroups || pointGroups:
		remedy = setting.Errorf("say which mark is the decimal one with {CSV.Decimal '.'} or {CSV.Decimal ','} (the other may then set thousands apart)")
	case totals.Word.MatchString(text):
		remedy = setting.Errorf("use {CSV.SkipLast 1} if it marks a last row of totals, correct the cell")
	case cell.Numeric(text):
		remedy = errors.New("save the column as plain numbers, with no percent sign, currency sign or thousands separator")
	}
	return setting.Errorf("%s: column %s holds numbers, but %s is not one; %w, or read the column as levels with {Config.Categorical}",
		place, words.Quote(column), words.Quote(text), remedy)
}
