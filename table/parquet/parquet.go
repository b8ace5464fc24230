// Package parquet reads Parquet files as tables.
package parquet

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync/atomic"

	pq "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"
	"github.com/parquet-go/parquet-go/format"

	"github.com/glmx/glmx/internal/cell"
	"github.com/glmx/glmx/internal/memory"
	"github.com/glmx/glmx/internal/parallel"
	"github.com/glmx/glmx/internal/setting"
	"github.com/glmx/glmx/internal/spill"
	"github.com/glmx/glmx/internal/watch"
	"github.com/glmx/glmx/internal/words"
	"github.com/glmx/glmx/table"
)

// File is a Parquet file, a folder of them as [table.Parts] describes, or a Delta Lake table at its
// latest version. Only the columns that are used are read.
type File struct {
	Path    string
	Reader  *io.SectionReader // Read in place of Path, which then only names it.
	Missing []string          // Texts and numbers that mark a gap, as a null does.
}

type reader struct {
	file    *os.File // Nil if the content is the caller's.
	content *io.SectionReader
	watch   watch.Files
	header  table.Header
	meta    *pq.File
	fields  []*pq.Column
	limit   memory.Limit
	levels  atomic.Int64 // The bytes of those of the row group in hand.
}

// Parts lists the files of the folder at Path.
func (f File) Parts() (parts table.Parts, err error) {
	open := func(path string) table.Source { return File{Path: path, Missing: f.Missing} }
	if root := tableRoot(f.Path); isDelta(root) {
		parts, err = deltaParts(root, f.Path, open)
	} else if err = refuseOtherLakes(root); err == nil {
		parts, err = table.Folder(f.Path, []string{".parquet", ".pq", ""}, open)
	}
	missing := cell.NewTexts(f.Missing)
	for _, part := range parts.Files {
		missing.Empty(part.Partition)
	}
	return parts, err
}

// Open implements [table.Source].
func (f File) Open(ctx context.Context) (table.Reader, error) { return f.OpenWithin(ctx, 0) }

