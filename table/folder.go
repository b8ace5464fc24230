package table

import (
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/glmx/glmx/internal/compressed"
	"github.com/glmx/glmx/internal/setting"
	"github.com/glmx/glmx/table/internal/lake"
)

// Folder lists the files under a folder that have one of the extensions, before any for compression,
// and are not hidden. Open returns the source for the file at a path.
func Folder(root string, extensions []string, open func(path string) Source) (Parts, error) {
	parts := Parts{Name: root}
	var visit fs.WalkDirFunc
	visit = func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == "." {
			return err
		}
		name := entry.Name()
		if err := lake.Refuse(filepath.Join(root, path)); err != nil {
			return err
		}
		if hidden := strings.HasPrefix(name, ".") || strings.HasPrefix(name, "_") && !strings.Contains(name, "="); hidden && entry.IsDir() {
			return fs.SkipDir
		} else if hidden || entry.IsDir() {
			return nil
		}
		info, err := os.Stat(filepath.Join(root, path))
		switch {
		case err == nil && info.IsDir(): // A link, which a walk follows only at its root.
			return fs.WalkDir(os.DirFS(root), path, visit)
		case errors.Is(err, syscall.ELOOP):
			return err
		case !slices.Contains(extensions, compressed.Extension(name)):
			return nil
		case err == nil:
			parts.Files = append(parts.Files, Part{path, info.Size(), open(filepath.Join(root, path)), partitionOf(path)})
		}
		return err
	}
	err := fs.WalkDir(os.DirFS(root), ".", visit)
	if err == nil && parts.Files == nil {
		err = setting.Errorf("the folder %s holds no %s files; see {the other sources|--format}", root, extensions[0])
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
