package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path"
	"regexp"
	"strings"

	"github.com/glmx/glmx/internal/words"
)

// An index serves Python's simple repository API: PEP 503, or PEP 691.
type index struct {
	address *url.URL
}

func configuredIndex() (index, error) {
	address, err := url.Parse(cmp.Or(strings.TrimSpace(os.Getenv("PIP_INDEX_URL")), "https://pypi.org/simple"))
	// After a bare ? or # in a password, its start would pass for the host. No message may quote that.
	if err != nil || !isWeb(address) || strings.Contains(address.RawQuery+address.Fragment, "@") {
		return index{}, errors.New("PIP_INDEX_URL is not an http or https address; write it as https://USER:PASSWORD@HOST/simple, with any password percent-encoded")
	}
	address.Path = cmp.Or(address.Path, "/") // Or what is joined to it would be relative.
	return index{address}, nil
}

// find returns the address of a wheel. A yanked one will do, since it is pinned.
func (x index) find(ctx context.Context, wheel string) (*url.URL, error) {
	project, _ := splitWheelName(wheel)
	page, err := x.readPage(ctx, project)
	if err != nil {
		return nil, err
	}
	if major, _, _ := strings.Cut(page.version, "."); major != "" && major != "1" {
		return nil, fmt.Errorf("the package index at %s has version %s of the API, and glmx reads version 1", x.address.Host, words.Quote(page.version))
	}
	for _, link := range page.links {
		address, err := resolve(page.base, link.URL)
		if err == nil && link.URL != "" && (sameWheel(link.Filename, wheel) || sameWheel(path.Base(address.Path), wheel)) {
			if !isWeb(address) {
				return nil, fmt.Errorf("the package index at %s lists it, but not at an http or https address", x.address.Host)
			}
			return address, nil
		}
	}
	return nil, fmt.Errorf("the package index at %s does not list it", x.address.Host)
}

func (x index) readPage(ctx context.Context, project string) (projectPage, error) {
	const (
		accept  = "application/vnd.pypi.simple.v1+json, application/vnd.pypi.simple.v1+html;q=0.2, text/html;q=0.1, */*;q=0.01"
		longest = 32 << 20
	)
	response, err := x.get(ctx, x.address.JoinPath(project+"/"), http.Header{"Accept": {accept}})
	if err != nil {
		return projectPage{}, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return projectPage{}, refusal(response)
	}
	var page projectPage
	text, err := io.ReadAll(io.LimitReader(response.Body, longest+1))
	switch {
	case err != nil:
		err = &transientError{error: err}
	case len(text) > longest:
		err = fmt.Errorf("its page is longer than %s", words.Bytes(longest))
	default:
		page, err = parsePage(text, response.Header.Get("Content-Type"), response.Request.URL)
	}
	if err != nil {
		return page, fmt.Errorf("cannot read the package index at %s (%w)", x.address.Host, err)
	}
	return page, nil
}

var separators = regexp.MustCompile(`[-_.]+`)

// splitWheelName returns the project's normalized name, and the version and tags that follow it.
func splitWheelName(file string) (project, rest string) {
	project, rest, _ = strings.Cut(strings.ToLower(strings.TrimSpace(file)), "-")
	return separators.ReplaceAllString(project, "-"), rest
}

func sameWheel(a, b string) bool {
	projectA, restA := splitWheelName(a)
	projectB, restB := splitWheelName(b)
	return projectA == projectB && restA == restB
}