// OpenWithin implements [table.Limited].
func (f File) OpenWithin(ctx context.Context, bytes float64) (table.Reader, error) {
	if f.Reader == nil && isFolder(f.Path) {
		parts, err := f.Parts()
		if err != nil {
			return nil, err
		}
		return parts.OpenWithin(ctx, bytes)
	}
	r := &reader{header: table.Header{Name: f.Path, Missing: f.Missing}}
	if f.Reader == nil {
		r.watch = watch.New(f.Path)
		info, err := os.Stat(f.Path)
		if err == nil {
			r.file, err = os.Open(f.Path)
		}
		if err != nil {
			return nil, err
		}
		f.Reader, r.header.Files = io.NewSectionReader(r.file, 0, info.Size()), []string{f.Path}
	}
	r.content, r.header.Held = f.Reader, footerBytes(f.Reader)
	if err := memory.Cap(bytes).Check(r.header.Held, f.Path+": the footer, which lists each column of each row group,", "write the file with fewer row groups"); err != nil {
		return nil, errors.Join(err, r.Close())
	}
	err := parallel.Guard(r.readFooter)
	if err != nil {
		err = fmt.Errorf("%s is not a whole Parquet file (%w); copy or write it again", f.Path, err)
	} else if len(r.fields) > table.MaxColumns {
		err = fmt.Errorf("%s has more than the limit of %d columns", f.Path, table.MaxColumns)
	}
	if err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

func (r *reader) readFooter() (err error) {
	var codecs []compress.Codec
	for code := format.Snappy; code <= format.Lz4Raw; code++ {
		codecs = append(codecs, orEmpty{pq.LookupCompressionCodec(code)})
	}
	r.meta, err = pq.OpenFile(r.content, r.content.Size(), pq.SkipPageIndex(true), pq.SkipBloomFilters(true), pq.FileCompressionCodecs(codecs...))
	if err != nil {
		return err
	}
	var pandas struct {
		Index []any `json:"index_columns"`
	}
	if text, ok := r.meta.Lookup("pandas"); ok {
		_ = json.Unmarshal([]byte(text), &pandas) // Without it, the index is just a column.
	}
	r.header.Rows, r.fields = int(r.meta.NumRows()), r.meta.Root().Columns()
	for _, column := range r.fields {
		isIndex := slices.Contains(pandas.Index, any(column.Name())) || isPandasIndex(column.Name())
		r.header.Columns = append(r.header.Columns, table.Column{Name: column.Name(), Text: isText(column), Label: isIndex})
	}
	return nil
}

// isPandasIndex goes by the name, which outlives pandas' metadata when another program rewrites the file.
func isPandasIndex(column string) bool { return strings.HasPrefix(column, "__index_level_") }

func (r *reader) Header() *table.Header { return &r.header }

func (r *reader) Close() error {
	if r.file == nil {
		return nil
	}
	return r.file.Close()
}

// Scan makes a chunk of each row group, or several of one that is too large. Their columns are
// decoded as the visitor asks for them, so a group is never in memory twice.
func (r *reader) Scan(ctx context.Context, query table.Query, visit table.Visitor) error {
	r.limit = memory.Cap(query.Memory)
	groups, before, first := r.meta.RowGroups(), 0, 0
	cursors := make([]cursor, len(query.Columns))
	missing := cell.NewTexts(slices.Concat(r.header.Missing, query.Missing))
	var stage *spill.File
	defer func() {
		stage.Close()
		for k := range cursors {
			cursors[k].close()
		}
	}()
	// One worker is enough: visitors spread a chunk's columns over the cores.
	err := table.Pump(ctx, 1, func(int) (decode func() (*table.Chunk, error), err error) {
		if len(groups) == 0 {
			return nil, io.EOF
		}
		for k := 0; first == 0 && k < len(cursors); k++ {
			column := r.fields[query.Columns[k].Column]
			if !column.Leaf() || column.Repeated() {
				return nil, r.columnError(column, setting.Errorf("it holds lists or records; flatten it, or leave it out with {Config.Features}"))
			}
			cursors[k].close()
			cursors[k] = cursor{
				column: column, missing: marksFor(column, missing), chunk: groups[0].ColumnChunks()[column.Index()],
				text: isText(column) || query.Columns[k].Text && hasLongNumbers(column),
			}
		}
		left := max(0, int(groups[0].NumRows())-first)
		rows := min(left, cmp.Or(query.ChunkRows, left))
		if all := r.meta.Metadata().RowGroups; first == 0 {
			stage.Close()
			r.levels.Store(0)
			if stage, err = r.makeRoom(ctx, &all[len(all)-len(groups)], cursors, rows); err != nil {
				return nil, err
			}
		}
		chunk := r.chunk(query, cursors, before, first, rows, left)
		if before, first = before+chunk.Rows, first+chunk.Rows; chunk.Rows == left {
			groups, first = groups[1:], 0
		}
		return func() (*table.Chunk, error) { return chunk, nil }, nil
	}, visit)
	return cmp.Or(r.watch.Check(), err)
}

func (r *reader) columnError(column *pq.Column, err error) error {
	return fmt.Errorf("%s: column %s cannot be read: %w", r.header.Name, words.Quote(column.Name()), err)
}

// decode is [cursor.read], with any fault of the file as an error that names the column. It also counts
// the levels, since a visitor would see those of a whole chunk too late to refuse them.
func (r *reader) decode(c *cursor, dst *table.Values, first, rows int, last bool) (values table.Values, err error) {
	known := len(c.levels.Levels)
	err = parallel.Guard(func() (err error) {
		values, err = c.read(dst, first, rows, last)
		return err
	})
	if err != nil {
		return values, r.columnError(c.column, err)
	} else if c.staged != nil || len(values.Levels) <= known {
		return values, nil
	}
	bytes := 0
	for _, level := range values.Levels[known:] {
		bytes += levelBytes + len(level)
	}
	what := fmt.Sprintf("%s: the levels of a row group, with the first %d of column %s,", r.header.Name, len(values.Levels), words.Quote(c.column.Name()))
	return values, r.limit.Check(float64(r.levels.Add(int64(bytes))), what, "leave out columns of many levels")
}

func (r *reader) chunk(query table.Query, cursors []cursor, before, first, rows, left int) *table.Chunk {
	path := r.header.Name
	locate := func(row int) string { return fmt.Sprintf("%s row %d", path, before+row+1) }
	return &table.Chunk{Rows: rows, Locate: locate, Column: func(k int, scratch *table.Values) (values table.Values, err error) {
		c := &cursors[k]
		switch values, err = r.decode(c, scratch, first, rows, rows == left); {
		case err != nil:
			return values, err
		case c.text && !query.Columns[k].Text:
			return values.Parsed(c.column.Name(), locate)
		case !c.text && query.Columns[k].Text:
			return scratch.Levelled(values.Numbers), nil
		}
		return values, nil
	}}
}

// orEmpty also decodes no bytes, which is what parquet-java writes for a v2 page of nulls alone.
type orEmpty struct{ compress.Codec }

func (c orEmpty) Decode(dst, src []byte) ([]byte, error) {
	if len(src) == 0 {
		return dst[:0], nil
	}
	return c.Codec.Decode(dst, src)
}
