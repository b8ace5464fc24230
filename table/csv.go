package table

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/glmx/glmx/internal/cell"
	"github.com/glmx/glmx/internal/parallel"
	"github.com/glmx/glmx/internal/setting"
	"github.com/glmx/glmx/table/internal/stream"
	"github.com/glmx/glmx/table/internal/totals"
)

// CSV is a table of delimited text, which may be compressed with gzip, zstd, bzip2 or xz, or a folder
// of such files. The zero value of each option has it worked out from the start of the file. Text
// that turns out to be in LIBSVM's format is read as [LIBSVM].
type CSV struct {
	Path      string
	Reader    io.Reader // Read in place of Path, which then only names it.
	Size      int64     // The bytes that Reader will give, if that is known.
	Separator byte      // A comma, a semicolon, a tab or a bar is recognised.
	Decimal   byte      // '.' or ','. Giving it allows the other between thousands.
	Backslash bool      // A backslash escapes a quote, as Spark has it.
	Encoding  string    // The default is UTF-8, or what a byte-order mark says.
	NoHeader  bool      // The columns are then V1, V2, ….

	Missing    []string // Further texts and numbers that mark a gap.
	NotMissing []string // Texts, such as NA, that are levels although they usually mark a gap.

	SkipLast   int  // So many rows at the end, not counting empty ones, are totals or notes.
	KeepTotals bool // A row that is the sum of the others is data. Otherwise that is an error.
}

// maxSkipLast bounds the text that is held back in case it is the end.
const maxSkipLast = 1000

type csvReader struct {
	*stream.Text
	dialect
	options   CSV
	missing   cell.Texts
	header    Header
	width     int // The cells that a record must have; empty ones may follow.
	firstLine int // After the header.
}

// Open implements [Source].
func (c CSV) Open(ctx context.Context) (Reader, error) {
	if c.Decimal != 0 && c.Decimal != '.' && c.Decimal != ',' {
		return nil, fmt.Errorf("the decimal mark is . or , and not %q", c.Decimal)
	}
	if s := c.Separator; s >= 0x80 || s >= '0' && s <= '9' || bytes.IndexByte([]byte("\"\r\n.-"), s) >= 0 {
		return nil, fmt.Errorf("%q cannot be a separator", s)
	}
	if c.SkipLast < 0 || c.SkipLast > maxSkipLast {
		return nil, setting.Errorf("{CSV.SkipLast} takes from 0 to %d rows, and not %d", maxSkipLast, c.SkipLast)
	}
	if info, err := os.Stat(c.Path); c.Reader == nil && err == nil && info.IsDir() {
		parts, err := c.Parts()
		if err != nil {
			return nil, err
		}
		return parts.Open(ctx)
	}
	text, err := stream.Open(c.Path, c.Reader, c.Size, c.Encoding)
	if err != nil {
		return nil, err
	}
	if c.Separator == 0 && !c.NoHeader && c.SkipLast == 0 && c.Missing == nil && isLIBSVM(text) {
		return newLIBSVMReader(text), nil
	}
	r := &csvReader{Text: text, dialect: dialect{newline: text.Newline}, options: c, missing: cell.NewTexts(c.Missing)}
	if err := r.sniff(); err != nil {
		_ = r.Close() // The first error is the one to report.
		return nil, cmp.Or(r.Watch.Check(), err)
	}
	for _, text := range c.Missing {
		r.header.Missing = append(r.header.Missing, r.withPoint(text))
	}
	r.header.Files, r.header.Held = r.Files(), r.Held()
	return r, nil
}

// Parts lists the files of the folder at Path, but for empty ones, which Spark leaves.
func (c CSV) Parts() (Parts, error) {
	parts, err := Folder(c.Path, []string{".csv", ".tsv"}, func(path string) Source {
		c.Path = path
		return c
	})
	parts.Files = slices.DeleteFunc(parts.Files, func(p Part) bool { return p.Size == 0 })
	missing := cell.NewTexts(c.Missing)
	for _, part := range parts.Files {
		missing.Empty(part.Partition)
	}
	return parts, err
}

func (r *csvReader) Header() *Header { return &r.header }

func (r *csvReader) Scan(ctx context.Context, query Query, visit Visitor) error {
	size := min(max(stream.PieceBytes, 1024*len(r.header.Columns)), 16*stream.PieceBytes)
	parsers := make([]*csvParser, parallel.Cores())
	r.missing = cell.NewTexts(slices.Concat(r.options.Missing, r.header.Missing, query.Missing))
	small := r.Ended
	if small {
		parsers, size = parsers[:1], 0
	}
	var finder *totals.Finder
	if !r.options.KeepTotals && !query.EveryRow { // A prediction for a row of totals does no harm.
		finder = totals.NewFinder(len(r.header.Columns))
	}
	data := func(records []byte) []byte { return r.withoutLast(records, r.options.SkipLast) }
	err := Pump(ctx, len(parsers), func(worker int) (func() (*Chunk, error), error) {
		if parsers[worker] == nil {
			parsers[worker] = newCSVParser(r, query, finder, small)
		}
		parser := parsers[worker]
		p, err := r.Take(parser.buffer, size, func(text []byte) int { return len(data(text[:r.wholeRecords(text)])) })
		if parser.buffer = p.Text; p.Last {
			p.Text = data(p.Text)
		}
		return func() (*Chunk, error) { return parser.parse(p) }, err
	}, visit)
	if err == nil && finder != nil {
		err = finder.Check(r.Place, r.options.SkipLast)
	}
	return cmp.Or(r.Watch.Check(), err)
}
