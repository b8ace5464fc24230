package install

import (
	"bytes"
	"encoding/json"
	"mime"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// A projectPage is an index's list of one project's files.
type projectPage struct {
	version string   // Of the API. Empty means 1.0.
	base    *url.URL // What the links are relative to.
	links   []link
}

type link struct {
	Filename string `json:"filename"`
	URL      string `json:"url"`
}

// parsePage also looks at the text, since a static file server labels a page by its file's name.
func parsePage(text []byte, contentType string, address *url.URL) (projectPage, error) {
	text = bytes.TrimLeft(text, "\ufeff \t\r\n")
	mediaType, _, _ := mime.ParseMediaType(contentType)
	if strings.HasSuffix(mediaType, "json") || bytes.HasPrefix(text, []byte("{")) {
		return parseJSON(text, address)
	}
	return parseHTML(text, address)
}

func parseJSON(text []byte, address *url.URL) (projectPage, error) {
	var listing struct {
		Meta struct {
			Version string `json:"api-version"`
		} `json:"meta"`
		Files []link `json:"files"`
	}
	err := json.Unmarshal(text, &listing)
	return projectPage{version: listing.Meta.Version, base: address, links: listing.Files}, err
}

func parseHTML(text []byte, address *url.URL) (projectPage, error) {
	page := projectPage{base: address}
	document, err := html.ParseWithOptions(bytes.NewReader(text), html.ParseOptionEnableScripting(false))
	if err != nil {
		return page, err
	}
	sawBase := false // Only the first counts.
	for node := range document.Descendants() {
		href, hasHref := attribute(node, "href")
		switch name, _ := attribute(node, "name"); {
		case node.DataAtom == atom.A && hasHref:
			page.links = append(page.links, link{Filename: textOf(node), URL: href})
		case node.DataAtom == atom.Base && hasHref && !sawBase:
			sawBase = true
			if base, err := resolve(address, href); err == nil {
				page.base = base
			}
		case node.DataAtom == atom.Meta && name == "pypi:repository-version":
			page.version, _ = attribute(node, "content")
		}
	}
	return page, nil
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
