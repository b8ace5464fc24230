// Package parquet reads Parquet files as tables.
package parquet

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	pq "github.com/parquet-go/parquet-go"

	"github.com/glmx/glmx/internal/parallel"
	"github.com/glmx/glmx/internal/words"
	"github.com/glmx/glmx/table"
)

// File is a Parquet file, or a folder of parts as Spark writes one, where a folder called
// key=value adds a column. Only the columns that are used are read.
type File struct{ Path string }

// A part is one file. It is open only while it is read, since there may be thousands.
type part struct {
	path      string
	partition map[string]string
	meta      *pq.File
	content   lazyFile
}

type lazyFile struct{ *os.File }

type reader struct {
	header table.Header
	parts  []*part
}

// Open implements [table.Source].
func (f File) Open(ctx context.Context) (table.Reader, error) {
	r := &reader{header: table.Header{Name: f.Path}}
	if err := r.findParts(f.Path); err != nil {
		return nil, err
	}
	for _, p := range r.parts {
		if err := errors.Join(ctx.Err(), parallel.Guard(p.readFooter)); err != nil {
			return nil, fmt.Errorf("%s is not a whole Parquet file (%w); copy or write it again", p.path, err)
		}
		r.header.Rows += int(p.meta.NumRows())
	}
	r.describe()
	if len(r.header.Columns) > table.MaxColumns {
		return nil, fmt.Errorf("%s has more than the limit of %d columns", f.Path, table.MaxColumns)
	}
	return r, nil
}

func (r *reader) findParts(root string) error {
	if info, err := os.Stat(root); err != nil || !info.IsDir() {
		r.parts = []*part{{path: root}}
		return err
	}
	err := fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == "." {
			return err
		}
		name := entry.Name()
		hidden := name[0] == '.' || name[0] == '_' && !strings.Contains(name, "=")
		switch extension := strings.ToLower(filepath.Ext(name)); {
		case entry.IsDir() && hidden:
			return fs.SkipDir
		case !entry.IsDir() && !hidden && (extension == ".parquet" || extension == ".pq" || extension == ""):
			r.parts = append(r.parts, &part{path: filepath.Join(root, path), partition: partitionOf(path)})
		}
		return nil
	})
	if err == nil && len(r.parts) == 0 {
		return fmt.Errorf("the folder %s holds no Parquet files", root)
	}
	return err
}

func partitionOf(path string) map[string]string {
	partition := map[string]string{}
	folders := strings.Split(path, "/")
	for _, folder := range folders[:len(folders)-1] {
		if key, value, ok := strings.Cut(folder, "="); ok {
			if unescaped, err := url.PathUnescape(value); err == nil {
				value = unescaped
			}
			partition[key] = strings.TrimPrefix(value, "__HIVE_DEFAULT_PARTITION__")
		}
	}
	return partition
}

func (p *part) readFooter() (err error) {
	if p.content.File, err = os.Open(p.path); err != nil {
		return err
	}
	defer p.close()
	info, err := p.content.Stat()
	if err != nil {
		return err
	}
	p.meta, err = pq.OpenFile(&p.content, info.Size(), pq.SkipPageIndex(true), pq.SkipBloomFilters(true))
	return err
}

func (p *part) close() {
	if p.content.File != nil {
		_ = p.content.Close() // It was only read.
		p.content.File = nil
	}
}

func (r *reader) describe() {
	first := r.parts[0]
	var pandas struct {
		Index []any `json:"index_columns"`
	}
	if text, ok := first.meta.Lookup("pandas"); ok {
		_ = json.Unmarshal([]byte(text), &pandas) // Without it, the index is just a column.
	}
	for _, column := range fieldsOf(first.meta) {
		name := column.Name()
		r.header.Columns = append(r.header.Columns, table.Column{
			Name: name, Text: isText(column), Label: slices.Contains(pandas.Index, any(name)),
		})
	}
	var keys []string
	for key := range first.partition {
		if first.meta.Root().Column(key) == nil {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	for _, key := range keys {
		var values table.Values
		for _, p := range r.parts {
			values.Codes = append(values.Codes, values.Code(p.partition[key]))
		}
		_, err := values.Parsed(key, func(int) string { return "" })
		r.header.Columns = append(r.header.Columns, table.Column{Name: key, Text: err != nil})
	}
}

func (r *reader) Header() *table.Header { return &r.header }

func (r *reader) Close() error {
	for _, p := range r.parts {
		p.close()
	}
	return nil
}

// Scan makes a chunk of each row group. Its columns are decoded as the visitor asks for them, so
// a large group is never in memory twice.
func (r *reader) Scan(ctx context.Context, query table.Query, visit table.Visitor) error {
	parts, group, before := r.parts, 0, 0
	var columns map[string]field
	// One worker is enough: visitors spread a chunk's columns over the cores.
	return table.Pump(ctx, 1, func(int) (decode func() (*table.Chunk, error), err error) {
		for len(parts) > 0 && group == len(parts[0].meta.RowGroups()) {
			parts[0].close()
			parts, group, before = parts[1:], 0, 0
		}
		if len(parts) == 0 {
			return nil, io.EOF
		}
		p := parts[0]
		if group == 0 {
			if p.content.File, err = os.Open(p.path); err != nil {
				return nil, err
			}
			columns = map[string]field{}
			for _, column := range fieldsOf(p.meta) {
				columns[column.Name()] = column
			}
		}
		chunk := r.chunk(p, p.meta.RowGroups()[group], columns, before, query)
		group, before = group+1, before+chunk.Rows
		return func() (*table.Chunk, error) { return chunk, nil }, nil
	}, visit)
}

func (r *reader) chunk(p *part, group pq.RowGroup, columns map[string]field, before int, query table.Query) *table.Chunk {
	path := p.path
	c := &table.Chunk{Rows: int(group.NumRows()), Locate: func(row int) string { return fmt.Sprintf("%s row %d", path, before+row+1) }}
	c.Column = func(k int, scratch *table.Values) (table.Values, error) {
		request := query.Columns[k]
		name := r.header.Columns[request.Column].Name
		scratch.Reset()
		column, text := columns[name], true
		if value, ok := p.partition[name]; column.Column == nil && ok {
			scratch.Codes = append(scratch.Codes, slices.Repeat([]int32{scratch.Code(value)}, c.Rows)...)
		} else if column.Column == nil {
			return table.Values{}, fmt.Errorf("%s lacks the column %s, which other parts have", path, words.Quote(name))
		} else {
			text = isText(column) || request.Text && isInteger(column)
			if err := parallel.Guard(func() error { return readColumn(scratch, group, column, text) }); err != nil {
				return table.Values{}, fmt.Errorf("%s: column %s cannot be read: %w", path, words.Quote(name), err)
			}
		}
		switch {
		case text && !request.Text:
			return scratch.Parsed(name, c.Locate)
		case !text && request.Text:
			return scratch.Levelled(scratch.Numbers), nil
		}
		return *scratch, nil
	}
	return c
}
