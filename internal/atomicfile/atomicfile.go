// Package atomicfile writes files so that a kill or a full disk never damages an existing one.
package atomicfile

import (
	"bufio"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// Write gives write a temporary file beside path, and renames it to path once it is whole.
// A link is followed, and a device or a pipe, which has no contents to lose, is written directly.
func Write(path string, write func(io.Writer) error) error {
	target := path
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		target = resolved
	}
	old, err := os.Stat(target)
	if err == nil && !old.Mode().IsRegular() {
		file, err := os.OpenFile(target, os.O_WRONLY, 0)
		if err != nil {
			return describe(path, err)
		}
		return errors.Join(fill(file, path, write), describe(path, file.Close()))
	}
	temporary := filepath.Join(filepath.Dir(target), ".glmx-"+rand.Text()[:12]+".tmp")
	file, err := os.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return describe(path, err)
	}
	defer os.Remove(temporary) //nolint:errcheck // After the rename there is nothing to remove.
	defer file.Close()
	if old != nil {
		if err := file.Chmod(old.Mode().Perm()); err != nil {
			return describe(path, err)
		}
	}
	if err := fill(file, path, write); err != nil {
		return err
	}
	if err := errors.Join(file.Sync(), file.Close()); err != nil {
		return describe(path, err)
	}
	return describe(path, os.Rename(temporary, target))
}

func fill(file *os.File, path string, write func(io.Writer) error) error {
	buffered := bufio.NewWriterSize(file, 1<<16)
	err := write(buffered)
	if flushErr := buffered.Flush(); flushErr != nil {
		return describe(path, flushErr)
	}
	return err
}

// describe names the user's path, not the temporary one.
func describe(path string, err error) error {
	if err == nil {
		return nil
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return fmt.Errorf("cannot write %s: %w", path, err)
}
