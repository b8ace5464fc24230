package install

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/glmx/glmx/internal/plugin"
)

const (
	wheelName  = "my_plugin-1.0-py3-none-any.whl"
	secondName = "Extra.Libs-2.0-py3-none-any.whl"
)

// A fakeIndex is a package index that needs a password, with an empty cache to install into.
type fakeIndex struct {
	*httptest.Server
	release plugin.Release
	wheels  map[string][]byte

	mutex    sync.Mutex
	scripts  map[string][]http.HandlerFunc
	requests map[string][]http.Header
	waits    []time.Duration
}

func newIndex(t *testing.T, names ...string) *fakeIndex {
	t.Helper()
	f := &fakeIndex{
		release: plugin.Release{Folder: "test-1.0", Library: "lib/" + wheelName},
		wheels:  map[string][]byte{}, scripts: map[string][]http.HandlerFunc{}, requests: map[string][]http.Header{},
	}
	for _, name := range append([]string{wheelName}, names...) {
		var wheel bytes.Buffer
		archive := zip.NewWriter(&wheel)
		member, _ := archive.Create("lib/" + name)
		_, _ = member.Write([]byte("the plugin"))
		noise := make([]byte, 10_000)
		_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
		member, _ = archive.Create("noise")
		_, _ = member.Write(noise)
		_ = archive.Close()
		sum := sha256.Sum256(wheel.Bytes())
		f.wheels[name] = wheel.Bytes()
		f.release.Wheels = append(f.release.Wheels, plugin.Wheel{File: name, Size: int64(wheel.Len()), SHA256: hex.EncodeToString(sum[:])})
	}
	f.Server = httptest.NewUnstartedServer(f)
	f.Config.SetKeepAlivesEnabled(false) // On a reused connection, Go's transport has retries of its own.
	f.Start()
	t.Cleanup(f.Close)
	t.Setenv("PIP_INDEX_URL", withLogin(f.URL, "user:secret")+"/simple")
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	t.Setenv("HOME", t.TempDir())
	after = func(wait time.Duration) <-chan time.Time {
		f.mutex.Lock()
		defer f.mutex.Unlock()
		f.waits = append(f.waits, wait)
		return time.After(0)
	}
	t.Cleanup(func() { after = time.After })
	return f
}

const (
	pagePath  = "/simple/my-plugin/"
	wheelPath = "/files/" + wheelName
)

func withLogin(address, login string) string {
	return strings.Replace(address, "//", "//"+login+"@", 1)
}

// script has the handlers answer the next requests for a path, one each.
func (f *fakeIndex) script(path string, handlers ...http.HandlerFunc) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.scripts[path] = handlers
}

func (f *fakeIndex) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	handler := http.HandlerFunc(f.serveUsually)
	f.mutex.Lock()
	f.requests[r.URL.Path] = append(f.requests[r.URL.Path], r.Header)
	if script := f.scripts[r.URL.Path]; len(script) > 0 {
		handler, f.scripts[r.URL.Path] = script[0], script[1:]
	}
	f.mutex.Unlock()
	if user, password, _ := r.BasicAuth(); user != "user" || password != "secret" {
		handler = status(http.StatusUnauthorized)
	}
	handler(w, r)
}

func (f *fakeIndex) serveUsually(w http.ResponseWriter, r *http.Request) {
	listed := map[string]string{pagePath: wheelName, "/simple/extra-libs/": secondName}
	if name, ok := listed[r.URL.Path]; ok {
		fmt.Fprintf(w, `<a href="../../files/%s#sha256=0">%[1]s</a>`, name)
	} else if path.Dir(r.URL.Path) == "/files" {
		file(f.wheels[path.Base(r.URL.Path)])(w, r)
	} else {
		http.NotFound(w, r)
	}
}

// sent returns a header of each request for a path.
func (f *fakeIndex) sent(path, header string) (values []string) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	for _, request := range f.requests[path] {
		values = append(values, request.Get(header))
	}
	return values
}

func (f *fakeIndex) count(path string) int { return len(f.sent(path, "")) }

func (f *fakeIndex) cache() (paths []string) {
	dir, _ := f.release.Dir()
	paths, _ = filepath.Glob(filepath.Join(filepath.Dir(dir), "*"))
	return paths
}

func (f *fakeIndex) mustInstall(t *testing.T, options Options) {
	t.Helper()
	if err := Run(t.Context(), f.release, options); err != nil {
		t.Fatal(err)
	}
	f.mustHoldOnlyThePlugin(t)
}

func (f *fakeIndex) mustHoldOnlyThePlugin(t *testing.T) {
	t.Helper()
	dir, _ := f.release.Dir()
	library, _ := os.ReadFile(filepath.Join(dir, f.release.Library))
	if string(library) != "the plugin" || !Intact(f.release) || !slices.Equal(f.cache(), []string{dir}) {
		t.Errorf("the plugin is %q, and the cache holds %q", library, f.cache())
	}
}

func (f *fakeIndex) mustFail(t *testing.T, says string) {
	t.Helper()
	var said string
	err := Run(t.Context(), f.release, Options{Retrying: func(cause error, _ time.Duration) { said += cause.Error() }})
	if err == nil || !strings.Contains(err.Error(), says) || strings.Contains(said+err.Error(), "secret") || Intact(f.release) {
		t.Errorf("error %v after %q; want %q, and no password", err, said, says)
	}
}

func times(n int, handler http.HandlerFunc) []http.HandlerFunc {
	return slices.Repeat([]http.HandlerFunc{handler}, n)
}

// reply takes the headers as names and values in turn.
func reply(code int, body string, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for pair := range slices.Chunk(headers, 2) {
			w.Header().Set(pair[0], pair[1])
		}
		w.WriteHeader(code)
		fmt.Fprint(w, body)
	}
}

func status(code int, headers ...string) http.HandlerFunc { return reply(code, "", headers...) }

func redirect(to string) http.HandlerFunc { return status(http.StatusFound, "Location", to) }

// file honours Range.
func file(content []byte) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(content))
	}
}

// whole ignores Range.
func whole(content []byte, headers ...string) http.HandlerFunc {
	return reply(http.StatusOK, string(content), append(headers, "Content-Length", strconv.Itoa(len(content)))...)
}

// cut drops the connection after so many bytes of a handler's body.
func cut(bytes int, handler http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		recorded := httptest.NewRecorder()
		handler(recorded, r)
		for name, values := range recorded.Header() {
			w.Header()[name] = values
		}
		w.WriteHeader(recorded.Code)
		_, _ = w.Write(recorded.Body.Next(bytes))
		w.(http.Flusher).Flush()
		hangUp(w, r)
	}
}

func hangUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }
