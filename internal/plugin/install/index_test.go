package install

import (
	"net/http"
	"strings"
	"testing"
)

const (
	htmlType = "application/vnd.pypi.simple.v1+html"
	jsonType = "application/vnd.pypi.simple.v1+json"
)

func TestEveryFormOfPageLeadsToTheWheel(t *testing.T) {
	for name, c := range map[string]struct{ contentType, page, want string }{
		"unquoted":         {"text/html", `<a href=/d/WHEEL>WHEEL</a>`, "/d/WHEEL"},
		"upper case":       {htmlType, "<A\nHREF = '/d/WHEEL'>WHEEL</A>", "/d/WHEEL"},
		"base":             {htmlType, `<base target=x><base href="../../d/"><base href="/e/"><a href="WHEEL">WHEEL</a>`, "/d/WHEEL"},
		"comments":         {htmlType, `<!-- <a href="/old/WHEEL">WHEEL</a> --><script>'<a href="/js/WHEEL">'</script><a href="/d/WHEEL">WHEEL</a>`, "/d/WHEEL"},
		"other tags":       {htmlType, `<link href="/css/WHEEL"><a>WHEEL</a><a data-href="/x/WHEEL" data-requires-python=">=3" data-yanked href="/d/WHEEL">WHEEL</a>`, "/d/WHEEL"},
		"entities":         {htmlType, `<a href="/d/7?a=1&amp;b='2'&copy=3">my&#95;plugin-1.0-py3-none-any.whl</a>`, "/d/7?a=1&b='2'&copy=3"},
		"opaque":           {htmlType, "<a href=/d/6>WHEEL.metadata</a><a href=/d/7>\n <b>WHEEL</b> </a>", "/d/7"},
		"white space":      {htmlType, "<a href=' /my d/\nWHEEL?a=b c '>WHEEL</a>", "/my%20d/WHEEL?a=b%20c"},
		"percent-encoded":  {htmlType, `<a href="/a%2Fb/my%5Fplugin-1.0-py3-none-any.whl#sha256=0">download</a>`, "/a%2Fb/my%5Fplugin-1.0-py3-none-any.whl"},
		"unnormalized":     {htmlType, `<a href=/d/6>my_plugin-1.0.1-py3-none-any.whl</a><a href=/d/7>My.Plugin-1.0-py3-none-any.whl</a>`, "/d/7"},
		"a newer minor":    {htmlType, `<meta name="pypi:repository-version" content="1.9"><a href=/d/7>WHEEL</a>`, "/d/7"},
		"json in a label":  {`text/html; name="not.json"`, `<a href=/d/7>WHEEL</a>`, "/d/7"},
		"unlabelled HTML":  {"application/octet-stream", `<a href=/d/7>WHEEL</a>`, "/d/7"},
		"JSON":             {jsonType, `{"meta": {"api-version": "1.1"}, "files": [{"filename": "other.whl", "url": "6"}, {"filename": "WHEEL", "url": "7?x", "yanked": "why"}]}`, pagePath + "7?x"},
		"JSON in capitals": {"Application/JSON; charset=utf-8", `{"files": [{"filename": "WHEEL", "url": "/d/7"}]}`, "/d/7"},
		"unlabelled JSON":  {"text/plain", "\ufeff\n" + `{"files": [{"url": "/d/WHEEL"}]}`, "/d/WHEEL"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newIndex(t)
			page, want := strings.ReplaceAll(c.page, "WHEEL", wheelName), strings.ReplaceAll(c.want, "WHEEL", wheelName)
			f.script(pagePath, whole(gzipped([]byte(page)), "Content-Type", c.contentType, "Content-Encoding", "gzip"))
			request, _ := http.NewRequest(http.MethodGet, want, nil)
			f.script(request.URL.Path, func(w http.ResponseWriter, r *http.Request) {
				if r.RequestURI != want {
					t.Errorf("asked for %s, want %s", r.RequestURI, want)
				}
				file(f.wheels[wheelName])(w, r)
			})
			f.mustInstall(t, Options{})
		})
	}
}

func TestAPageThatCannotBeUsedIsExplained(t *testing.T) {
	for _, c := range []struct{ contentType, page, says string }{
		{htmlType, `<a href=/files/WHEEL.asc>WHEEL.asc</a>`, "does not list it"},
		{jsonType, `{"files": [{"filename": "WHEEL"}]}`, "does not list it"},
		{htmlType, `<meta name="pypi:repository-version" content="2.0"><a href=/files/WHEEL>WHEEL</a>`, `version "2.0"`},
		{jsonType, `{"meta": {"api-version": "2.0"}, "files": [{"url": "/files/WHEEL"}]}`, `version "2.0"`},
		{jsonType, `<html>`, "cannot read the package index"},
	} {
		f := newIndex(t)
		f.script(pagePath, reply(http.StatusOK, strings.ReplaceAll(c.page, "WHEEL", wheelName), "Content-Type", c.contentType))
		f.mustFail(t, c.says)
	}
}
