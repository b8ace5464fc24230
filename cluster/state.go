package cluster

import (
	"context"
	"io"
	"os"
	"path/filepath"

	"github.com/apache/beam/sdks/v2/go/pkg/beam/io/filesystem"

	"github.com/glmx/glmx/internal/atomicfile"
	"github.com/glmx/glmx/internal/load"
)

// prepareFolder returns a folder's name for workers. A local one is made private, since it will hold a sample of the rows.
func prepareFolder(path string) (string, error) {
	if !isLocal(path) {
		return path, nil
	} else if err := os.MkdirAll(path, 0o700); err != nil {
		return "", err
	}
	return filepath.Abs(path)
}

// writeFile writes all of a file or none, as object stores do by themselves.
func writeFile(ctx context.Context, path string, content []byte) error {
	if isLocal(path) {
		return atomicfile.Write(path, func(w io.Writer) error {
			_, err := w.Write(content)
			return err
		})
	}
	fs, err := filesystem.New(ctx, path)
	if err != nil {
		return err
	}
	defer fs.Close()
	return filesystem.Write(ctx, fs, path, content)
}

func readReply(ctx context.Context, path string) (*load.Reply, error) {
	fs, err := filesystem.New(ctx, path)
	if err != nil {
		return nil, err
	}
	defer fs.Close()
	encoded, err := filesystem.Read(ctx, fs, path)
	if err != nil {
		return nil, err
	}
	s, err := decodeSums(encoded)
	return s.reply, err
}
