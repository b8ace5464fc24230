package watch

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestEveryKindOfChangeIsNoticed(t *testing.T) {
	then := time.Unix(1e9, 0)
	write := func(path, text string) error {
		return errors.Join(os.WriteFile(path, []byte(text), 0o600), os.Chtimes(path, then, then))
	}
	for name, change := range map[string]func(path string) error{
		"cut":       func(path string) error { return write(path, "a") },
		"rewritten": func(path string) error { return os.WriteFile(path, []byte("xyz"), 0o600) },
		"replaced":  func(path string) error { return errors.Join(write(path+"2", "xyz"), os.Rename(path+"2", path)) },
		"removed":   os.Remove,
	} {
		path := filepath.Join(t.TempDir(), "rows")
		err := write(path, "abc")
		files := New(path, filepath.Dir(path))
		if err := errors.Join(err, files.Check(), change(path)); err != nil {
			t.Fatal(err)
		}
		if err := files.Check(); !errors.Is(err, ErrChanged) {
			t.Errorf("%s: error %v", name, err)
		}
	}
}
