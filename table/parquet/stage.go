package parquet

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/parquet-go/parquet-go/format"
	"gonum.org/v1/gonum/floats"

	"github.com/glmx/glmx/internal/memory"
	"github.com/glmx/glmx/internal/parallel"
	"github.com/glmx/glmx/internal/spill"
	"github.com/glmx/glmx/internal/words"
	"github.com/glmx/glmx/table"
)

// A staged column is one of a row group, decoded into a temporary file.
type staged struct {
	numbers spill.Array[float64]
	codes   spill.Array[int32]
	values  table.Values // The levels of the whole group.
}

func (s *staged) write(values table.Values, text bool, first int) error {
	if !text {
		return s.numbers.Write(first, values.Numbers)
	}
	s.values.Levels, s.values.Spellings = values.Levels, values.Spellings
	return s.codes.Write(first, values.Codes)
}

func (s *staged) read(dst *table.Values, text bool, first, rows int) (table.Values, error) {
	if dst.Reset(); text {
		dst.Codes = slices.Grow(dst.Codes, rows)[:rows]
		return table.Values{Codes: dst.Codes, Levels: s.values.Levels, Spellings: s.values.Spellings}, s.codes.Read(first, dst.Codes)
	}
	dst.Numbers = slices.Grow(dst.Numbers, rows)[:rows]
	return table.Values{Numbers: dst.Numbers}, s.numbers.Read(first, dst.Numbers)
}

// makeRoom readies the cursors of a row group for chunks of so many rows. A group that comes in several chunks
// keeps a page and a dictionary of every column in hand. If those would not fit, it is staged: decoded a few
// columns at a time into the file that is returned, which the caller closes.
func (r *reader) makeRoom(ctx context.Context, group *format.RowGroup, cursors []cursor, chunkRows int) (*spill.File, error) {
	sizes, room := make([]float64, len(cursors)), cmp.Or(r.limit.Bytes, memory.Available()/4+r.header.Held)-r.header.Held
	fit := func(size func(*format.ColumnMetaData) float64) bool {
		for k, c := range cursors {
			sizes[k] = size(&group.Columns[c.column.Index()].MetaData)
		}
		inHand := floats.Sum(sizes)
		if int64(chunkRows) >= group.NumRows {
			inHand = min(inHand, float64(parallel.Cores())*slices.Max(sizes))
		}
		return inHand <= room
	}
	if len(cursors) == 0 || fit(cursorBound) || fit(func(chunk *format.ColumnMetaData) float64 { return cursorBytes(r.content, chunk) }) {
		return nil, nil
	}
	largest := floats.MaxIdx(sizes)
	what := fmt.Sprintf("%s: decoding the largest page of column %s, with its dictionary,", r.header.Name, words.Quote(cursors[largest].column.Name()))
	if err := r.limit.Check(r.header.Held+sizes[largest], what, "write the file with smaller pages or row groups"); err != nil {
		return nil, err
	}
	return r.stage(ctx, cursors, int(group.NumRows), int(min(room/sizes[largest], float64(parallel.Cores()))))
}

func (r *reader) stage(ctx context.Context, cursors []cursor, rows, workers int) (*spill.File, error) {
	const run = 1 << 16 // Rows: half a megabyte, which stays in cache until it is written.
	file, err := spill.Create()
	if err != nil {
		return nil, err
	}
	columns := make([]staged, len(cursors))
	for k := range columns {
		if cursors[k].text {
			columns[k].codes = spill.NewArray[int32](file, rows)
		} else {
			columns[k].numbers = spill.NewArray[float64](file, rows)
		}
	}
	return file, parallel.Each(ctx, workers, len(cursors), func(_, k int) (err error) {
		c, s, scratch := &cursors[k], &columns[k], new(table.Values)
		for first := 0; first < rows && err == nil; first += run {
			var values table.Values
			if values, err = r.decode(c, scratch, first, min(run, rows-first), first+run >= rows); err == nil {
				err = cmp.Or(s.write(values, c.text, first), ctx.Err())
			}
		}
		c.staged = s
		return err
	})
}
