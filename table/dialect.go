package table

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"unsafe"

	"github.com/glmx/glmx/internal/cell"
	"github.com/glmx/glmx/internal/setting"
)

// A dialect is how a delimited file writes its cells.
type dialect struct {
	separator, newline, decimal byte
	grouping                    bool // The decimal mark is certain, so other marks set thousands apart.
	backslash                   bool // Within quotes, \" is a quote and \\ a backslash, as Spark writes them.
}

var (
	errOpenQuote  = errors.New("a quote opens here and is never closed; close or remove it")
	errAfterQuote = setting.Errorf(`text follows a closing quote; write a quote inside a quoted cell as "", or check {CSV.Separator}`)
	errBackslash  = setting.Errorf(`a quoted cell holds \", and does not end where it should; if a backslash escapes quotes, as Spark has it, use {CSV.Backslash}`)
)

// cell reads the cell at text[at:], trimmed, and returns the index of the separator or newline
// after it. The text ends with a newline. The result may be a view of it.
func (d *dialect) cell(text []byte, at int) (value string, end int, err error) {
	at = d.skipSpace(text, at)
	if text[at] != '"' {
		for end = at; text[end] != d.separator && text[end] != d.newline; end++ {
		}
		return strings.TrimSpace(view(text[at:end])), end, nil
	}
	closing := d.closingQuote(text, at)
	if closing < 0 {
		return "", 0, d.quoteError(text[at:], errOpenQuote)
	}
	if end = d.skipSpace(text, closing+1); text[end] != d.separator && text[end] != d.newline {
		return "", 0, d.quoteError(text[at:], errAfterQuote)
	}
	switch value = view(text[at+1 : closing]); {
	case !slices.ContainsFunc(text[at+1:closing], func(c byte) bool { return c == '"' || c == '\r' || c == '\\' }): // On short texts, ContainsAny is slow.
	case d.backslash:
		value = backslashEscapes.Replace(value)
	default:
		value = strings.ReplaceAll(strings.ReplaceAll(value, `""`, `"`), "\r\n", "\n")
	}
	return strings.TrimSpace(value), end, nil
}

var backslashEscapes = strings.NewReplacer(`\"`, `"`, `\\`, `\`, `""`, `"`, "\r\n", "\n")

// quoteError blames a backslash, if one stands before the next quote in the bad cell that text starts with.
func (d *dialect) quoteError(text []byte, err error) error {
	if next := bytes.IndexByte(text[1:], '"'); !d.backslash && next > 0 && text[next] == '\\' {
		return errBackslash
	}
	return err
}

func (d *dialect) skipSpace(text []byte, at int) int {
	for c := text[at]; (c == ' ' || c == '\t' || c == '\r') && c != d.separator && c != d.newline; c = text[at] {
		at++
	}
	return at
}

// closingQuote returns the index of the quote that closes the one at open, or -1.
func (d *dialect) closingQuote(text []byte, open int) int {
	for at := open + 1; at < len(text); at += 2 { // Past the two characters of an escape.
		next := bytes.IndexByte(text[at:], '"')
		if next < 0 {
			return -1
		}
		if d.backslash {
			if escape := bytes.IndexByte(text[at:at+next], '\\'); escape >= 0 {
				at += escape
				continue
			}
		}
		if at += next; at+1 == len(text) || text[at+1] != '"' {
			return at
		}
	}
	return -1
}

// record reads the cells of the record at text[at:], and returns where the next one starts.
func (d *dialect) record(text []byte, at int) (cells []string, next int, err error) {
	for {
		value, end, err := d.cell(text, at)
		if err != nil {
			return nil, 0, err
		}
		cells, at = append(cells, value), end+1
		if text[end] == d.newline || len(cells) > MaxColumns {
			return cells, at, nil
		}
	}
}

// wholeRecords returns the length of the whole records at the start of text.
func (d *dialect) wholeRecords(text []byte) (whole int) {
	for at := 0; ; {
		open := len(text)
		if next := bytes.IndexByte(text[at:], '"'); next >= 0 {
			open = at + next
		}
		if last := bytes.LastIndexByte(text[at:open], d.newline); last >= 0 {
			whole = at + last + 1
		}
		if open == len(text) {
			return whole
		}
		if at = open + 1; d.startsCell(text, open) { // Elsewhere a quote is just a character, as in 5" pipe.
			if at = d.closingQuote(text, open) + 1; at == 0 {
				return whole
			}
		}
	}
}

// withoutLast cuts so many records that are not empty from the end of a text of whole records.
func (d *dialect) withoutLast(text []byte, records int) []byte {
	for records > 0 && len(text) > 0 {
		filled := bytes.TrimRight(text, " \t\r\n"+string(d.separator)) // A spreadsheet can leave a million empty rows.
		start := d.wholeRecords(filled)
		if _, _, err := d.record(text, start); err != nil {
			break // A quote that is never closed would make one record of the rest. The scan reports it.
		} else if _, empty := d.emptyRecord(text, start); empty == 0 {
			records--
		}
		text = text[:start]
	}
	return text
}

// emptyRecord returns the end and the cells of the record at text[at:] if all are empty, and else zeros.
func (d *dialect) emptyRecord(text []byte, at int) (next, cells int) {
	for cells = 1; ; cells++ {
		at = d.skipSpace(text, at)
		if text[at] == '"' && text[at+1] == '"' {
			at = d.skipSpace(text, at+2)
		}
		if at++; text[at-1] == d.newline {
			return at, cells
		} else if text[at-1] != d.separator {
			return 0, 0
		}
	}
}

// withPoint respells a level such as 0,5 so that it is the same level in every kind of file.
func (d *dialect) withPoint(level string) string {
	if d.decimal == ',' {
		if _, ok := cell.Number(level, ','); ok {
			return strings.Replace(level, ",", ".", 1)
		}
	}
	return level
}

func (d *dialect) startsCell(text []byte, at int) bool {
	for ; at > 0 && text[at-1] != d.separator && text[at-1] != d.newline; at-- {
		if c := text[at-1]; c != ' ' && c != '\t' && c != '\r' {
			return false
		}
	}
	return true
}

func view(text []byte) string { return unsafe.String(unsafe.SliceData(text), len(text)) }
