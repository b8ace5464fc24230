package install

import (
	"bufio"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"strings"

	"github.com/glmx/glmx/internal/setting"
	"github.com/glmx/glmx/internal/words"
)

// download fills the wheel from the package index, and checks it against its pin.
func (w *wheelFile) download(ctx context.Context) error {
	index, err := configuredIndex()
	if err != nil {
		return err
	}
	t := transfer{wheelFile: w, index: index}
	err = w.options.retry(ctx, func() (err error) {
		t.address, err = index.find(ctx, w.File)
		return err
	})
	if err == nil {
		err = w.options.retry(ctx, func() error { return t.try(ctx) })
	}
	if _, local := errors.AsType[*fs.PathError](err); err == nil || local {
		return err
	}
	return setting.Errorf("%w; nothing was installed: check the network and PIP_INDEX_URL and try again, or use {Options.From|--from FILE}", err)
}

// A transfer is the download of one wheel, over as many requests as it takes.
type transfer struct {
	*wheelFile
	index    index
	address  *url.URL
	noRanges bool  // The server has answered one wrongly.
	furthest int64 // The most bytes held after any try that made headway.
}

// try asks for what is missing. It sends no If-Range, since the pin catches a file that has changed.
func (t *transfer) try(ctx context.Context) error {
	header := http.Header{"Accept-Encoding": {"identity"}} // A range counts encoded bytes.
	ranged := t.held > 0 && !t.noRanges
	if ranged {
		header.Set("Range", fmt.Sprintf("bytes=%d-", t.held))
	}
	return t.index.get(ctx, t.address, header, func(response *http.Response) error { return t.take(ctx, response, ranged) })
}

// take adds a response to the wheel, and checks the wheel once it is whole.
func (t *transfer) take(ctx context.Context, response *http.Response, ranged bool) error {
	switch code := response.StatusCode; {
	case code == http.StatusOK:
		t.hold(0)
		if err := t.file.Truncate(0); err != nil {
			return err
		}
	case !ranged || code != http.StatusPartialContent && code != http.StatusRequestedRangeNotSatisfiable:
		return refusal(response)
	case encoding(response) != "" || !strings.HasPrefix(response.Header.Get("Content-Range"), fmt.Sprintf("bytes %d-", t.held)):
		return t.distrustRanges(errors.New("the server did not send the part that was asked for"))
	}
	if err := t.receive(ctx, response); err != nil {
		return err
	}
	err := t.verify(ctx)
	if err != nil && response.StatusCode == http.StatusPartialContent {
		return t.distrustRanges(err)
	}
	return err
}

func (t *transfer) distrustRanges(cause error) error {
	t.noRanges, t.furthest = true, 0
	return &transientError{error: cause, headway: true} // It happens once, and the whole file deserves its own tries.
}

// receive appends the response to the wheel, and fails if it was cut.
func (t *transfer) receive(ctx context.Context, response *http.Response) error {
	body, err := decoded(response)
	if errors.Is(err, errEncoding) {
		return err
	} else if err == nil {
		err = t.extend(ctx, body)
	}
	if _, local := errors.AsType[*fs.PathError](err); local {
		return err
	}
	allThereIs := err == nil && response.StatusCode == http.StatusOK && response.ContentLength >= 0
	if t.held >= t.Size || allThereIs {
		return nil
	}
	cut := &transientError{error: fmt.Errorf("the download stopped after %d of %d bytes (%w)", t.held, t.Size, cmp.Or(err, io.ErrUnexpectedEOF))}
	if t.held > t.furthest+t.Size/100 { // Less would let a trickle go on without bound.
		t.furthest, cut.headway = t.held, true
	}
	return cut
}

var errEncoding = errors.New("the server sends it in an encoding that was not asked for")

func encoding(response *http.Response) string {
	if name := strings.ToLower(response.Header.Get("Content-Encoding")); name != "identity" {
		return name
	}
	return ""
}

// decoded goes by the first bytes, since some servers compress unasked, and others only label a
// wheel as compressed because it is an archive.
func decoded(response *http.Response) (io.Reader, error) {
	if encoding(response) == "" {
		return response.Body, nil
	}
	const zipMagic, gzipMagic = "PK", "\x1f\x8b"
	body := bufio.NewReader(response.Body)
	switch magic, err := body.Peek(2); {
	case err != nil:
		return nil, err
	case string(magic) == zipMagic:
		return body, nil
	case string(magic) == gzipMagic:
		return gzip.NewReader(body)
	}
	return nil, fmt.Errorf("%w, %s", errEncoding, words.Quote(encoding(response)))
}
