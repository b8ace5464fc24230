package table

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/glmx/glmx/internal/cell"
	"github.com/glmx/glmx/internal/watch"
	"github.com/glmx/glmx/internal/words"
)

// Parts is one table in several files, as Spark writes it. They are matched by the names of their
// columns. A folder called key=value adds a column.
type Parts struct {
	Name    string // For messages.
	Files   []Part
	Columns []Column // If nil, they are those of the largest file.
}

// A Part is one file of [Parts]. It is open only while it is read, since there may be thousands.
type Part struct {
	Path   string // Within the table's folder, with slashes.
	Size   int64
	Source Source
	// Partition has, by name, the columns that hold one value in all the part's rows; "" is a gap.
	// If nil, they are taken from the folders in Path.
	Partition map[string]string
}

func (p Part) partition() map[string]string {
	if p.Partition == nil {
		return partitionOf(p.Path)
	}
	return p.Partition
}

type partsReader struct {
	header Header
	files  []Part
	watch  watch.Files
}

// Open implements [Source].
func (p Parts) Open(ctx context.Context) (Reader, error) { return p.OpenWithin(ctx, 0) }

// OpenWithin implements [Limited].
func (p Parts) OpenWithin(ctx context.Context, bytes float64) (Reader, error) {
	if len(p.Files) == 0 {
		return nil, fmt.Errorf("%s has no files with rows", p.Name)
	}
	largest := slices.MaxFunc(p.Files, func(a, b Part) int { return cmp.Compare(a.Size, b.Size) })
	reader, err := OpenWithin(ctx, largest.Source, bytes)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	r, own := &partsReader{header: *reader.Header(), files: p.Files}, reader.Header()
	r.header.Name, r.header.Columns, r.header.Files, r.header.byName = p.Name, p.Columns, nil, nil
	if p.Columns == nil {
		r.header.Columns = slices.Concat(own.Columns, p.partitionColumns(largest, own))
	}
	rows := 0.0
	for _, file := range p.Files {
		rows += float64(own.Rows) * float64(max(file.Size, 1)) / float64(max(largest.Size, 1))
		if len(own.Files) > 0 {
			r.header.Files = append(r.header.Files, filepath.Join(strings.TrimSuffix(filepath.ToSlash(own.Files[0]), largest.Path), file.Path))
		}
	}
	r.header.Rows, r.watch = int(rows+0.5), watch.New(r.header.Files...)
	return r, nil
}

// partitionColumns lists those that a part has from its partition, and not in its own header.
func (p Parts) partitionColumns(part Part, own *Header) (columns []Column) {
	for _, key := range slices.Sorted(maps.Keys(part.partition())) {
		if own.has(key) {
			continue
		}
		var values Values
		for _, file := range p.Files {
			values.Codes = append(values.Codes, values.Level(file.partition()[key]))
		}
		_, err := values.Parsed(key, func(int) string { return "" })
		columns = append(columns, Column{Name: key, Text: err != nil || !slices.ContainsFunc(values.Levels, cell.Numeric)})
	}
	return columns
}

func (r *partsReader) Header() *Header { return &r.header }

func (r *partsReader) Close() error { return nil }

func (r *partsReader) Scan(ctx context.Context, query Query, visit Visitor) (err error) {
	defer func() { err = cmp.Or(r.watch.Check(), err) }()
	before := 0
	for _, file := range r.files {
		reader, err := OpenWithin(ctx, file.Source, query.Memory)
		if err != nil {
			return err
		}
		rows, err := file.scan(ctx, reader, &r.header, query, before, visit)
		if err := errors.Join(err, reader.Close()); err != nil {
			return err
		}
		before += rows
	}
	return nil
}

// Within returns the part alone, as a table with the columns of the whole, whose header is given.
func (p Part) Within(whole Header) Source { return within{p, whole} }

type within struct {
	Part
	whole Header
}

func (w within) Open(ctx context.Context) (Reader, error) { return w.OpenWithin(ctx, 0) }

func (w within) OpenWithin(ctx context.Context, bytes float64) (Reader, error) {
	reader, err := OpenWithin(ctx, w.Source, bytes)
	if err != nil {
		return nil, err
	}
	w.whole.Rows, w.whole.Files = reader.Header().Rows, reader.Header().Files
	return &partReader{reader, w}, nil
}

type partReader struct {
	Reader
	of within
}

func (r *partReader) Header() *Header { return &r.of.whole }

func (r *partReader) Scan(ctx context.Context, query Query, visit Visitor) error {
	_, err := r.of.scan(ctx, r.Reader, &r.of.whole, query, 0, visit)
	return err
}

// scan answers a query about the whole table's columns, numbering the part's rows from before.
func (p Part) scan(ctx context.Context, reader Reader, whole *Header, query Query, before int, visit Visitor) (rows int, err error) {
	header, partition, own := reader.Header(), maps.Clone(p.partition()), query
	cell.NewTexts(query.Missing).Empty(partition)
	own.Columns = nil
	at := make([]int, len(query.Columns)) // In the part's own query; -1 for a column that it lacks.
	for k, request := range query.Columns {
		name := whole.Columns[request.Column].Name
		if _, given := partition[name]; !header.has(name) && !given && !whole.Columns[request.Column].Optional {
			return 0, fmt.Errorf("%s lacks the column %s, which other parts have", header.Name, words.Quote(name))
		} else if at[k] = -1; header.has(name) {
			if request.Column, err = header.Find(name); err != nil {
				return 0, err
			}
			at[k], own.Columns = len(own.Columns), append(own.Columns, request)
		}
	}
	err = reader.Scan(ctx, own, func(inner *Chunk) (func() error, error) {
		chunk := *inner
		chunk.First += before
		chunk.Column = func(k int, scratch *Values) (Values, error) {
			if at[k] >= 0 {
				return inner.Column(at[k], scratch)
			}
			name := whole.Columns[query.Columns[k].Column].Name
			scratch.Reset()
			if scratch.Codes = append(scratch.Codes, slices.Repeat([]int32{scratch.Level(partition[name])}, inner.Rows)...); query.Columns[k].Text {
				return *scratch, nil
			}
			return scratch.Parsed(name, inner.Locate)
		}
		commit, err := visit(&chunk)
		return func() error {
			if rows += inner.Rows; commit == nil {
				return nil
			}
			return commit()
		}, err
	})
	return rows, err
}
