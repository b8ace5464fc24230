package table

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/glmx/glmx/internal/cell"
	"github.com/glmx/glmx/internal/setting"
	"github.com/glmx/glmx/internal/words"
	"github.com/glmx/glmx/table/internal/stream"
)

// A headRecord is one of the first records of a file that are not empty.
type headRecord struct {
	cells      []string
	start, end int // In the head's text.
}

// filled is the number of cells up to the last that is not empty.
func (h headRecord) filled() int {
	n := len(h.cells)
	for n > 0 && h.cells[n-1] == "" {
		n--
	}
	return n
}

// sniff works out the dialect, the header and the kind of each column from the start of the file.
func (r *csvReader) sniff() error {
	text, options := r.Pending, r.options
	if r.Ended {
		text = append(slices.Clip(text), r.newline)
	} else if text = text[:bytes.LastIndexByte(text, r.newline)+1]; len(text) == 0 {
		return fmt.Errorf("%s is longer than the limit of %s", r.Place(1), words.Bytes(MaxLineBytes))
	}
	if err := r.Check(stream.Piece{Text: text, Line: 1}); err != nil {
		return err
	}
	lineAt := func(at int) int { return 1 + bytes.Count(text[:at], []byte{r.newline}) }
	r.backslash = options.Backslash || r.needsBackslash(text)
	if r.separator = r.findSeparator(text, r.backslash); r.Ended {
		text = r.withoutLast(text, options.SkipLast)
	}
	records, stoppedAt, err := r.headRecords(text, 200)
	switch {
	case len(records) == 0 && err != nil:
		return fmt.Errorf("%s: %w", r.Place(lineAt(stoppedAt)), err)
	case len(records) == 0 && options.SkipLast > 0:
		return setting.Errorf("{CSV.SkipLast %d} leaves nothing of %s", options.SkipLast, r.Name)
	case len(records) == 0:
		return fmt.Errorf("%s is empty: it has no header and no rows", r.Name)
	case slices.ContainsFunc(records, func(h headRecord) bool { return len(h.cells) > MaxColumns }):
		return fmt.Errorf("%s has more than the limit of %d columns", r.Name, MaxColumns)
	}

	records = records[titleCount(records):]
	names, start := make([]string, len(records[0].cells)), records[0].start
	if !options.NoHeader {
		if looksLikeData(records) {
			return setting.Errorf("%s looks like data, not like column names; add a header, or use {CSV.NoHeader} to call the columns V1, V2, …",
				r.Place(lineAt(start)))
		}
		names, start, records = records[0].cells, records[0].end, records[1:]
	}
	r.header = Header{Name: r.Name, Columns: nameColumns(names, records, options.NoHeader), Rows: r.EstimateRows()}
	r.width = len(r.header.Columns)
	r.decimal, r.grouping = options.Decimal, options.Decimal != 0
	if err := r.classify(text[start:], records); err != nil {
		return err
	}
	r.Line, r.Pending = lineAt(start), slices.Clone(r.Pending[min(start, len(r.Pending)):])
	r.firstLine = r.Line
	return nil
}

// headRecords reads up to most records that are not empty, and stops early at a bad one.
func (d *dialect) headRecords(text []byte, most int) (records []headRecord, at int, err error) {
	for at < len(text) && len(records) < most {
		cells, next, err := d.record(text, at)
		if err != nil {
			return records, at, err
		}
		if record := (headRecord{cells, at, next}); record.filled() > 0 {
			records = append(records, record)
		}
		at = next
	}
	return records, at, nil
}

// needsBackslash reports whether the head is well-formed only if a backslash escapes quotes. One
// could also end a cell, as in "C:\".
func (r *csvReader) needsBackslash(text []byte) bool {
	isWellFormed := func(backslash bool) bool {
		d := dialect{separator: r.findSeparator(text, backslash), newline: r.newline, backslash: backslash}
		_, _, err := d.headRecords(text, len(text))
		return err == nil || !r.Ended && errors.Is(err, errOpenQuote) // The head may end within a cell.
	}
	return r.Sheet == nil && bytes.Contains(text, []byte(`\"`)) && !isWellFormed(false) && isWellFormed(true)
}

// findSeparator takes the one that splits the most records into the same number of cells.
// The comma loses a tie, since it also occurs in numbers.
func (r *csvReader) findSeparator(text []byte, backslash bool) byte {
	if r.options.Separator != 0 {
		return r.options.Separator
	}
	best, most := byte(','), 0
	for _, separator := range []byte{'\t', ';', '|', ','} {
		records, _, _ := (&dialect{separator: separator, newline: r.newline, backslash: backslash}).headRecords(text, 40)
		width, agree := usualWidth(records)
		if width > 1 && agree > most {
			best, most = separator, agree
		}
	}
	return best
}

func usualWidth(records []headRecord) (width, agree int) {
	counts := map[int]int{}
	for _, record := range records {
		n := len(record.cells)
		if counts[n]++; counts[n] > agree || counts[n] == agree && n > width {
			width, agree = n, counts[n]
		}
	}
	return width, agree
}

