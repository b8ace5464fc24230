// Package compressed unpacks a stream that is compressed with gzip, zstd, bzip2 or xz.
package compressed

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/bzip2"
	"io"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
)

// Extension returns a name's extension in lower case, before any for compression: ".csv" of "a.CSV.gz".
func Extension(name string) string {
	name = strings.ToLower(name)
	if last := filepath.Ext(name); slices.Contains([]string{".gz", ".zst", ".bz2", ".xz"}, last) {
		name = strings.TrimSuffix(name, last)
	}
	return filepath.Ext(name)
}

// WindowBytes is how much of what it has unpacked a decoder must keep, as the stream's first bytes say. It is 0 if that is little.
func WindowBytes(source *bufio.Reader) float64 {
	head, _ := source.Peek(48) // A read error comes again at the first read.
	var frame zstd.Header
	if frame.Decode(head) == nil {
		return float64(cmp.Or(frame.WindowSize, frame.FrameContentSize)) // A small frame is its own window.
	}
	// In the first block's header, LZMA2's filter and the length of its one property come before a code for the size.
	const streamHeader, lzma2, largestCode = 12, "\x21\x01", 40
	if !bytes.HasPrefix(head, []byte(xzMagic)) || len(head) < streamHeader {
		return 0
	}
	if _, code, _ := bytes.Cut(head[streamHeader:], []byte(lzma2)); len(code) > 0 && code[0] <= largestCode {
		return math.Ldexp(float64(2+code[0]%2), int(code[0]/2)+11)
	}
	return 0
}

const xzMagic = "\xfd7zXZ\x00"

// Open returns the stream's content, or nil if its first bytes show no compression.
func Open(source *bufio.Reader) (io.ReadCloser, error) {
	head, _ := source.Peek(10) // A read error comes again at the first read.
	switch magic := string(head); {
	case strings.HasPrefix(magic, "\x1f\x8b"):
		return gzip.NewReader(source)
	case strings.HasPrefix(magic, "\x28\xb5\x2f\xfd"):
		decoder, err := zstd.NewReader(source)
		if err != nil {
			return nil, err
		}
		return decoder.IOReadCloser(), nil
	case strings.HasPrefix(magic, "BZh") && strings.HasSuffix(magic, "1AY&SY"): // A header could start with BZh.
		return io.NopCloser(bzip2.NewReader(source)), nil
	case strings.HasPrefix(magic, xzMagic):
		packed := &tail{Reader: source}
		decoder, err := xz.NewReader(bufio.NewReader(packed))
		return io.NopCloser(wholeXZ{decoder, packed}), err
	}
	return nil, nil
}

// wholeXZ insists on a stream's footer. The library takes a file that is cut between blocks for a whole one.
type wholeXZ struct {
	io.Reader
	packed *tail
}

func (x wholeXZ) Read(p []byte) (int, error) {
	n, err := x.Reader.Read(p)
	if err == io.EOF && string(x.packed.last[:]) != "YZ" {
		err = io.ErrUnexpectedEOF
	}
	return n, err
}

// A tail remembers the last two bytes that it has read, besides zeros, which may pad a stream.
type tail struct {
	io.Reader
	last [2]byte
}

func (t *tail) Read(p []byte) (int, error) {
	n, err := t.Reader.Read(p)
	filled := bytes.TrimRight(p[:n], "\x00")
	for _, b := range filled[max(0, len(filled)-2):] {
		t.last = [2]byte{t.last[1], b}
	}
	return n, err
}
