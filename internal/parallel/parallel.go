// Package parallel spreads loops over goroutines, and turns their panics into errors.
package parallel

import (
	"context"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
)

// Cores is the number of goroutines that can compute at once.
func Cores() int { return runtime.GOMAXPROCS(0) }

// Guard calls f and returns its panic, if any, as an error. GoMLX reports faults by panicking.
func Guard(f func() error) (err error) {
	defer func() {
		switch r := recover().(type) {
		case nil:
		case error:
			err = r
		default:
			err = fmt.Errorf("%v", r)
		}
	}()
	return f()
}

// Each calls f for every i below n. Worker w takes i = w, w+workers, … in that order, so sums
// kept by worker have the same bits on every run. The error is that of the lowest failing i.
func Each(ctx context.Context, workers, n int, f func(worker, i int) error) error {
	workers = max(1, min(workers, n))
	var (
		mu       sync.Mutex
		failure  error
		failedAt atomic.Int64
	)
	failedAt.Store(int64(n))
	work := func(w int) {
		for i := w; int64(i) < failedAt.Load(); i += workers {
			err := ctx.Err()
			if err == nil {
				err = Guard(func() error { return f(w, i) })
			}
			if err != nil {
				mu.Lock()
				if int64(i) < failedAt.Load() {
					failedAt.Store(int64(i))
					failure = err
				}
				mu.Unlock()
			}
		}
	}
	var wg sync.WaitGroup
	for w := 1; w < workers; w++ {
		wg.Go(func() { work(w) })
	}
	work(0)
	wg.Wait()
	return failure
}

// For is Each on all cores, for work that cannot fail.
func For(ctx context.Context, n int, f func(worker, i int)) error {
	return Each(ctx, Cores(), n, func(w, i int) error {
		f(w, i)
		return nil
	})
}

// Start runs f in the background, and returns a function that waits for its result.
func Start[T any](f func() (T, error)) func() (T, error) {
	wait := sync.OnceValues(func() (value T, err error) {
		err = Guard(func() (err error) {
			value, err = f()
			return err
		})
		return value, err
	})
	go wait() //nolint:errcheck // The result goes to whoever waits.
	return wait
}
