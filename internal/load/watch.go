package load

import (
	"errors"
	"fmt"
	"os"
)

// A watch remembers how some files were.
type watch map[string]os.FileInfo

func newWatch(paths []string) watch {
	w := watch{}
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			w[path] = info
		}
	}
	return w
}

// ErrChanged says that a file was written to during a fit.
var ErrChanged = errors.New("changed during the fit; fit again once nothing is writing to it")

func (w watch) check() error {
	for path, before := range w {
		if now, err := os.Stat(path); err != nil || !os.SameFile(before, now) || now.Size() != before.Size() || !now.ModTime().Equal(before.ModTime()) {
			return fmt.Errorf("%s %w", path, ErrChanged)
		}
	}
	return nil
}
