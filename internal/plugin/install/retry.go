package install

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"
)

const (
	mostTries   = 5 // In a row, without headway.
	firstWait   = time.Second
	longestWait = 2 * time.Minute
)

// A transientError is a failure that another try may not meet.
type transientError struct {
	error
	wait    time.Duration // The least that the server asks for.
	headway bool          // The try got well beyond all earlier ones.
}

func (e *transientError) Unwrap() error { return e.error }

// retry calls try until it succeeds or fails for good, and doubles the wait between calls.
func (o Options) retry(ctx context.Context, try func() error) error {
	for failures := 1; ; failures++ {
		err := try()
		transient, ok := errors.AsType[*transientError](err)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case !ok:
			return err
		case transient.wait > longestWait:
			return fmt.Errorf("asked to come back in %s: %w", transient.wait, err)
		case transient.headway:
			failures = 1
		case failures == mostTries:
			return fmt.Errorf("gave up after %d tries: %w", mostTries, err)
		}
		wait := max(transient.wait, firstWait<<(failures-1))
		if o.Retrying != nil {
			o.Retrying(err, wait)
		}
		select {
		case <-after(wait):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// after is a variable so that tests need not wait.
var after = time.After

// retryAfter reads a Retry-After header, which gives seconds or a date. Without one it is zero.
func retryAfter(header http.Header) time.Duration {
	text := header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(text, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		return time.Duration(seconds) * time.Second
	}
	then, err := http.ParseTime(text)
	if err != nil {
		return 0
	}
	now, err := http.ParseTime(header.Get("Date")) // The server's clock may differ from ours.
	if err != nil {
		now = time.Now()
	}
	return then.Sub(now).Round(time.Second)
}
