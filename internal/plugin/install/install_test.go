package install

import (
	"bytes"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
)

const secondPath = "/files/" + secondName

func TestSeveralInstallsAtOnceLeaveOnePlugin(t *testing.T) {
	f := newIndex(t, secondName)
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() {
			if err := Run(t.Context(), f.release, Options{}); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	f.mustHoldOnlyThePlugin(t)
}

func TestABadDownloadInstallsNothing(t *testing.T) {
	wheel := newIndex(t).wheels[wheelName]
	for says, handler := range map[string]http.HandlerFunc{
		"stopped after 20 of": cut(20, whole(wheel)),
		"checksum is":         whole(bytes.ToUpper(wheel)),
		"not the pinned":      whole(append(slices.Clone(wheel), 0)),
		"SHA-256":             whole([]byte("Please sign in.")),
		"503":                 status(http.StatusServiceUnavailable),
		`"br"`:                whole([]byte("unreadable"), "Content-Encoding", "br"),
	} {
		f := newIndex(t)
		f.script(wheelPath, times(100, handler)...)
		if f.mustFail(t, says); f.cache() != nil {
			t.Errorf("%s: the cache holds %q", says, f.cache())
		}
	}
}

func TestADamagedPluginIsReplacedFromAFile(t *testing.T) {
	f := newIndex(t)
	f.mustInstall(t, Options{})
	dir, _ := f.release.Dir()
	from := filepath.Join(t.TempDir(), "any-name.whl")
	if os.WriteFile(from, f.wheels[wheelName][1:], 0o600) != nil || os.Truncate(filepath.Join(dir, f.release.Library), 3) != nil {
		t.Fatal("the set-up failed")
	}
	t.Setenv("PIP_INDEX_URL", "://")
	if Run(t.Context(), f.release, Options{From: from}) == nil || Intact(f.release) {
		t.Error("a wrong wheel was taken, or a cut plugin counts as intact")
	}
	if err := os.WriteFile(from, f.wheels[wheelName], 0o600); err != nil {
		t.Fatal(err)
	}
	f.mustInstall(t, Options{From: from})
}

// failAtSecondWheel returns the path of the first, which is kept.
func failAtSecondWheel(t *testing.T) (f *fakeIndex, kept string) {
	t.Helper()
	f = newIndex(t, secondName)
	f.script(secondPath, status(http.StatusNotFound))
	if f.mustFail(t, "404"); len(f.cache()) != 1 {
		t.Fatalf("the cache holds %q; want the first wheel", f.cache())
	}
	return f, f.cache()[0]
}

func TestAFinishedWheelIsNotFetchedAgain(t *testing.T) {
	f, _ := failAtSecondWheel(t)
	var progress []int64
	f.mustInstall(t, Options{Progress: func(bytes int64) { progress = append(progress, bytes) }})
	if f.count(pagePath) != 1 || f.count(wheelPath) != 1 {
		t.Errorf("its page was fetched %d times, and the wheel %d", f.count(pagePath), f.count(wheelPath))
	}
	if progress[0] != f.release.Wheels[0].Size || !slices.IsSorted(progress) || slices.Max(progress) != f.release.Size() {
		t.Errorf("progress %v of %d", progress, f.release.Size())
	}
}

func TestAKeptWheelIsCheckedAgain(t *testing.T) {
	f, kept := failAtSecondWheel(t)
	if err := os.WriteFile(kept, f.wheels[secondName], 0o600); err != nil { // A sound archive, but not the pinned one.
		t.Fatal(err)
	}
	if f.mustInstall(t, Options{}); f.count(wheelPath) != 2 {
		t.Errorf("the wheel was fetched %d times, want 2", f.count(wheelPath))
	}
}

func TestAFolderNeedsOnlyTheWheelsThatWereNotKept(t *testing.T) {
	f, _ := failAtSecondWheel(t)
	folder := t.TempDir()
	if err := os.WriteFile(filepath.Join(folder, secondName), f.wheels[secondName], 0o600); err != nil {
		t.Fatal(err)
	}
	f.mustInstall(t, Options{From: folder})
}

func TestAnotherInstallMayRemoveAWheelThatIsInUse(t *testing.T) {
	f, _ := failAtSecondWheel(t)
	other := sync.OnceValue(func() error { return Run(t.Context(), f.release, Options{}) })
	f.mustInstall(t, Options{Progress: func(int64) { // First called between checking the kept wheel and unpacking it.
		if err := other(); err != nil {
			t.Error(err)
		}
	}})
}

func TestAFailureAfterAnotherInstallSucceededKeepsNoWheel(t *testing.T) {
	f := newIndex(t, secondName)
	f.script(wheelPath, func(w http.ResponseWriter, r *http.Request) {
		if err := Run(r.Context(), f.release, Options{}); err != nil {
			t.Error(err)
		}
		f.script(secondPath, status(http.StatusNotFound))
		f.serveUsually(w, r)
	})
	if Run(t.Context(), f.release, Options{}) == nil {
		t.Error("the install did not fail")
	}
	f.mustHoldOnlyThePlugin(t)
}
