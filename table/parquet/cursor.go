package parquet

import (
	"errors"
	"io"
	"math"
	"slices"

	pq "github.com/parquet-go/parquet-go"

	"github.com/glmx/glmx/internal/cell"
	"github.com/glmx/glmx/table"
)

// A cursor reads one column of a row group, a run of rows at a time.
type cursor struct {
	column  *pq.Column
	missing cell.Texts
	chunk   pq.ColumnChunk
	text    bool

	staged  *staged // If not nil, it has been decoded whole.
	pages   pq.Pages
	row     int
	levels  table.Values
	numbers decoded[float64]
	codes   decoded[int32]
}

// decoded is what a cursor holds between runs.
type decoded[T any] struct{ dictionary, rest []T }

func (c *cursor) close() {
	if c.pages != nil {
		_ = c.pages.Close() // It was only read.
	}
	*c = cursor{column: c.column, missing: c.missing, chunk: c.chunk, text: c.text}
}

// read decodes so many rows, from first on, into dst's codes or its numbers. Last says that they end the group.
func (c *cursor) read(dst *table.Values, first, rows int, last bool) (values table.Values, err error) {
	if c.staged != nil {
		return c.staged.read(dst, c.text, first, rows)
	}
	if c.row > first {
		c.close()
	}
	if c.pages == nil {
		c.pages = c.chunk.Pages()
	}
	for done := false; !done && err == nil; { // Rows that nobody asked for are decoded and passed over.
		count := min(rows, first-c.row)
		if done = c.row == first; done {
			count = rows
		}
		if dst.Reset(); c.text {
			dst.Codes, err = c.codes.read(dst.Codes, c.pages, count, -1, func(codes []int32, page pq.Page) ([]int32, error) {
				return appendCodes(codes, &c.levels, page, c.column.Type(), c.missing)
			})
			values = table.Values{Codes: dst.Codes, Levels: c.levels.Levels, Spellings: c.levels.Spellings}
		} else {
			dst.Numbers, err = c.numbers.read(dst.Numbers, c.pages, count, math.NaN(), func(numbers []float64, page pq.Page) ([]float64, error) {
				return appendNumbers(numbers, page, c.column.Type())
			})
			c.missing.Blank(dst.Numbers)
			values = table.Values{Numbers: dst.Numbers}
		}
		c.row += count
	}
	if last {
		if err == nil && (len(c.codes.rest)+len(c.numbers.rest) > 0 || c.chunk.NumValues() != int64(c.row)) {
			err = errCount
		}
		c.close()
	}
	return values, err
}

var errCount = errors.New("it does not have one value for each row, so the file is damaged")

// read fills the empty dst with so many values. Decode appends those that are present in a plain
// page; a dictionary is decoded once.
func (d *decoded[T]) read(dst []T, pages pq.Pages, count int, gap T, decode func([]T, pq.Page) ([]T, error)) ([]T, error) {
	const mostAhead = 1 << 24 // A damaged count must not decide what is allocated.
	taken := min(count, len(d.rest))
	dst, d.rest = append(slices.Grow(dst, max(0, min(count, mostAhead))), d.rest[:taken]...), d.rest[taken:]
	for len(dst) < count {
		page, err := pages.ReadPage()
		if err == io.EOF { //nolint:errorlint // A wrapped EOF is a file that was cut short.
			return dst, errCount
		} else if err != nil {
			return dst, err
		}
		if dst, err = d.appendPage(dst, page, gap, decode); err != nil {
			return dst, err
		}
		pq.Release(page)
	}
	if len(dst) > count {
		d.rest = slices.Clone(dst[count:])
	}
	return dst[:count], nil
}

func (d *decoded[T]) appendPage(dst []T, page pq.Page, gap T, decode func([]T, pq.Page) ([]T, error)) (_ []T, err error) {
	first := len(dst)
	if page.Dictionary() == nil {
		d.dictionary = nil // A writer that has given up on it does not go back.
		dst, err = decode(dst, page)
	} else {
		if d.dictionary == nil {
			if d.dictionary, err = decode(nil, page.Dictionary().Page()); err != nil {
				return dst, err
			}
		}
		data := page.Data()
		for _, i := range data.Int32()[:page.NumValues()-page.NumNulls()] {
			dst = append(dst, d.dictionary[i])
		}
	}
	if err == nil && page.NumNulls() > 0 {
		dst = spread(dst, first, page.DefinitionLevels(), gap)
	}
	return dst, err
}
