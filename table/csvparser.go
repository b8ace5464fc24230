package table

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/glmx/glmx/internal/cell"
	"github.com/glmx/glmx/internal/setting"
	"github.com/glmx/glmx/internal/words"
	"github.com/glmx/glmx/table/internal/sheet"
	"github.com/glmx/glmx/table/internal/stream"
	"github.com/glmx/glmx/table/internal/totals"
)

// A csvParser turns one worker's pieces into columns. Its slices go by the columns of the file.
type csvParser struct {
	*csvReader
	query  Query
	totals *totals.Finder // Nil if none are looked for.
	buffer []byte
	starts []int // Of each row in the piece.

	numbers    [][]float64 // Nil where not wanted,
	levels     []*Values   // as here.
	short      []bool      // The column takes the quick way for short numbers.
	unasked    []bool      // Its numbers are only for the totals, so a stray word is no error.
	notMissing [][]string
}

// newCSVParser reads the requested columns and, in a small file, every other that could show a
// row not to be one of totals. In a large one, no row adds up the others by chance.
func newCSVParser(r *csvReader, query Query, finder *totals.Finder, small bool) *csvParser {
	n := len(r.header.Columns)
	p := &csvParser{
		csvReader: r, query: query, totals: finder, numbers: make([][]float64, n), levels: make([]*Values, n),
		short: make([]bool, n), unasked: make([]bool, n), notMissing: make([][]string, n),
	}
	for _, request := range query.Columns {
		if j := request.Column; request.Text {
			p.levels[j], p.notMissing[j] = new(Values), slices.Concat(r.options.NotMissing, query.NotMissing[r.header.Columns[j].Name])
		} else {
			p.numbers[j] = []float64{}
		}
	}
	for j, column := range r.header.Columns {
		if small && finder != nil && p.numbers[j] == nil && !column.Text && !column.Label {
			p.numbers[j], p.unasked[j] = []float64{}, true
		}
		p.short[j] = p.numbers[j] != nil && p.levels[j] == nil && r.decimal != r.separator
	}
	return p
}

func (p *csvParser) parse(piece stream.Piece) (*Chunk, error) {
	if err := p.Check(piece); err != nil {
		return nil, err
	}
	text, newline := piece.Text, []byte{p.newline}
	p.makeRoom(min(bytes.Count(text, newline), len(text)/p.width+1))
	var lines stream.LineMap
	rows, filled := 0, 0
	for at, line := 0, piece.Line; at < len(text); {
		next, emptyCells := p.emptyRecord(text, at)
		if emptyCells == 0 || p.query.EveryRow && emptyCells >= p.width {
			var err error
			if next, err = p.parseRecord(text, at, rows, line); err != nil {
				return nil, err
			}
			lines.Add(rows, line)
			p.starts = append(p.starts[:rows], at)
			rows++
		}
		if emptyCells == 0 {
			filled = rows
		}
		line += bytes.Count(text[at:next], newline)
		at = next
	}
	if piece.Last {
		rows = filled // Spreadsheets leave empty rows at the end, and nothing lines up after them.
	}
	for j, numbers := range p.numbers {
		if numbers != nil {
			p.numbers[j] = numbers[:rows]
			p.missing.Blank(p.numbers[j])
		}
	}
	if p.totals != nil {
		p.addToTotals(text, rows, lines)
	}
	return &Chunk{Rows: rows, Locate: p.Locator(lines), Column: func(k int, _ *Values) (Values, error) {
		request := p.query.Columns[k]
		if v := p.levels[request.Column]; request.Text {
			return Values{Codes: v.Codes[:rows], Levels: v.Levels, Spellings: v.Spellings}, nil
		}
		return Values{Numbers: p.numbers[request.Column]}, nil
	}}, nil
}

func (p *csvParser) makeRoom(rows int) {
	for j := range p.numbers {
		if p.numbers[j] != nil {
			p.numbers[j] = slices.Grow(p.numbers[j][:0], rows)[:rows]
		}
		if v := p.levels[j]; v != nil {
			v.Reset()
			v.Codes = slices.Grow(v.Codes, rows)[:rows]
		}
	}
}

// addToTotals passes on a piece's first row and its last few, among those that have a number.
func (p *csvParser) addToTotals(text []byte, rows int, lines stream.LineMap) {
	var edges []totals.Edge
	take := func(row int) {
		if slices.ContainsFunc(p.numbers, func(column []float64) bool { return column != nil && !math.IsNaN(column[row]) }) {
			edge := p.edgeRow(text, row)
			edge.Line, edge.FromEnd = lines.Line(row), rows-row
			edges = append(edges, edge)
		}
	}
	first, end := 0, rows
	for ; first < end && edges == nil; first++ {
		take(first)
	}
	for ; first < end && len(edges) <= totals.TailRows; end-- {
		take(end - 1)
	}
	p.totals.Add(edges, p.numbers, first, end)
}