// titleCount counts the records above the header: those that stop short of the table's width,
// provided that a row of names follows.
func titleCount(records []headRecord) int {
	const most = 30
	usual, _ := usualWidth(records)
	width := 0
	for _, record := range records {
		if len(record.cells) == usual {
			width = max(width, record.filled())
		}
	}
	for i, record := range records[:min(most, len(records))] {
		comment := strings.HasPrefix(record.cells[0], "#") && len(record.cells) != usual
		if record.filled() < width || comment {
			continue
		}
		onlyTitles := !slices.ContainsFunc(records[:i], func(h headRecord) bool { return h.filled() > 1 })
		if onlyTitles && i > 0 && !looksLikeData(records[i:]) || !slices.ContainsFunc(record.cells, cell.Numeric) && hasNumbers(records[i+1:]) {
			return i
		}
		break
	}
	return 0
}

func hasNumbers(records []headRecord) bool {
	return len(records) == 0 || slices.ContainsFunc(records[0].cells, cell.Numeric)
}

// looksLikeData reports whether every cell of the first record is a number or occurs again below it.
func looksLikeData(records []headRecord) bool {
	first, numbers, counting := records[0].cells, 0, true
	for j, text := range first {
		counting = counting && text == strconv.Itoa(j) // As pandas names columns that have no names.
		again := func(h headRecord) bool { return j < len(h.cells) && h.cells[j] == text }
		if cell.Numeric(text) {
			numbers++
		} else if !cell.MissingNumber(text) && !slices.ContainsFunc(records[1:], again) {
			return false
		}
	}
	named := slices.IndexFunc(first, func(text string) bool { return text != "" })
	pandasIndex := named > 0 && first[named] == "0"
	return numbers > 0 && !counting && !pandasIndex
}

func nameColumns(names []string, records []headRecord, noHeader bool) []Column {
	width, shortest := headRecord{cells: names}.filled(), len(names)+1
	used, firstCells := make([]bool, len(names)+1), map[string]bool{}
	for _, record := range records {
		firstCells[record.cells[0]] = true
		shortest = min(shortest, len(record.cells))
		for j, text := range record.cells[:min(len(used), len(record.cells))] {
			used[j] = used[j] || text != ""
		}
	}
	if !noHeader && shortest > len(names) && used[len(names)] && len(firstCells) == len(records) {
		names, width = append([]string{""}, names...), width+1 // R's write.table leaves its row names out of the header.
	}
	for j := width; j < len(names); j++ {
		if used[j] {
			width = j + 1
		}
	}
	columns := make([]Column, width)
	leading := true // An index of several levels has a column for each.
	for j, name := range names[:width] {
		unnamed := !noHeader && (name == "" || strings.HasPrefix(name, "Unnamed: "))
		leading = leading && unnamed
		columns[j] = Column{Name: cmp.Or(strings.Clone(name), "V"+strconv.Itoa(j+1)), Label: unnamed && (leading || name != "" || !used[j])}
	}
	return columns
}

// classify decides which columns are text, and what the decimal mark is. A column that the first
// records leave empty is followed through the rest of the head.
func (r *csvReader) classify(head []byte, records []headRecord) error {
	var marks decimalMarks
	wholeHead := sync.OnceValue(func() []headRecord {
		all, _, _ := r.headRecords(head, len(head)) // The scan reports a bad record.
		return all
	})
	for j := range r.header.Columns {
		counts := r.countCells(records, j)
		if onlyGaps(counts) {
			counts = r.countCells(wholeHead(), j)
		}
		// With no number beside them, dots may be labels, such as the extensions of files.
		mayBeLabels := func(text string) bool { return cell.GapCode(text) || slices.Contains(r.options.NotMissing, text) }
		isText := !cell.MostlyNumeric(counts) || onlyGaps(counts) && slices.ContainsFunc(slices.Collect(maps.Keys(counts)), mayBeLabels)
		if r.header.Columns[j].Text = isText; !isText {
			marks.observe(counts, r.header.Columns[j].Name)
		}
	}
	if r.decimal != 0 {
		return nil
	}
	r.decimal = '.'
	switch {
	case marks.comma > marks.point:
		r.decimal = ','
	case marks.point == 0 && marks.eitherPoint != "" && r.separator == ';':
		return setting.Errorf("%s: %s could have a decimal point or a thousands separator; say which mark is the decimal one "+
			"with {CSV.Decimal '.'} or {CSV.Decimal ','}", r.Name, marks.eitherPoint)
	}
	return nil
}

func (r *csvReader) countCells(records []headRecord, j int) map[string]int {
	counts := map[string]int{}
	for _, record := range records {
		if j < len(record.cells) && !r.missing.Has(record.cells[j]) {
			counts[record.cells[j]]++
		}
	}
	return counts
}

func onlyGaps(counts map[string]int) bool {
	for text := range counts {
		if !cell.MissingNumber(text) {
			return false
		}
	}
	return true
}

// decimalMarks counts the values that can only have a decimal point, or only a decimal comma.
type decimalMarks struct {
	point, comma int
	eitherPoint  string // A value such as 1.234, and its column.
}

func (m *decimalMarks) observe(counts map[string]int, column string) {
	example := ""
	for text := range counts {
		mark := strings.LastIndexAny(text, ".,")
		if mark < 0 {
			continue
		}
		if _, ok := cell.Number(text, text[mark]); !ok {
			continue
		}
		other := '.' + ',' - text[mark]
		either := false
		if len(text)-mark == 4 {
			_, either = cell.Grouped(text, other)
		}
		switch {
		case !either && other == ',':
			m.point++
		case !either:
			m.comma++
		case other == ',':
			example = max(example, text)
		}
	}
	if m.eitherPoint == "" && example != "" {
		m.eitherPoint = fmt.Sprintf("%s in column %s", words.Quote(example), words.Quote(column))
	}
}
