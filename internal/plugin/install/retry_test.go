package install

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"testing"
	"time"
)

func seconds(counts ...time.Duration) (waits []time.Duration) {
	for _, count := range counts {
		waits = append(waits, count*time.Second)
	}
	return waits
}

func TestTransientFailuresAreRetried(t *testing.T) {
	for name, c := range map[string]struct {
		failures []http.HandlerFunc
		waits    []time.Duration
	}{
		"statuses":     {[]http.HandlerFunc{status(503), status(500), status(429), status(408)}, seconds(1, 2, 4, 8)},
		"no answer":    {times(2, hangUp), seconds(1, 2)},
		"no body":      {times(1, cut(0, whole([]byte("body")))), seconds(1)},
		"seconds":      {times(1, status(429, "Retry-After", "30")), seconds(30)},
		"a date":       {times(1, status(503, "Date", "Sat, 01 Jan 2000 00:00:00 GMT", "Retry-After", "Sat, 01 Jan 2000 00:01:10 GMT")), seconds(70)},
		"a past date":  {times(1, status(503, "Retry-After", "Sat, 01 Jan 2000 00:00:00 GMT")), seconds(1)},
		"a wrong wait": {times(1, status(503, "Retry-After", "soon")), seconds(1)},
	} {
		for _, path := range []string{pagePath, wheelPath} {
			f := newIndex(t)
			f.script(path, c.failures...)
			if f.mustInstall(t, Options{}); !slices.Equal(f.waits, c.waits) {
				t.Errorf("%s at %s: waited %v, want %v", name, path, f.waits, c.waits)
			}
		}
	}
}

func TestASilentServerIsAskedAgain(t *testing.T) {
	defer func(usual time.Duration) { patience = usual }(patience)
	patience = 200 * time.Millisecond
	f := newIndex(t)
	silence := func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }
	f.script(pagePath, silence)
	f.script(wheelPath, func(w http.ResponseWriter, r *http.Request) {
		_, _ = w.Write(f.wheels[wheelName][:5000])
		w.(http.Flusher).Flush()
		silence(w, r)
	})
	f.mustInstall(t, Options{})
}

func TestTriesAreBounded(t *testing.T) {
	wheel := newIndex(t).wheels[wheelName]
	for _, c := range []struct {
		handler  http.HandlerFunc
		says     string
		requests int
	}{
		{status(503), "gave up after 5 tries", 5},
		{cut(5000, whole(wheel)), "gave up after 5 tries", 5},
		{cut(1, file(wheel)), "stopped after 5 of", 5},
		{status(429, "Retry-After", "3600"), "come back in 1h", 1},
		{status(429, "Retry-After", "99999999999999999999"), "come back in", 1},
	} {
		f := newIndex(t)
		f.script(wheelPath, times(100, c.handler)...)
		if f.mustFail(t, c.says); f.count(wheelPath) != c.requests {
			t.Errorf("%s: %d requests, want %d", c.says, f.count(wheelPath), c.requests)
		}
	}
}

func TestCancellingEndsAWait(t *testing.T) {
	f := newIndex(t)
	f.script(wheelPath, status(503))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	after = func(time.Duration) <-chan time.Time {
		cancel()
		return nil // A wait without end.
	}
	if err := Run(ctx, f.release, Options{}); !errors.Is(err, context.Canceled) || f.cache() != nil {
		t.Errorf("error %v, and the cache holds %q", err, f.cache())
	}
}
