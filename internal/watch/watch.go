// Package watch notices that a file was written to while it was in use.
package watch

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
)

// ErrChanged says that a file was written to, replaced or removed.
var ErrChanged = errors.New("changed while it was being read; try again once nothing is writing to it")

// Files remembers how some files were.
type Files map[string]os.FileInfo

// New starts to watch those of the paths that are regular files.
func New(paths ...string) Files {
	files := Files{}
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			files[path] = info
		}
	}
	return files
}

// Check returns [ErrChanged], with the file's name, if one has another size or time by now. That
// explains any other error from reading it, so it should be reported first.
func (f Files) Check() error {
	for _, path := range slices.Sorted(maps.Keys(f)) {
		now, err := os.Stat(path)
		if before := f[path]; err != nil || !os.SameFile(before, now) || now.Size() != before.Size() || !now.ModTime().Equal(before.ModTime()) {
			return fmt.Errorf("%s %w", path, ErrChanged)
		}
	}
	return nil
}
