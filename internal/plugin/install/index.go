package install

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"io"
	"net/http"
	"net/url"
	"os"
	"path"
	"regexp"
	"strings"
	"time"
)

// patience is how long a server may send nothing.
const patience = 3 * time.Minute

var href = regexp.MustCompile(`href=["']([^"']+)`)

// download finds a wheel by its file name through the index's simple API (PEP 691, or PEP 503 on
// indexes that only serve HTML), and starts to fetch it.
func download(ctx context.Context, file string) (io.ReadCloser, error) {
	index, err := url.Parse(cmp.Or(os.Getenv("PIP_INDEX_URL"), "https://pypi.org/simple"))
	if err != nil {
		return nil, errors.New("PIP_INDEX_URL is not a web address") // Quoting it could show a password.
	}
	project, _, _ := strings.Cut(file, "-")
	page, err := get(ctx, index.JoinPath(strings.ReplaceAll(project, "_", "-")+"/"))
	if err != nil {
		return nil, err
	}
	defer page.Body.Close()
	links, err := readLinks(page)
	if err != nil {
		return nil, fmt.Errorf("reading the package index: %w", err)
	}
	for _, link := range links {
		address, err := page.Request.URL.Parse(link)
		if err != nil || path.Base(address.Path) != file {
			continue
		}
		if address.Scheme == index.Scheme && address.Host == index.Host && address.User == nil {
			address.User = index.User
		}
		response, err := get(ctx, address) //nolint:bodyclose // The caller closes it.
		if err != nil {
			return nil, err
		}
		return response.Body, nil
	}
	return nil, fmt.Errorf("the package index at %s does not list it; set PIP_INDEX_URL to one that does, or use --from FILE", index.Host)
}

func readLinks(page *http.Response) (links []string, err error) {
	text, err := io.ReadAll(io.LimitReader(page.Body, 32<<20))
	if err != nil {
		return nil, err
	}
	if !strings.Contains(page.Header.Get("Content-Type"), "json") {
		for _, match := range href.FindAllSubmatch(text, -1) {
			links = append(links, html.UnescapeString(string(match[1])))
		}
		return links, nil
	}
	var listing struct{ Files []struct{ URL string } }
	err = json.Unmarshal(text, &listing)
	for _, file := range listing.Files {
		links = append(links, file.URL)
	}
	return links, err
}

// get uses the default client, which honours HTTPS_PROXY, HTTP_PROXY and NO_PROXY.
func get(ctx context.Context, address *url.URL) (*http.Response, error) {
	const remedy = "check the network and PIP_INDEX_URL, or use --from FILE"
	ctx, cancel := context.WithCancelCause(ctx)
	stall := time.AfterFunc(patience, func() { cancel(errors.New("the server stopped sending")) })
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", "application/vnd.pypi.simple.v1+json, text/html;q=0.1, */*;q=0.01")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, fmt.Errorf("cannot reach %s (%w); %s", address.Host, errors.Unwrap(err), remedy)
	}
	if response.StatusCode != http.StatusOK {
		_ = response.Body.Close()
		return nil, fmt.Errorf("%s answers %s; %s", address.Host, response.Status, remedy)
	}
	response.Body = watched{response.Body, stall}
	return response, nil
}

// watched puts off the stall timer whenever bytes arrive.
type watched struct {
	io.ReadCloser
	stall *time.Timer
}

func (w watched) Read(p []byte) (int, error) {
	w.stall.Reset(patience)
	return w.ReadCloser.Read(p)
}