func (p *csvParser) edgeRow(text []byte, row int) totals.Edge {
	edge := totals.Edge{Numbers: slices.Repeat([]float64{math.NaN()}, len(p.numbers))}
	for j, column := range p.numbers {
		if column != nil {
			edge.Numbers[j] = column[row]
		}
	}
	edge.HasGap = slices.ContainsFunc(p.query.Columns, func(r Request) bool {
		return r.Text && p.levels[r.Column].Codes[row] < 0 || !r.Text && math.IsNaN(edge.Numbers[r.Column])
	})
	cells, _, _ := p.record(text, p.starts[row]) // It has been parsed once.
	edge.SaysTotal = slices.ContainsFunc(cells, func(text string) bool {
		return strings.Trim(text, "0123456789.-") != "" && totals.Word.MatchString(text) // Most cells are numbers, and the pattern is slow.
	})
	return edge
}

func (p *csvParser) parseRecord(text []byte, at, row, line int) (next int, err error) {
	separator, newline, decimal := p.separator, p.newline, p.decimal
	for j := 0; ; j++ {
		end, done := 0, false
		if j < len(p.short) && p.short[j] {
			p.numbers[j][row], end, done = cell.Short(text, at, decimal)
			done = done && (text[end] == separator || text[end] == newline)
		}
		if !done {
			if end, err = p.parseCell(text, at, j, row, line); err != nil {
				return 0, err
			}
		}
		if at = end + 1; text[end] != newline {
			continue
		}
		if j+1 < p.width {
			return 0, setting.Errorf("%s has %s, and the header has %d; complete or remove the line, check {CSV.Separator}, "+
				"or leave out notes at the end with {CSV.SkipLast}", p.Place(line), words.Count(j+1, "cell"), p.width)
		}
		return at, nil
	}
}

func (p *csvParser) parseCell(text []byte, at, j, row, line int) (end int, err error) {
	value, end, err := p.cell(text, at)
	switch {
	case err != nil:
		return 0, fmt.Errorf("%s: %w", p.Place(line), err)
	case j < p.width:
		return end, p.store(value, j, row, line)
	case value == "":
		return end, nil
	case p.Sheet != nil:
		return 0, fmt.Errorf("%s has %s to the right of the header's last name; name its column, or clear the cell", p.Place(line), words.Quote(value))
	}
	return 0, setting.Errorf("%s has more cells than the header's %d; put quotes around any cell that holds %q, or check {CSV.Separator}",
		p.Place(line), p.width, p.separator)
}

func (p *csvParser) store(value string, j, row, line int) error {
	if p.numbers[j] == nil && p.levels[j] == nil {
		return nil
	}
	if value == sheet.Uncalculated && (p.levels[j] != nil || !p.unasked[j]) {
		return fmt.Errorf("%s: column %s has a formula that was never calculated; open the workbook in a spreadsheet, "+
			"recalculate it (in LibreOffice, with Recalculate Hard), and save it",
			p.Place(line), words.Quote(p.header.Columns[j].Name))
	}
	if p.missing.Has(value) {
		value = ""
	}
	if v := p.levels[j]; v != nil {
		v.Codes[row] = p.code(v, value, j)
	}
	if p.numbers[j] == nil {
		return nil
	}
	number, ok := math.NaN(), true
	if !cell.MissingNumber(value) {
		if number, ok = cell.Number(value, p.decimal); !ok && p.grouping {
			number, ok = cell.Grouped(value, p.decimal)
		}
	}
	if !ok && !p.unasked[j] {
		return p.notNumber(value, j, line)
	} else if !ok {
		number = math.NaN()
	}
	p.numbers[j][row] = number
	return nil
}

func (p *csvParser) notNumber(value string, j, line int) error {
	err := notNumber(p.Place(line), p.header.Columns[j].Name, value)
	if line == p.firstLine && !cell.Numeric(value) {
		return fmt.Errorf("%w; or, if this row goes on with the header, leave one row of names", err)
	}
	return err
}

// code takes a dot for a gap among numbers, also when those are read as levels. Among labels it may be data.
func (p *csvParser) code(v *Values, value string, j int) int32 {
	if isGap := cell.Missing(value) || !p.header.Columns[j].Text && cell.GapCode(value); isGap && !slices.Contains(p.notMissing[j], value) {
		return -1
	}
	level := p.withPoint(value)
	if p.Sheet != nil {
		level = sheet.Shortest(level)
	}
	if level != value && p.missing.Has(level) {
		return -1
	}
	return v.Level(level)
}
