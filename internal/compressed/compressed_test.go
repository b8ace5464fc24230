package compressed

import (
	"bufio"
	"strings"
	"testing"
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
