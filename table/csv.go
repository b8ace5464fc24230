package table

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strings"

	"github.com/glmx/glmx/internal/cell"
	"github.com/glmx/glmx/internal/parallel"
	"github.com/glmx/glmx/internal/words"
)

// CSV is a table of delimited text, which may be compressed with gzip or zstd, or a folder of such files. The zero value of
// each option has it worked out from the start of the file.
type CSV struct {
	Path      string
	Reader    io.Reader // Read in place of Path, which then only names it.
	Size      int64     // The bytes that Reader will give, if that is known.
	Separator byte      // A comma, a semicolon, a tab or a bar is recognised.
	Decimal   byte      // '.' or ','. Giving it allows the other between thousands.
	Encoding  string    // The default is UTF-8, or what a byte-order mark says.
	NoHeader  bool      // The columns are then V1, V2, ….
	Missing   []string  // Further texts that mark a gap.
}

type csvReader struct {
	*textStream
	dialect
	header Header
	width  int // The cells that a record must have; empty ones may follow.
}

// Open implements [Source].
func (c CSV) Open(ctx context.Context) (Reader, error) {
	if c.Decimal != 0 && c.Decimal != '.' && c.Decimal != ',' {
		return nil, fmt.Errorf("the decimal mark is . or , and not %q", c.Decimal)
	}
	if s := c.Separator; s >= 0x80 || s >= '0' && s <= '9' || bytes.IndexByte([]byte("\"\r\n.-"), s) >= 0 {
		return nil, fmt.Errorf("%q cannot be a separator", s)
	}
	if info, err := os.Stat(c.Path); c.Reader == nil && err == nil && info.IsDir() {
		parts, err := c.Parts()
		if err != nil {
			return nil, err
		}
		return parts.Open(ctx)
	}
	stream, err := openText(c.Path, c.Reader, c.Size, c.Encoding)
	if err != nil {
		return nil, err
	}
	r := &csvReader{textStream: stream, dialect: dialect{newline: stream.newline, missing: map[string]bool{}}}
	for _, text := range c.Missing {
		r.missing[text] = true
	}
	if err := r.sniff(c); err != nil {
		_ = r.Close() // The first error is the one to report.
		return nil, err
	}
	if c.Reader == nil {
		r.header.Files = []string{c.Path}
	}
	return r, nil
}

// Parts lists the files of the folder at Path, but for empty ones, which Spark leaves.
func (c CSV) Parts() (Parts, error) {
	parts, err := Folder(c.Path, []string{".csv", ".tsv"}, func(path string) Source {
		c.Path = path
		return c
	})
	parts.Files = slices.DeleteFunc(parts.Files, func(p Part) bool { return p.Size == 0 })
	return parts, err
}

func (r *csvReader) Header() *Header { return &r.header }

func (r *csvReader) Scan(ctx context.Context, query Query, visit Visitor) error {
	size := min(max(pieceBytes, 1024*len(r.header.Columns)), 16*pieceBytes)
	parsers := make([]*csvParser, parallel.Cores())
	if r.ended {
		parsers, size = parsers[:1], 0
	}
	return Pump(ctx, len(parsers), func(worker int) (func() (*Chunk, error), error) {
		if parsers[worker] == nil {
			parsers[worker] = newCSVParser(r, query)
		}
		parser := parsers[worker]
		p, err := r.take(parser.buffer, size, r.wholeRecords)
		parser.buffer = p.text
		return func() (*Chunk, error) { return parser.parse(p) }, err
	}, visit)
}

// A csvParser turns one worker's pieces into columns.
type csvParser struct {
	*csvReader
	query   Query
	buffer  []byte
	numbers [][]float64 // By column of the file; nil where not wanted.
	levels  []*Values
	short   []bool // The column takes the quick way for short numbers.
}

func newCSVParser(r *csvReader, query Query) *csvParser {
	n := len(r.header.Columns)
	p := &csvParser{csvReader: r, query: query, numbers: make([][]float64, n), levels: make([]*Values, n), short: make([]bool, n)}
	for _, request := range query.Columns {
		if request.Text {
			p.levels[request.Column] = new(Values)
		} else {
			p.numbers[request.Column] = []float64{}
		}
	}
	numericGap := false
	for text := range r.missing {
		numericGap = numericGap || cell.Numeric(text)
	}
	for j := range p.short {
		p.short[j] = p.numbers[j] != nil && p.levels[j] == nil && !numericGap && r.decimal != r.separator
	}
	return p
}

