package cell

import "math"

// Missing reports whether a trimmed cell is a gap in any kind of column.
func Missing(text string) bool {
	switch text {
	case "", "NA", "NaN", "nan", "null", "NULL", "#N/A":
		return true
	}
	return false
}

// MissingNumber also takes the words that could be a level, but mean a gap among numbers.
func MissingNumber(text string) bool {
	switch text {
	case "N/A", "n/a", "na", "NAN", "None", "Null":
		return true
	}
	return Missing(text) || GapCode(text)
}

// GapCode reports whether the cell is a program's code for a gap that no number would be mistaken
// for: the dots of Stata and SAS (. and ._ and .a to .z), MySQL's \N, or pandas' <NA>.
func GapCode(text string) bool {
	if len(text) == 2 && text[0] == '.' {
		return text[1] == '_' || text[1]|0x20-'a' < 26
	}
	return text == "." || text == `\N` || text == "<NA>"
}

// FailedFormula reports whether the cell is how a spreadsheet shows a formula that has no value.
func FailedFormula(text string) bool {
	switch text {
	case "#REF!", "#DIV/0!", "#VALUE!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!":
		return true
	}
	return false
}

// Texts is a set of cells that a user has named, as those that mark a gap. The zero value is empty.
type Texts struct {
	texts   map[string]bool
	numbers []float64 // Those of them that are numbers.
}

// NewTexts returns the set of the given cells.
func NewTexts(texts []string) Texts {
	set := Texts{texts: map[string]bool{}}
	for _, text := range texts {
		set.texts[text], set.texts[Plain(text)] = true, true
		if number, ok := Number(text, '.'); ok {
			set.numbers = append(set.numbers, number)
		}
	}
	return set
}

// Has reports whether the set holds the trimmed cell, or its [Plain] form.
func (t Texts) Has(text string) bool {
	return len(t.texts) > 0 && (t.texts[text] || len(t.numbers) > 0 && t.texts[Plain(text)])
}

// InFloat32 returns the set with its numbers rounded to that.
func (t Texts) InFloat32() Texts {
	rounded := Texts{texts: t.texts}
	for _, number := range t.numbers {
		rounded.numbers = append(rounded.numbers, float64(float32(number)))
	}
	return rounded
}

// Blank puts NaN in place of the numbers that are in the set.
func (t Texts) Blank(numbers []float64) {
	for _, gap := range t.numbers {
		for i, number := range numbers {
			if number == gap {
				numbers[i] = math.NaN()
			}
		}
	}
}

// Empty puts "" in place of the cells that are in the set.
func (t Texts) Empty(cells map[string]string) {
	for key, text := range cells {
		if t.Has(text) {
			cells[key] = ""
		}
	}
}
