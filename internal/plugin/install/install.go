// Package install downloads, checks and unpacks a pinned plugin. It is the only code in glmx that
// uses the network.
package install

import (
	"archive/zip"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/glmx/glmx/internal/plugin"
)

// manifestName is the file that holds the CRC-32 of every installed file.
const manifestName = "installed.json"

// Options say where the wheels come from.
type Options struct {
	From     string    // A wheel, or a folder of them. Empty means the package index.
	Progress io.Writer // Gets a copy of the bytes as they arrive. May be nil.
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
// or another install at the same time, never leaves half a plugin.
func Run(ctx context.Context, release plugin.Release, options Options) error {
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
	staged, manifest := filepath.Join(scratch, "new"), map[string]uint32{}
	for _, wheel := range release.Wheels {
		archive := filepath.Join(scratch, "wheel.zip")
		if err := fetch(ctx, archive, wheel, options); err != nil {
			return fmt.Errorf("%s: %w", wheel.File, err)
		}
		if err := unpack(ctx, staged, archive, manifest); err != nil {
			return fmt.Errorf("unpacking %s: %w", wheel.File, err)
		}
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

// fetch copies the wheel to path, and checks it against the pin.
func fetch(ctx context.Context, path string, wheel plugin.Wheel, options Options) error {
	source, err := open(ctx, wheel, options.From)
	if err != nil {
		return err
	}
	defer source.Close()
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	sum := sha256.New()
	sinks := []io.Writer{file, sum}
	if options.Progress != nil {
		sinks = append(sinks, options.Progress)
	}
	size, err := io.Copy(io.MultiWriter(sinks...), io.LimitReader(source, wheel.Size+1))
	if err := errors.Join(err, file.Close()); err != nil {
		return fmt.Errorf("the copy stopped after %d of %d bytes (%w); nothing was installed, so try again", size, wheel.Size, err)
	}
	if got := hex.EncodeToString(sum.Sum(nil)); got != wheel.SHA256 {
		return fmt.Errorf("its SHA-256 checksum is %s, not the pinned %s; nothing was installed: get that exact file, or try again", got, wheel.SHA256)
	}
	return nil
}

func open(ctx context.Context, wheel plugin.Wheel, from string) (io.ReadCloser, error) {
	if from == "" {
		return download(ctx, wheel.File)
	}
	if info, err := os.Stat(from); err == nil && info.IsDir() {
		from = filepath.Join(from, wheel.File)
	}
	return os.Open(from)
}

func unpack(ctx context.Context, dir, path string, manifest map[string]uint32) error {
	archive, err := zip.OpenReader(path)
	if err != nil {
		return err
	}
	defer archive.Close()
	for _, member := range archive.File {
		if err := ctx.Err(); err != nil {
			return err
		}
		if member.FileInfo().IsDir() || !filepath.IsLocal(member.Name) || strings.Contains(member.Name, "/include/") {
			continue
		}
		if err := extract(filepath.Join(dir, member.Name), member); err != nil {
			return err
		}
		manifest[member.Name] = member.CRC32
	}
	return nil
}

func extract(path string, member *zip.File) error {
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
	_, err = io.Copy(file, source)
	return errors.Join(err, file.Sync(), file.Close())
}
