package xlsx

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math"
	"slices"
	"sort"
	"strconv"
	"sync"

	"github.com/glmx/glmx/table/internal/sheet"
)

// A csvWriter writes a sheet as CSV, with a record for each row.
type csvWriter struct {
	book   *workbook
	part   string
	layout layout
	shared *sharedStrings
	breaks *lineBreaks
	// calculated returns the columns whose formulas have values. XlsxWriter gives each a 0, and asks for that to be done.
	calculated func() map[int]bool

	cells   [][]byte // The row in hand, by column.
	dates   []byte   // Memory for those of its cells that are written anew.
	merges  []merge  // Those that reach it.
	text    []byte
	written int // Rows.
	lines   int
}

type merge struct {
	area
	value []byte
}

func (w *csvWriter) write(ctx context.Context, out io.Writer) error {
	w.calculated = sync.OnceValue(func() map[int]bool { return w.book.calculatedColumns(ctx, w.part) })
	flush := func(least int) (err error) {
		if len(w.text) >= least {
			_, err = out.Write(w.text)
			w.text = w.text[:0]
		}
		return err
	}
	err := w.book.eachRow(ctx, w.part, func(row *storedRow) error {
		for w.written+1 < row.number {
			w.appendRecord(nil)
			if err := flush(bufferBytes); err != nil {
				return err
			}
		}
		if err := w.spell(row); err != nil {
			return err
		}
		w.fillMerged(row.number)
		w.clearTotals(row.number)
		w.appendRecord(w.cells)
		return flush(bufferBytes)
	})
	if err != nil {
		return err
	}
	return flush(1)
}

// spell puts a row's cells in hand.
func (w *csvWriter) spell(row *storedRow) error {
	w.cells, w.dates = w.cells[:0], w.dates[:0]
	for i := range row.cells {
		c := &row.cells[i]
		text, ok := w.textOf(c)
		if !ok {
			return fmt.Errorf("a cell in row %d refers to a text that is not there", row.number)
		}
		w.set(c.column, text)
	}
	return nil
}

func (w *csvWriter) set(column int, text []byte) {
	for len(w.cells) <= column {
		w.cells = append(w.cells, nil)
	}
	w.cells[column] = text
}

func (w *csvWriter) textOf(c *storedCell) (text []byte, ok bool) {
	first := len(w.dates)
	switch {
	case c.isFormula && (len(c.value) == 0 || w.book.recalculate && string(c.value) == "0" && !w.calculated()[c.column]):
		return []byte(sheet.Uncalculated), true
	case c.kind == sharedCell:
		return w.shared.at(c.value)
	case c.kind == errorCell:
		return []byte("#N/A"), true
	case c.kind == truthCell && (string(c.value) == "0" || string(c.value) == "false"):
		return []byte("FALSE"), true
	case c.kind == truthCell:
		return []byte("TRUE"), true
	case c.kind == dateCell:
		w.dates = appendISO(w.dates, c.value)
		return w.dates[first:], true
	case c.kind == numberCell && c.style < len(w.book.styles) && w.book.styles[c.style] != plainNumber:
		if days, err := strconv.ParseFloat(string(c.value), 64); err == nil && math.Abs(days) < mostDays {
			w.dates = w.book.appendDays(w.dates, days, w.book.styles[c.style])
			return w.dates[first:], true
		}
	}
	return c.value, true
}

// fillMerged repeats a merged cell down its first column. Repeated across, a title would look like a header.
// A row with no cell of its own never comes here: it only makes the one above taller.
func (w *csvWriter) fillMerged(row int) {
	for len(w.layout.merged) > 0 && w.layout.merged[0].top <= row {
		m := merge{area: w.layout.merged[0]}
		if m.top == row && m.left < len(w.cells) {
			m.value = bytes.Clone(w.cells[m.left])
		}
		w.merges, w.layout.merged = append(w.merges, m), w.layout.merged[1:]
	}
	w.merges = slices.DeleteFunc(w.merges, func(m merge) bool { return m.bottom < row })
	for _, m := range w.merges {
		w.set(m.left, m.value)
	}
}

func (w *csvWriter) clearTotals(row int) {
	for _, totals := range w.layout.totals {
		for column := totals.left; totals.top <= row && row <= totals.bottom && column <= totals.right && column < len(w.cells); column++ {
			w.cells[column] = nil
		}
	}
}

func (w *csvWriter) appendRecord(cells [][]byte) {
	w.written, w.lines = w.written+1, w.lines+1
	for column := range max(len(cells), w.layout.width) {
		if column > 0 {
			w.text = append(w.text, ',')
		}
		if column < len(cells) {
			w.appendCell(cells[column])
		}
	}
	w.text = append(w.text, '\n')
}

func (w *csvWriter) appendCell(text []byte) {
	if !slices.ContainsFunc(text, func(c byte) bool { return c == ',' || c == '"' || c == '\n' }) {
		w.text = append(w.text, text...)
		return
	}
	w.text = append(append(append(w.text, '"'), bytes.ReplaceAll(text, []byte(`"`), []byte(`""`))...), '"')
	for range bytes.Count(text, []byte{'\n'}) {
		w.lines++
		w.breaks.add(w.lines)
	}
}

// lineBreaks lists the lines of the text that go on with a cell, and start no row.
type lineBreaks struct {
	mu    sync.Mutex
	lines []int
}

func (b *lineBreaks) add(line int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.lines = append(b.lines, line)
}

func (b *lineBreaks) row(line int) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return line - sort.SearchInts(b.lines, line+1)
}
