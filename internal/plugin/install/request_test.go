package install

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
)

func anchor(href string) http.HandlerFunc {
	return reply(http.StatusOK, fmt.Sprintf(`<a href="%s">%s</a>`, href, wheelName))
}

func TestThePasswordFollowsRedirectsOnItsOrigin(t *testing.T) {
	f := newIndex(t)
	f.script(pagePath, redirect(f.URL+"/moved/page/"))
	f.script("/moved/page/", anchor("../"+wheelName))
	f.script("/moved/"+wheelName, redirect(f.URL+wheelPath))
	f.mustInstall(t, Options{})
}

func TestThePasswordOfALinkFollowsItsRedirects(t *testing.T) {
	f := newIndex(t)
	open := httptest.NewServer(anchor(withLogin(f.URL, "user:secret") + "/old/" + wheelName))
	defer open.Close()
	t.Setenv("PIP_INDEX_URL", withLogin(open.URL, "other:login"))
	f.script("/old/"+wheelName, redirect(f.URL+wheelPath))
	f.mustInstall(t, Options{})
}

func TestAnotherOriginLearnsNoSecret(t *testing.T) {
	f, visits := newIndex(t), make(chan http.Header, 10)
	// The same host, on another port.
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if visits <- r.Header; r.URL.Path == pagePath {
			anchor(wheelPath)(w, r)
		} else {
			redirect(f.URL+wheelPath)(w, r)
		}
	}))
	defer other.Close()
	f.script(pagePath, redirect(other.URL+pagePath))
	f.script(wheelPath, redirect(other.URL+"/again"))
	if f.mustInstall(t, Options{}); len(visits) != 3 {
		t.Errorf("%d visits; want the page, its link and a redirect", len(visits))
	}
	for range len(visits) {
		if header := <-visits; header.Get("Authorization")+header.Get("Referer") != "" {
			t.Errorf("the other origin got %v", header)
		}
	}
}

func TestAnOriginIsTheSchemeHostAndPort(t *testing.T) {
	for text, want := range map[string]string{
		"HTTPS://u:p@Index.Example/a": "https://index.example:443",
		"https://index.example:443":   "https://index.example:443",
		"http://index.example:443":    "http://index.example:443",
		"http://[::1]/":               "http://[::1]:80",
	} {
		if address, _ := url.Parse(text); origin(address) != want {
			t.Errorf("the origin of %s is %s, want %s", text, origin(address), want)
		}
	}
}

func TestLastingFailuresAreNotRetriedAndShowNoPassword(t *testing.T) {
	for says, handler := range map[string]http.HandlerFunc{
		"404 Not Found":        status(http.StatusNotFound),
		"user and password":    status(http.StatusForbidden),
		"malformed address":    redirect("http://user:secret@[/"),
		"not an http or https": redirect("secret:x"),
		"10 redirects":         redirect(pagePath + "?token=secret"),
		"lists it, but":        anchor("file:///secret/" + wheelName),
	} {
		f := newIndex(t)
		f.script(pagePath, times(100, handler)...)
		if f.mustFail(t, says); f.waits != nil {
			t.Errorf("%s: waited %v", says, f.waits)
		}
	}
}

func TestAWrongIndexAddressIsNotRetriedOrQuoted(t *testing.T) {
	f := newIndex(t)
	untrusted := httptest.NewUnstartedServer(f)
	untrusted.Config.ErrorLog = log.New(io.Discard, "", 0)
	untrusted.StartTLS()
	defer untrusted.Close()
	host := strings.TrimPrefix(f.URL, "http://")
	for address, says := range map[string]string{
		"secret:x@" + host:                      "PIP_INDEX_URL is not",
		"http://user:secret%@" + host:           "PIP_INDEX_URL is not",
		f.URL + "#secret@" + host:               "PIP_INDEX_URL is not",
		withLogin(untrusted.URL, "user:secret"): "certificate",
		"https://user:secret@" + host:           "cannot reach",
		"http://secret@" + host:                 "401",
	} {
		t.Setenv("PIP_INDEX_URL", address)
		if f.mustFail(t, says); f.waits != nil {
			t.Fatalf("%s: waited %v", address, f.waits)
		}
	}
}