func (p *csvParser) parse(piece piece) (*Chunk, error) {
	if err := p.check(piece); err != nil {
		return nil, err
	}
	text, newline := piece.text, []byte{p.dialect.newline}
	most := min(bytes.Count(text, newline), len(text)/p.width+1)
	for j := range p.numbers {
		if p.numbers[j] != nil {
			p.numbers[j] = slices.Grow(p.numbers[j][:0], most)[:most]
		}
		if v := p.levels[j]; v != nil {
			v.Reset()
			v.Codes = slices.Grow(v.Codes, most)[:most]
		}
	}
	var lines lineMap
	rows, filled := 0, 0
	for at, line := 0, piece.line; at < len(text); {
		next, emptyCells := p.emptyRecord(text, at)
		if emptyCells == 0 || p.query.EveryRow && emptyCells >= p.width {
			var err error
			if next, err = p.parseRecord(text, at, rows, line); err != nil {
				return nil, err
			}
			lines.add(rows, line)
			rows++
		}
		if emptyCells == 0 {
			filled = rows
		}
		line += bytes.Count(text[at:next], newline)
		at = next
	}
	if piece.last {
		rows = filled // Spreadsheets leave empty rows at the end, and nothing lines up after them.
	}
	return &Chunk{Rows: rows, Locate: lines.locator(p.name), Column: func(k int, _ *Values) (Values, error) {
		request := p.query.Columns[k]
		if v := p.levels[request.Column]; request.Text {
			return Values{Codes: v.Codes[:rows], Levels: v.Levels, Spellings: v.Spellings}, nil
		}
		return Values{Numbers: p.numbers[request.Column][:rows]}, nil
	}}, nil
}

// emptyRecord returns the end and the cells of the record at text[at:] if all are empty, and else zeros.
func (p *csvParser) emptyRecord(text []byte, at int) (next, cells int) {
	for cells = 1; ; cells++ {
		at = p.skipSpace(text, at)
		if text[at] == '"' && text[at+1] == '"' {
			at = p.skipSpace(text, at+2)
		}
		if at++; text[at-1] == p.dialect.newline {
			return at, cells
		} else if text[at-1] != p.separator {
			return 0, 0
		}
	}
}

func (p *csvParser) parseRecord(text []byte, at, row, line int) (next int, err error) {
	separator, newline, decimal := p.separator, p.dialect.newline, p.decimal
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
			return 0, fmt.Errorf("%s has %s, and the header has %d; complete or remove the line, or check --separator",
				p.place(line), words.Count(j+1, "cell"), p.width)
		}
		return at, nil
	}
}

func (p *csvParser) parseCell(text []byte, at, j, row, line int) (end int, err error) {
	value, end, err := p.cell(text, at)
	switch {
	case err != nil:
		return 0, fmt.Errorf("%s: %w", p.place(line), err)
	case j < p.width:
		return end, p.store(value, j, row, line)
	case value != "":
		return 0, fmt.Errorf("%s has more cells than the header's %d; put quotes around any cell that holds %q, or check --separator",
			p.place(line), p.width, p.separator)
	}
	return end, nil
}

func (p *csvParser) store(value string, j, row, line int) error {
	if len(p.missing) > 0 && p.missing[value] {
		value = ""
	}
	if v := p.levels[j]; v != nil {
		v.Codes[row] = v.Code(p.withPoint(value))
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
	if !ok {
		return notNumber(p.place(line), p.header.Columns[j].Name, value)
	}
	p.numbers[j][row] = number
	return nil
}

// withPoint respells a level such as 0,5 so that it is the same level in every kind of file.
func (p *csvParser) withPoint(level string) string {
	if p.decimal == ',' {
		if _, ok := cell.Number(level, ','); ok {
			return strings.Replace(level, ",", ".", 1)
		}
	}
	return level
}
