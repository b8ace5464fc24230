package table

import (
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/glmx/glmx/internal/compressed"
)

// Folder lists the files under a folder that have one of the extensions, before any for compression,
// and are not hidden. Open returns the source for the file at a path.
func Folder(root string, extensions []string, open func(path string) Source) (Parts, error) {
	parts := Parts{Name: root}
	err := fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == "." {
			return err
		}
		name := entry.Name()
		hidden := strings.HasPrefix(name, ".") || strings.HasPrefix(name, "_") && !strings.Contains(name, "=")
		if entry.IsDir() && hidden {
			return fs.SkipDir
		} else if hidden || entry.IsDir() || !slices.Contains(extensions, compressed.Extension(name)) {
			return nil
		}
		info, err := os.Stat(filepath.Join(root, path))
		if err == nil {
			parts.Files = append(parts.Files, Part{path, info.Size(), open(filepath.Join(root, path)), partitionOf(path)})
		}
		return err
	})
	if err == nil && parts.Files == nil {
		err = fmt.Errorf("the folder %s holds no %s files; see --format", root, extensions[0])
	}
	return parts, err
}

// partitionOf reads the folders called key=value in a path, as Hive escapes them.
func partitionOf(path string) map[string]string {
	unescape := func(text string) string {
		if plain, err := url.PathUnescape(text); err == nil {
			return plain
		}
		return text // A lone %, from a program that escapes nothing.
	}
	partition, folders := map[string]string{}, strings.Split(path, "/")
	for _, folder := range folders[:len(folders)-1] {
		if key, value, ok := strings.Cut(folder, "="); ok {
			if value == "__HIVE_DEFAULT_PARTITION__" || value == "NULL" { // DuckDB has written the second.
				value = ""
			}
			partition[unescape(key)] = unescape(value)
		}
	}
	return partition
}
