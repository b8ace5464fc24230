package install

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/glmx/glmx/internal/plugin"
)

// A wheelFile holds a wheel, or is being filled with one. Installs share only whole wheels, which
// arrive by rename and are checked and unpacked through one open file, so it does no harm if another
// install replaces or removes one.
type wheelFile struct {
	plugin.Wheel
	options Options
	before  int64 // The bytes of the release's earlier wheels.
	file    *os.File
	held    int64
}

// keptPath is beside the plugin's folder.
func keptPath(installDir string, wheel plugin.Wheel) string { return installDir + "-" + wheel.File }

// open takes the wheel that an earlier install kept if it still matches its pin, and else fetches it
// into scratch, a folder of this install's own. The caller closes the file, also after an error.
func (w *wheelFile) open(ctx context.Context, kept, scratch string) (err error) {
	if w.file, err = os.Open(kept); err == nil {
		if w.verify(ctx) == nil {
			w.hold(w.Size)
			return nil
		}
		_ = w.file.Close() // It was only read.
	}
	if w.file, err = os.Create(filepath.Join(scratch, "wheel.zip")); err != nil {
		return err
	}
	if w.options.From != "" {
		return w.copyFrom(ctx, w.options.From)
	}
	if err := w.download(ctx); err != nil {
		return err
	}
	_ = os.Rename(w.file.Name(), kept) // This install does not need it kept.
	return nil
}

// hold records and reports how much of the wheel is in the file.
func (w *wheelFile) hold(bytes int64) {
	w.held = bytes
	if w.options.Progress != nil {
		w.options.Progress(w.before + min(bytes, w.Size))
	}
}

func (w *wheelFile) Write(bytes []byte) (int, error) {
	n, err := w.file.WriteAt(bytes, w.held)
	w.hold(w.held + int64(n))
	return n, err
}

// extend appends what the source has, up to one byte too many, which is enough to fail the checksum.
func (w *wheelFile) extend(ctx context.Context, source io.Reader) error {
	_, err := io.Copy(w, io.LimitReader(interruptible{ctx, source}, w.Size+1-w.held))
	return err
}

// copyFrom takes the wheel from a file, or from a folder of wheels.
func (w *wheelFile) copyFrom(ctx context.Context, path string) error {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		path = filepath.Join(path, w.File)
	}
	source, err := os.Open(path)
	if err != nil {
		return err
	}
	defer source.Close()
	if err := w.extend(ctx, source); err != nil {
		return err
	}
	if err := w.verify(ctx); err != nil {
		return fmt.Errorf("%w; nothing was installed: get that exact file", err)
	}
	return nil
}

func (w *wheelFile) verify(ctx context.Context) error {
	sum := sha256.New()
	if _, err := io.Copy(sum, interruptible{ctx, io.NewSectionReader(w.file, 0, w.Size+1)}); err != nil {
		return err
	}
	if got := hex.EncodeToString(sum.Sum(nil)); got != w.SHA256 {
		return fmt.Errorf("its SHA-256 checksum is %s, not the pinned %s", got, w.SHA256)
	}
	return nil
}
