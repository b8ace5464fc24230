// Package install downloads, checks and unpacks a pinned plugin. It is the only code in glmx that
// uses the network.
package install

import (
	"archive/zip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/glmx/glmx/internal/plugin"
)

// manifestName is the file that holds the CRC-32 of every installed file.
const manifestName = "installed.json"

// Options say where the wheels come from, and whom to tell. Either function may be nil.
type Options struct {
	From     string                                // A wheel, or a folder of them. Empty means the package index.
	Progress func(bytes int64)                     // How much of the release is in hand. It falls if a download starts over.
	Retrying func(cause error, wait time.Duration) // Called before each wait.
}

// Intact reports whether the release is installed, with every file as it was unpacked.
func Intact(release plugin.Release) bool {
	dir, err := release.Dir()
	if err != nil {
		return false
	}
	var manifest map[string]uint32
	text, err := os.ReadFile(filepath.Join(dir, manifestName))
	if err != nil || json.Unmarshal(text, &manifest) != nil {
		return false
	}
	for name, want := range manifest {
		file, err := os.Open(filepath.Join(dir, name))
		if err != nil {
			return false
		}
		sum := crc32.NewIEEE()
		_, err = io.Copy(sum, file)
		if errors.Join(err, file.Close()) != nil || sum.Sum32() != want {
			return false
		}
	}
	return len(manifest) > 0
}

// Run installs the release. It builds the folder apart and renames it into place, so a failure,
// or another install at the same time, never leaves half a plugin. Downloaded wheels are kept
// until it succeeds.
func Run(ctx context.Context, release plugin.Release, options Options) (err error) {
	dir, err := release.Dir()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return err
	}
	scratch, err := os.MkdirTemp(filepath.Dir(dir), "partial-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	defer func() {
		if err == nil || Intact(release) { // Another install may have succeeded meanwhile.
			for _, wheel := range release.Wheels {
				_ = os.Remove(keptPath(dir, wheel)) // Another may have been first.
			}
		}
	}()
	staged, manifest, inHand := filepath.Join(scratch, "new"), map[string]uint32{}, int64(0)
	for _, wheel := range release.Wheels {
		w := &wheelFile{Wheel: wheel, options: options, before: inHand}
		if err := w.open(ctx, keptPath(dir, wheel), scratch); err != nil {
			_ = w.file.Close() // It may not have been opened.
			return fmt.Errorf("%s: %w", wheel.File, err)
		}
		if err := errors.Join(w.unpack(ctx, staged, manifest), w.file.Close()); err != nil {
			return fmt.Errorf("unpacking %s: %w", wheel.File, err)
		}
		inHand += wheel.Size
	}
	text, err := json.Marshal(manifest)
	if err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(staged, manifestName), text, 0o644); err != nil {
		return err
	}
	if os.Rename(staged, dir) == nil || Intact(release) {
		return nil
	}
	_ = os.Rename(dir, filepath.Join(scratch, "damaged")) // If this fails, so does the next.
	if err := os.Rename(staged, dir); err != nil && !Intact(release) {
		return err
	}
	return nil
}

func (w *wheelFile) unpack(ctx context.Context, dir string, manifest map[string]uint32) error {
	archive, err := zip.NewReader(w.file, w.Size)
	if err != nil {
		return err
	}
	for _, member := range archive.File {
		if member.FileInfo().IsDir() || !filepath.IsLocal(member.Name) || strings.Contains(member.Name, "/include/") {
			continue
		}
		if err := extract(ctx, filepath.Join(dir, member.Name), member); err != nil {
			return err
		}
		manifest[member.Name] = member.CRC32
	}
	return nil
}

func extract(ctx context.Context, path string, member *zip.File) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	source, err := member.Open()
	if err != nil {
		return err
	}
	defer source.Close()
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o644|member.Mode()&0o111)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, interruptible{ctx, source})
	return errors.Join(err, file.Sync(), file.Close())
}

// interruptible lets Ctrl-C end a long copy in time to clean up.
type interruptible struct {
	ctx    context.Context
	source io.Reader
}

func (i interruptible) Read(p []byte) (int, error) {
	if err := i.ctx.Err(); err != nil {
		return 0, err
	}
	return i.source.Read(p)
}
