package install

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/glmx/glmx/internal/plugin"
)

const wheelName = "my_plugin-1.0-py3-none-any.whl"

// serve starts a package index with one wheel, which send delivers, and gives the test an empty cache.
func serve(t *testing.T, html bool, send func(w http.ResponseWriter, wheel []byte)) (plugin.Release, []byte) {
	t.Helper()
	var wheel bytes.Buffer
	archive := zip.NewWriter(&wheel)
	member, _ := archive.Create("lib/plugin.so")
	_, _ = member.Write([]byte("the plugin"))
	_ = archive.Close()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch _, password, _ := r.BasicAuth(); {
		case password != "secret":
			w.WriteHeader(http.StatusUnauthorized)
		case r.URL.Path == "/files/"+wheelName:
			send(w, wheel.Bytes())
		case r.URL.Path != "/simple/my-plugin/":
			http.NotFound(w, r)
		case html:
			fmt.Fprintf(w, `<a href="../../files/%s#sha256=0">wheel</a>`, wheelName)
		default:
			w.Header().Set("Content-Type", "application/vnd.pypi.simple.v1+json")
			fmt.Fprintf(w, `{"files": [{"url": "/files/other.whl"}, {"url": "http://%s/files/%s"}]}`, r.Host, wheelName)
		}
	}))
	t.Cleanup(server.Close)
	t.Setenv("PIP_INDEX_URL", strings.Replace(server.URL, "//", "//user:secret@", 1)+"/simple")
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	t.Setenv("HOME", t.TempDir())
	sum := sha256.Sum256(wheel.Bytes())
	pinned := plugin.Wheel{File: wheelName, Size: int64(wheel.Len()), SHA256: hex.EncodeToString(sum[:])}
	return plugin.Release{Folder: "test-1.0", Library: "lib/plugin.so", Wheels: []plugin.Wheel{pinned}}, wheel.Bytes()
}

func whole(w http.ResponseWriter, wheel []byte) { _, _ = w.Write(wheel) }

func cached(t *testing.T, release plugin.Release) (entries int, library string) {
	t.Helper()
	dir, _ := release.Dir()
	all, _ := os.ReadDir(filepath.Dir(dir))
	text, _ := os.ReadFile(filepath.Join(dir, release.Library))
	return len(all), string(text)
}

func TestSeveralInstallsAtOnceLeaveOnePlugin(t *testing.T) {
	for _, html := range []bool{false, true} {
		release, _ := serve(t, html, whole)
		var wg sync.WaitGroup
		for range 4 {
			wg.Go(func() {
				if err := Run(t.Context(), release, Options{}); err != nil {
					t.Error(err)
				}
			})
		}
		wg.Wait()
		if entries, library := cached(t, release); entries != 1 || library != "the plugin" || !Intact(release) {
			t.Errorf("the cache has %d entries, and the plugin is %q", entries, library)
		}
	}
}

func TestABadDownloadInstallsNothing(t *testing.T) {
	for want, send := range map[string]func(http.ResponseWriter, []byte){
		"stopped after": func(w http.ResponseWriter, wheel []byte) {
			w.Header().Set("Content-Length", strconv.Itoa(len(wheel)))
			whole(w, wheel[:20])
		},
		"checksum": func(w http.ResponseWriter, wheel []byte) { whole(w, bytes.ToUpper(wheel)) },
		"503":      func(w http.ResponseWriter, _ []byte) { w.WriteHeader(http.StatusServiceUnavailable) },
	} {
		release, _ := serve(t, false, send)
		err := Run(t.Context(), release, Options{})
		if entries, _ := cached(t, release); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") || entries != 0 {
			t.Errorf("error %v with %d entries in the cache; want %q and none", err, entries, want)
		}
	}
}

func TestADamagedPluginIsReplacedFromAFile(t *testing.T) {
	release, wheel := serve(t, false, whole)
	dir, _ := release.Dir()
	from := filepath.Join(t.TempDir(), "any-name.whl")
	if Run(t.Context(), release, Options{}) != nil || os.WriteFile(from, wheel, 0o600) != nil || os.Truncate(filepath.Join(dir, release.Library), 3) != nil {
		t.Fatal("the set-up failed")
	}
	if Intact(release) {
		t.Error("a cut plugin counts as intact")
	}
	t.Setenv("PIP_INDEX_URL", "://")
	if err := Run(t.Context(), release, Options{From: from}); err != nil || !Intact(release) {
		t.Errorf("not repaired: %v", err)
	}
}
