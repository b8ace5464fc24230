package install

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/url"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"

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
	var page projectPage
	err := x.get(ctx, x.address.JoinPath(project+"/"), http.Header{"Accept": {pageTypes}}, func(response *http.Response) error {
		if response.StatusCode != http.StatusOK {
			return refusal(response)
		} else if err := page.read(response); err != nil {
			return fmt.Errorf("cannot read the package index at %s (%w)", x.address.Host, err)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if major, _, _ := strings.Cut(page.Meta.Version, "."); major != "" && major != "1" {
		return nil, fmt.Errorf("the package index at %s has version %s of the API, and glmx reads version 1", x.address.Host, words.Quote(page.Meta.Version))
	}
	for _, link := range page.Links {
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

const (
	pageTypes   = "application/vnd.pypi.simple.v1+json, application/vnd.pypi.simple.v1+html;q=0.2, text/html;q=0.1, */*;q=0.01"
	longestPage = 32 << 20
)

// A projectPage is an index's list of one project's files, laid out as its JSON is.
type projectPage struct {
	Meta struct {
		Version string `json:"api-version"` // Empty means 1.0.
	} `json:"meta"`
	Links []link   `json:"files"`
	base  *url.URL // What the links are relative to.
}

type link struct {
	Filename string `json:"filename"`
	URL      string `json:"url"`
}

// read also looks at the text to tell its form, since a static file server labels a page by its file's name.
func (p *projectPage) read(response *http.Response) error {
	text, err := io.ReadAll(io.LimitReader(response.Body, longestPage+1))
	if err != nil {
		return &transientError{error: err}
	} else if len(text) > longestPage {
		return fmt.Errorf("its page is longer than %s", words.Bytes(longestPage))
	}
	p.base = response.Request.URL
	text = bytes.TrimLeft(text, "\ufeff \t\r\n")
	mediaType, _, _ := mime.ParseMediaType(response.Header.Get("Content-Type"))
	if strings.HasSuffix(mediaType, "json") || bytes.HasPrefix(text, []byte("{")) {
		return json.Unmarshal(text, p)
	}
	return p.readHTML(text)
}

func (p *projectPage) readHTML(text []byte) error {
	document, err := html.ParseWithOptions(bytes.NewReader(text), html.ParseOptionEnableScripting(false))
	if err != nil {
		return err
	}
	sawBase := false // Only the first counts.
	for node := range document.Descendants() {
		href, hasHref := attribute(node, "href")
		switch name, _ := attribute(node, "name"); {
		case node.DataAtom == atom.A && hasHref:
			p.Links = append(p.Links, link{Filename: textOf(node), URL: href})
		case node.DataAtom == atom.Base && hasHref && !sawBase:
			sawBase = true
			if base, err := resolve(p.base, href); err == nil {
				p.base = base
			}
		case node.DataAtom == atom.Meta && name == "pypi:repository-version":
			p.Meta.Version, _ = attribute(node, "content")
		}
	}
	return nil
}

func attribute(node *html.Node, key string) (string, bool) {
	i := slices.IndexFunc(node.Attr, func(a html.Attribute) bool { return a.Key == key })
	if i < 0 {
		return "", false
	}
	return node.Attr[i].Val, true
}

func textOf(element *html.Node) string {
	var text strings.Builder
	for node := range element.Descendants() {
		if node.Type == html.TextNode {
			text.WriteString(node.Data)
		}
	}
	return text.String()
}

var whiteSpace = strings.NewReplacer("\t", "", "\n", "", "\r", "", " ", "%20")

// resolve follows a link, and treats its white space as a browser does.
func resolve(base *url.URL, reference string) (*url.URL, error) {
	return base.Parse(whiteSpace.Replace(strings.TrimSpace(reference)))
}
