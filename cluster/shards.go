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
}

type file struct {
	Path           string // After the root.
	Size, Modified int64
}

func isLocal(path string) bool { return !strings.Contains(path, "://") }

func list(ctx context.Context, source table.Source) (s shards, err error) {
	var folder func() (table.Parts, error)
	switch source := source.(type) {
	case table.CSV:
		s.Name, s.CSV, folder = source.Path, &source, source.Parts
	case parquet.File:
		s.Name, folder = source.Path, source.Parts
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
	var paths []string
	switch info, statErr := os.Stat(pattern); {
	case statErr == nil && info.IsDir():
		var parts table.Parts
		parts, err = folder()
		s.Root = pattern + "/"
		for _, part := range parts.Files {
			paths = append(paths, s.Root+part.Path)
		}
	case statErr == nil:
		s.Root, paths = filepath.Dir(pattern)+"/", []string{pattern}
	default:
		fixed := pattern[:strings.IndexAny(pattern+"*", "*?[")]
		s.Root = fixed[:strings.LastIndex(fixed, "/")+1]
		paths, err = fs.List(ctx, pattern)
		slices.Sort(paths)
	}
	for i := 0; err == nil && i < len(paths); i++ {
		err = s.add(ctx, fs, paths[i])
	}
	if err == nil && s.Files == nil {
		err = fmt.Errorf("%s names no files; give a folder, or a pattern such as gs://bucket/rows/*.parquet", s.Name)
	}
	return s, err
}

func (s *shards) add(ctx context.Context, fs filesystem.Interface, path string) (err error) {
	f := file{Path: strings.TrimPrefix(path, s.Root)}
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
	return table.Part{Path: f.Path, Size: f.Size, Source: &shard{path: s.Root + f.Path, csv: s.CSV}}
}

// describe returns a reply that has only the table's header.
func (s shards) describe(ctx context.Context) *load.Reply {
	parts := table.Parts{Name: s.Name}
	for i := range s.Files {
		parts.Files = append(parts.Files, s.part(i))
	}
	reader, err := parts.Open(ctx)
	if err != nil {
		return &load.Reply{Shards: []int{0}, Failure: err.Error()}
	}
	defer reader.Close()
	return &load.Reply{Shards: []int{0}, Header: reader.Header()}
}

// A shard is one file, wherever it is.
type shard struct {
	path string
	csv  *table.CSV
}

// Open reads text as it arrives. Parquet is read from its end, so one that is not local is copied first.
func (s *shard) Open(ctx context.Context) (_ table.Reader, err error) {
	if isLocal(s.path) && s.csv == nil {
		return parquet.File{Path: s.path}.Open(ctx)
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
		source = parquet.File{Path: s.path, Reader: io.NewSectionReader(local, 0, size)}
	}
	if r.Reader, err = source.Open(ctx); err != nil {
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
