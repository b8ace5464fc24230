package install

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"net/http"
	"slices"
	"testing"
)

func gzipped(content []byte) []byte {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write(content)
	_ = w.Close()
	return packed.Bytes()
}

func TestACutDownloadResumesOrStartsOver(t *testing.T) {
	wheel := newIndex(t).wheels[wheelName]
	size, start := len(wheel), cut(3000, file(wheel))
	part := func(from, end int, headers ...string) http.HandlerFunc {
		return reply(http.StatusPartialContent, string(wheel[from:end]), append(headers, "Content-Range", fmt.Sprintf("bytes %d-%d/%d", from, end-1, size))...)
	}
	for name, c := range map[string]struct {
		answers   []http.HandlerFunc
		offsets   []int // That each request asks for.
		startOver bool
	}{
		"ranges":            {times(1, start), []int{0, 3000}, false},
		"many cuts":         {times(7, cut(1000, file(wheel))), []int{0, 1000, 2000, 3000, 4000, 5000, 6000, 7000}, false},
		"a busy server":     {[]http.HandlerFunc{start, status(503)}, []int{0, 3000, 3000}, false},
		"a redirect":        {[]http.HandlerFunc{start, redirect(wheelPath)}, []int{0, 3000, 3000}, false},
		"a short part":      {[]http.HandlerFunc{start, part(3000, 4000)}, []int{0, 3000, 4000}, false},
		"no length":         {times(1, reply(http.StatusOK, string(wheel[:5000]))), []int{0, 5000}, false},
		"after the end":     {times(1, cut(size, reply(http.StatusOK, string(wheel)))), []int{0}, false},
		"no ranges":         {[]http.HandlerFunc{start, whole(wheel)}, []int{0, 3000}, true},
		"a refused range":   {[]http.HandlerFunc{start, status(416)}, []int{0, 3000, 0}, true},
		"the wrong part":    {[]http.HandlerFunc{start, part(2000, size)}, []int{0, 3000, 0}, true},
		"an encoded part":   {[]http.HandlerFunc{start, part(3000, size, "Content-Encoding", "gzip")}, []int{0, 3000, 0}, true},
		"a wrong beginning": {times(1, cut(3000, file(make([]byte, size)))), []int{0, 3000, 0}, true},
	} {
		t.Run(name, func(t *testing.T) {
			f := newIndex(t)
			f.script(wheelPath, c.answers...)
			var progress []int64
			f.mustInstall(t, Options{Progress: func(bytes int64) { progress = append(progress, bytes) }})
			want := make([]string, len(c.offsets))
			for i, offset := range c.offsets {
				if offset > 0 {
					want[i] = fmt.Sprintf("bytes=%d-", offset)
				}
			}
			if got := f.sent(wheelPath, "Range"); !slices.Equal(got, want) {
				t.Errorf("asked for %q, want %q", got, want)
			}
			if slices.IsSorted(progress) == c.startOver || slices.Max(progress) != int64(size) || progress[len(progress)-1] != int64(size) {
				t.Errorf("progress %v of %d", progress, size)
			}
		})
	}
}

func TestAWheelMayHaveAContentEncoding(t *testing.T) {
	wheel := newIndex(t).wheels[wheelName]
	compressed := whole(gzipped(wheel), "Content-Encoding", "gzip")
	for name, answers := range map[string][]http.HandlerFunc{
		"compressed":      {compressed},
		"compressed, cut": {cut(5000, compressed), compressed},
		"only labelled":   {whole(wheel, "Content-Encoding", "gzip")},
		"identity":        {whole(wheel, "Content-Encoding", "Identity")},
	} {
		t.Run(name, func(t *testing.T) {
			f := newIndex(t)
			f.script(wheelPath, answers...)
			f.mustInstall(t, Options{})
			if got := f.sent(wheelPath, "Accept-Encoding"); !slices.Equal(got, slices.Repeat([]string{"identity"}, len(answers))) {
				t.Errorf("the requests accept %q", got)
			}
		})
	}
}
