package xlsx

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/glmx/glmx/internal/words"
)

// The size of a sheet.
const (
	maxRows    = 1 << 20
	maxColumns = 1 << 14
)

// A cellType is what a cell's value is: the attribute t.
type cellType byte

const (
	numberCell cellType = iota
	sharedCell          // Its value is the index of a shared string.
	textCell
	truthCell
	dateCell // In ISO 8601. Most dates are numbers with a style.
	errorCell
)

// A storedCell is one that has a value or a formula.
type storedCell struct {
	column, style int // From 0.
	kind          cellType
	isFormula     bool
	value         []byte
}

// A storedRow is valid until the next is read.
type storedRow struct {
	number int // From 1.
	cells  []storedCell
	values []byte
}

// readRows calls use for each row that has such a cell, in the sheetData that has just started.
// It is as strict as Excel about their order, so that damage moves no value to another place.
func readRows(s *scanner, use func(*storedRow) error) error {
	var row storedRow
	for depth := s.depth; s.child(depth); {
		number, ok := row.number+1, string(s.name) == "row"
		if given := s.find("r"); ok && given != "" {
			number, ok = wholeNumber([]byte(given))
		}
		if !ok || number <= row.number {
			return fmt.Errorf("the row after %d is out of order", row.number)
		} else if number > maxRows {
			return fmt.Errorf("a row is past the %d that a sheet can have", maxRows)
		}
		row = storedRow{number, row.cells[:0], row.values[:0]}
		if err := row.readCells(s); err != nil {
			return err
		} else if len(row.cells) > 0 && s.err == nil {
			if err := use(&row); err != nil {
				return err
			}
		}
	}
	return nil
}

func (row *storedRow) readCells(s *scanner) error {
	for depth, next := s.depth, 0; s.child(depth); {
		if string(s.name) == "extLst" {
			continue
		}
		c, ok := storedCell{column: next}, string(s.name) == "c"
		if ok = ok && c.readAttributes(s, row.number); !ok || c.column < next || c.column >= maxColumns {
			return fmt.Errorf("a cell in row %d is out of order, or of no known kind", row.number)
		}
		first := len(row.values)
		for s.child(depth + 1) {
			switch string(s.name) {
			case "v":
				if row.values = s.text(row.values); c.kind == textCell {
					row.values = decodeCharacters(row.values, first)
				}
			case "is":
				row.values, c.kind = appendRichText(row.values[:first], s), textCell
			case "f":
				c.isFormula = true
			case "extLst":
			default:
				return fmt.Errorf("a cell in row %d holds an unknown %s", row.number, words.Quote(string(s.name)))
			}
		}
		if next, c.value = c.column+1, bytes.TrimSpace(row.values[first:]); len(c.value) > 0 || c.isFormula && c.kind != textCell {
			row.cells = append(row.cells, c)
		}
	}
	return nil
}

func (c *storedCell) readAttributes(s *scanner, row int) (ok bool) {
	ok = true
	for name, value := s.attribute(); ok && name != nil; name, value = s.attribute() {
		switch string(name) {
		case "r":
			var own int
			c.column, own, ok = position(value)
			ok = ok && own == row
		case "s":
			c.style, ok = wholeNumber(value)
		case "t":
			c.kind, ok = cellTypeOf(value)
		}
	}
	return ok
}

func cellTypeOf(name []byte) (kind cellType, ok bool) {
	switch string(name) {
	case "s":
		return sharedCell, true
	case "str", "inlineStr":
		return textCell, true
	case "b":
		return truthCell, true
	case "d":
		return dateCell, true
	case "e":
		return errorCell, true
	}
	return numberCell, string(name) == "n" || len(name) == 0
}

// position reads a cell's name, such as B7, as a column from 0 and a row from 1.
func position(name []byte) (column, row int, ok bool) {
	letters := 0
	for ; letters < min(len(name), len("XFD")) && name[letters]&^0x20-'A' < 26; letters++ {
		column = 26*column + int(name[letters]&^0x20-'A') + 1
	}
	row, ok = wholeNumber(name[letters:])
	return column - 1, row, ok && letters > 0
}

func wholeNumber(digits []byte) (n int, ok bool) {
	for _, digit := range digits {
		if digit-'0' > 9 {
			return 0, false
		}
		n = 10*n + int(digit-'0')
	}
	return n, len(digits) > 0 && len(digits) < 10
}

// An area is a rectangle of cells, with its edges.
type area struct{ left, top, right, bottom int }

// areaOf reads a name such as A2:C7.
func areaOf(name string) (a area, err error) {
	first, last, isRange := strings.Cut(strings.ReplaceAll(name, "$", ""), ":")
	if !isRange {
		last = first
	}
	var firstOK, lastOK bool
	a.left, a.top, firstOK = position([]byte(first))
	if a.right, a.bottom, lastOK = position([]byte(last)); !firstOK || !lastOK {
		return a, fmt.Errorf("%s is no range of cells", words.Quote(name))
	}
	return a, nil
}
