package table

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/glmx/glmx/internal/words"
)

// Parts is one table in several files, as Spark writes it. The largest file says what the columns
// are, and the others are matched to it by name. A folder called key=value adds a column.
type Parts struct {
	Name  string // For messages.
	Files []Part
}

// A Part is one file of [Parts]. It is open only while it is read, since there may be thousands.
type Part struct {
	Path   string // Within the table's folder, with slashes.
	Size   int64
	Source Source
}

// Folder lists the files under a folder that have one of the extensions, before any .gz or .zst,
// and are not hidden. Open returns the source for the file at a path.
func Folder(root string, extensions []string, open func(path string) Source) (Parts, error) {
	parts := Parts{Name: root}
	err := fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == "." {
			return err
		}
		name := strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(entry.Name()), ".gz"), ".zst")
		hidden := strings.HasPrefix(name, ".") || strings.HasPrefix(name, "_") && !strings.Contains(name, "=")
		if entry.IsDir() && hidden {
			return fs.SkipDir
		} else if hidden || entry.IsDir() || !slices.Contains(extensions, filepath.Ext(name)) {
			return nil
		}
		info, err := os.Stat(filepath.Join(root, path))
		if err == nil {
			parts.Files = append(parts.Files, Part{path, info.Size(), open(filepath.Join(root, path))})
		}
		return err
	})
	if err == nil && parts.Files == nil {
		err = fmt.Errorf("the folder %s holds no %s files; see --format", root, extensions[0])
	}
	return parts, err
}

func (p Part) partition() map[string]string {
	partition, folders := map[string]string{}, strings.Split(p.Path, "/")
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

type partsReader struct {
	header Header
	files  []Part
}

// Open implements [Source].
func (p Parts) Open(ctx context.Context) (Reader, error) {
	if len(p.Files) == 0 {
		return nil, fmt.Errorf("%s has no files with rows", p.Name)
	}
	largest := slices.MaxFunc(p.Files, func(a, b Part) int { return cmp.Compare(a.Size, b.Size) })
	reader, err := largest.Source.Open(ctx)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	r, own := &partsReader{header: *reader.Header(), files: p.Files}, reader.Header()
	r.header.Name, r.header.Columns, r.header.Files, r.header.byName = p.Name, slices.Clone(own.Columns), nil, nil
	rows, values := 0.0, map[string]*Values{}
	for key := range largest.partition() {
		if !own.has(key) {
			values[key] = new(Values)
		}
	}
	for _, file := range p.Files {
		rows += float64(own.Rows) * float64(max(file.Size, 1)) / float64(max(largest.Size, 1))
		for key, v := range values {
			v.Codes = append(v.Codes, v.Code(file.partition()[key]))
		}
		if len(own.Files) > 0 {
			r.header.Files = append(r.header.Files, filepath.Join(strings.TrimSuffix(filepath.ToSlash(own.Files[0]), largest.Path), file.Path))
		}
	}
	r.header.Rows = int(rows + 0.5)
	for _, key := range slices.Sorted(maps.Keys(values)) {
		_, err := values[key].Parsed(key, func(int) string { return "" })
		r.header.Columns = append(r.header.Columns, Column{Name: key, Text: err != nil})
	}
	return r, nil
}

func (r *partsReader) Header() *Header { return &r.header }

func (r *partsReader) Close() error { return nil }

func (r *partsReader) Scan(ctx context.Context, query Query, visit Visitor) error {
	before := 0
	for _, file := range r.files {
		reader, err := file.Source.Open(ctx)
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

func (w within) Open(ctx context.Context) (Reader, error) {
	reader, err := w.Source.Open(ctx)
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
	header, partition, own := reader.Header(), p.partition(), query
	own.Columns = nil
	at := make([]int, len(query.Columns)) // In the part's own query; -1 for a column that a folder's name gives.
	for k, request := range query.Columns {
		name := whole.Columns[request.Column].Name
		if _, given := partition[name]; !header.has(name) && !given {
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
			if scratch.Codes = append(scratch.Codes, slices.Repeat([]int32{scratch.Code(partition[name])}, inner.Rows)...); query.Columns[k].Text {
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
