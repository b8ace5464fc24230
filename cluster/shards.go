package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apache/beam/sdks/v2/go/pkg/beam/io/filesystem"

	"github.com/glmx/glmx/internal/load"
	"github.com/glmx/glmx/internal/setting"
	"github.com/glmx/glmx/internal/spill"
	"github.com/glmx/glmx/table"
	"github.com/glmx/glmx/table/parquet"
)

// shards lists a table's files, for workers too.
type shards struct {
	Name  string
	Root  string     // With a last slash.
	CSV   *table.CSV // Nil for Parquet.
	Files []file

	Missing []string       // For Parquet.
	Columns []table.Column // As in [table.Parts].
}

type file struct {
	Path           string // After the root.
	Size, Modified int64
	Partition      map[string]string // As in [table.Part].
}

func isLocal(path string) bool { return !strings.Contains(path, "://") }

func list(ctx context.Context, source table.Source) (s shards, err error) {
	var folder func() (table.Parts, error)
	switch source := source.(type) {
	case table.CSV:
		s.Name, s.CSV, folder = source.Path, &source, source.Parts
	case parquet.File:
		s.Name, s.Missing, folder = source.Path, source.Missing, source.Parts
	}
	if s.Name == "" || s.CSV != nil && s.CSV.Reader != nil {
		return s, errors.New("a cluster reads CSV or Parquet from a folder, or from a pattern such as gs://bucket/rows/*.parquet")
	}
	pattern := s.Name
	if isLocal(pattern) { // Workers start elsewhere.
		if pattern, err = filepath.Abs(pattern); err != nil {
			return s, err
		}
	}
	fs, err := filesystem.New(ctx, pattern)
	if err != nil {
		return s, err
	}
	defer fs.Close()
	var parts table.Parts
	switch info, statErr := os.Stat(pattern); {
	case statErr == nil && info.IsDir():
		parts, err = folder()
		s.Root, s.Columns = pattern+"/", parts.Columns
	case statErr == nil:
		s.Root, parts.Files = filepath.Dir(pattern)+"/", []table.Part{{Path: filepath.Base(pattern)}}
	default:
		fixed := pattern[:strings.IndexAny(pattern+"*", "*?[")]
		s.Root = fixed[:strings.LastIndex(fixed, "/")+1]
		parts.Files, err = s.match(ctx, fs, pattern)
	}
	for i := 0; err == nil && i < len(parts.Files); i++ {
		err = s.add(ctx, fs, parts.Files[i])
	}
	if err == nil && s.Files == nil {
		err = fmt.Errorf("%s names no files; give a folder, or a pattern such as gs://bucket/rows/*.parquet", s.Name)
	}
	return s, err
}

// match lists the files that a pattern names.
func (s *shards) match(ctx context.Context, fs filesystem.Interface, pattern string) (parts []table.Part, err error) {
	if log, err := fs.List(ctx, s.Root+"_delta_log/*"); err == nil && len(log) > 0 {
		return nil, fmt.Errorf("%s is a Delta Lake table, and a pattern would also name its deleted files; give its folder, on a disk that the workers share", s.Root)
	}
	paths, err := fs.List(ctx, pattern)
	slices.Sort(paths)
	for _, path := range paths {
		parts = append(parts, table.Part{Path: strings.TrimPrefix(path, s.Root)})
	}
	return parts, err
}

func (s *shards) add(ctx context.Context, fs filesystem.Interface, part table.Part) (err error) {
	f, path := file{Path: part.Path, Partition: part.Partition}, s.Root+part.Path
	if f.Size, err = fs.Size(ctx, path); err != nil || f.Size == 0 && s.CSV != nil {
		return err
	}
	if dated, ok := fs.(filesystem.LastModifiedGetter); ok {
		modified, err := dated.LastModified(ctx, path)
		if f.Modified = modified.UnixNano(); err != nil {
			return err
		}
	}
	s.Files = append(s.Files, f)
	return nil
}

func (s shards) part(i int) table.Part {
	f := s.Files[i]
	return table.Part{Path: f.Path, Size: f.Size, Partition: f.Partition, Source: &shard{path: s.Root + f.Path, csv: s.CSV, missing: s.Missing}}
}

// describe returns a reply that has only the table's header.
func (s shards) describe(ctx context.Context) *load.Reply {
	parts := table.Parts{Name: s.Name, Columns: s.Columns}
	for i := range s.Files {
		parts.Files = append(parts.Files, s.part(i))
	}
	reader, err := parts.Open(ctx)
	if err != nil {
		return &load.Reply{Shards: []int{0}, Failure: setting.Flatten(err)}
	}
	defer reader.Close()
	return &load.Reply{Shards: []int{0}, Header: reader.Header()}
}

// A shard is one file, wherever it is.
type shard struct {
	path    string
	csv     *table.CSV
	missing []string
}

func (s *shard) Open(ctx context.Context) (table.Reader, error) { return s.OpenWithin(ctx, 0) }

// OpenWithin reads text as it arrives. Parquet is read from its end, so one that is not local is copied first.
func (s *shard) OpenWithin(ctx context.Context, bytes float64) (_ table.Reader, err error) {
	if isLocal(s.path) && s.csv == nil {
		return parquet.File{Path: s.path, Missing: s.missing}.OpenWithin(ctx, bytes)
	}
	fs, err := filesystem.New(ctx, s.path)
	if err != nil {
		return nil, err
	}
	r := &remoteReader{closers: []io.Closer{fs}}
	defer func() {
		if err != nil {
			_ = r.Close() // The first error is the one to report.
		}
	}()
	content, err := fs.OpenRead(ctx, s.path)
	if err != nil {
		return nil, err
	}
	size, err := fs.Size(ctx, s.path)
	if r.closers = append(r.closers, content); err != nil {
		return nil, err
	}
	var source table.Source
	if s.csv != nil {
		csv := *s.csv
		csv.Path, csv.Reader, csv.Size = s.path, content, size
		source = csv
	} else {
		local, err := spill.Create()
		if err != nil {
			return nil, err
		}
		r.local = local
		if _, err := io.Copy(local, content); err != nil {
			return nil, fmt.Errorf("cannot copy %s to %s: %w", s.path, spill.Folder(), err)
		}
		source = parquet.File{Path: s.path, Missing: s.missing, Reader: io.NewSectionReader(local, 0, size)}
	}
	if r.Reader, err = table.OpenWithin(ctx, source, bytes); err != nil {
		return nil, err
	}
	r.closers = append(r.closers, r.Reader)
	return r, nil
}

type remoteReader struct {
	table.Reader
	closers []io.Closer
	local   *spill.File
}

func (r *remoteReader) Close() (err error) {
	for _, closer := range slices.Backward(r.closers) {
		err = errors.Join(err, closer.Close())
	}
	r.local.Close()
	return err
}
