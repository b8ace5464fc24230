package compressed

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
)

func TestExtension(t *testing.T) {
	for name, want := range map[string]string{"a.CSV.gz": ".csv", "a.svm.bz2": ".svm", "a9a.xz": "", "a.snappy.parquet": ".parquet"} {
		if got := Extension(name); got != want {
			t.Errorf("Extension(%q) = %q, want %q", name, got, want)
		}
	}
}

func TestTextThatStartsLikeBzip2IsText(t *testing.T) {
	if content, err := Open(bufio.NewReader(strings.NewReader("BZh9,y\n1,2\n3,4\n"))); content != nil || err != nil {
		t.Errorf("it was taken for compressed (%v)", err)
	}
}

func TestXZThatIsCutAnywhereIsAnError(t *testing.T) {
	var packed bytes.Buffer
	text := strings.Repeat("1,2\n", 100)
	w, _ := xz.WriterConfig{BlockSize: 100}.NewWriter(&packed)
	if _, err := io.WriteString(w, text); err != nil || w.Close() != nil {
		t.Fatal("cannot compress")
	}
	read := func(packed []byte) (string, error) {
		content, err := Open(bufio.NewReader(bytes.NewReader(packed)))
		if err != nil {
			return "", err
		}
		all, err := io.ReadAll(content)
		return string(all), err
	}
	for size := 6; size < packed.Len(); size++ {
		if got, err := read(packed.Bytes()[:size]); err == nil {
			t.Errorf("%d of %d bytes gave %d, and no error", size, packed.Len(), len(got))
		}
	}
	if got, err := read(append(packed.Bytes(), 0, 0, 0, 0)); got != text || err != nil {
		t.Errorf("the whole stream, padded, gave %d bytes (%v)", len(got), err)
	}
}

func TestTheWindowIsReadFromTheHead(t *testing.T) {
	var asXZ, asZstd bytes.Buffer
	x, _ := xz.WriterConfig{DictCap: 3 << 20}.NewWriter(&asXZ)
	z, _ := zstd.NewWriter(&asZstd, zstd.WithWindowSize(1<<20))
	if _, err := io.MultiWriter(x, z).Write(make([]byte, 2<<20)); errors.Join(err, x.Close(), z.Close()) != nil {
		t.Fatal("cannot compress")
	}
	for want, packed := range map[float64]io.Reader{3 << 20: &asXZ, 1 << 20: &asZstd, 0: strings.NewReader("x,y\n1,2\n3,4\n!\x01\x10")} {
		if got := WindowBytes(bufio.NewReader(packed)); got != want {
			t.Errorf("%v bytes, want %v", got, want)
		}
	}
}
