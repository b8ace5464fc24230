package install

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/glmx/glmx/internal/plugin"
)

// A wheelStore supplies one install with wheels that match their pins. Installs share only whole
// wheels, which arrive by rename and are checked and unpacked through one open file, so it does no
// harm if another install replaces or removes one.
type wheelStore struct {
	options    Options
	scratch    string // A folder of this install's own.
	installDir string
	supplied   int64 // The bytes of the wheels so far.
}

// open returns the wheel that an earlier install kept if it still matches its pin, and else fetches it.
func (s *wheelStore) open(ctx context.Context, wheel plugin.Wheel) (*os.File, error) {
	file, err := s.openKept(ctx, wheel)
	if err != nil {
		file, err = s.fetch(ctx, wheel)
	}
	if err != nil {
		return nil, err
	}
	s.report(wheel.Size)
	s.supplied += wheel.Size
	return file, nil
}

func (s *wheelStore) report(bytesOfWheel int64) {
	if s.options.Progress != nil {
		s.options.Progress(s.supplied + bytesOfWheel)
	}
}

// keptPath is beside the plugin's folder.
func (s *wheelStore) keptPath(wheel plugin.Wheel) string { return s.installDir + "-" + wheel.File }

func (s *wheelStore) openKept(ctx context.Context, wheel plugin.Wheel) (*os.File, error) {
	file, err := os.Open(s.keptPath(wheel))
	if err != nil {
		return nil, err
	}
	if err := verify(ctx, file, wheel); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

func (s *wheelStore) discard(wheels []plugin.Wheel) {
	for _, wheel := range wheels {
		_ = os.Remove(s.keptPath(wheel)) // Another install may have been first.
	}
}

func (s *wheelStore) fetch(ctx context.Context, wheel plugin.Wheel) (*os.File, error) {
	file, err := os.Create(filepath.Join(s.scratch, "wheel.zip"))
	if err != nil {
		return nil, err
	}
	partial := &partialWheel{Wheel: wheel, file: file, report: s.report}
	if s.options.From != "" {
		err = partial.copyFrom(ctx, s.options.From)
	} else if err = download(ctx, partial, s.options); err == nil {
		_ = os.Rename(file.Name(), s.keptPath(wheel)) // This install does not need it kept.
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// A partialWheel is a file that is being filled with a wheel.
type partialWheel struct {
	plugin.Wheel
	file   *os.File
	held   int64
	report func(held int64)
}

func (p *partialWheel) Write(bytes []byte) (int, error) {
	n, err := p.file.WriteAt(bytes, p.held)
	p.held += int64(n)
	p.report(min(p.held, p.Size))
	return n, err
}

// extend appends what the source has, up to one byte too many, which is enough to fail the checksum.
func (p *partialWheel) extend(ctx context.Context, source io.Reader) error {
	_, err := io.Copy(p, io.LimitReader(interruptible{ctx, source}, p.Size+1-p.held))
	return err
}

func (p *partialWheel) startOver() error {
	p.held = 0
	p.report(0)
	return p.file.Truncate(0)
}

// copyFrom takes the wheel from a file, or from a folder of wheels.
func (p *partialWheel) copyFrom(ctx context.Context, path string) error {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		path = filepath.Join(path, p.File)
	}
	source, err := os.Open(path)
	if err != nil {
		return err
	}
	defer source.Close()
	if err := p.extend(ctx, source); err != nil {
		return err
	}
	if err := verify(ctx, p.file, p.Wheel); err != nil {
		return fmt.Errorf("%w; nothing was installed: get that exact file", err)
	}
	return nil
}

func verify(ctx context.Context, file io.ReaderAt, wheel plugin.Wheel) error {
	sum := sha256.New()
	if _, err := io.Copy(sum, interruptible{ctx, io.NewSectionReader(file, 0, wheel.Size+1)}); err != nil {
		return err
	}
	if got := hex.EncodeToString(sum.Sum(nil)); got != wheel.SHA256 {
		return fmt.Errorf("its SHA-256 checksum is %s, not the pinned %s", got, wheel.SHA256)
	}
	return nil
}
