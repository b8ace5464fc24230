package table

import (
	"bytes"
	"errors"
	"strings"
	"unsafe"
)

// A dialect is how a delimited file writes its cells.
type dialect struct {
	separator, newline, decimal byte
	grouping                    bool // The decimal mark is certain, so other marks set thousands apart.
	missing                     map[string]bool
}

var (
	errOpenQuote  = errors.New("a quote opens here and is never closed; close or remove it")
	errAfterQuote = errors.New(`text follows a closing quote; write a quote inside a quoted cell as "", or check --separator`)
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
	closing := closingQuote(text, at)
	if closing < 0 {
		return "", 0, errOpenQuote
	}
	if end = d.skipSpace(text, closing+1); text[end] != d.separator && text[end] != d.newline {
		return "", 0, errAfterQuote
	}
	value = view(text[at+1 : closing])
	if strings.ContainsAny(value, "\"\r") {
		value = strings.ReplaceAll(strings.ReplaceAll(value, `""`, `"`), "\r\n", "\n")
	}
	return strings.TrimSpace(value), end, nil
}

func (d *dialect) skipSpace(text []byte, at int) int {
	for c := text[at]; (c == ' ' || c == '\t' || c == '\r') && c != d.separator && c != d.newline; c = text[at] {
		at++
	}
	return at
}

// closingQuote returns the index of the quote that closes the one at open, or -1.
func closingQuote(text []byte, open int) int {
	for at := open + 1; ; at += 2 {
		next := bytes.IndexByte(text[at:], '"')
		if next < 0 {
			return -1
		}
		if at += next; at+1 == len(text) || text[at+1] != '"' {
			return at
		}
	}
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
			if at = closingQuote(text, open) + 1; at == 0 {
				return whole
			}
		}
	}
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
