package install

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// patience is how long a server may send nothing. A mirror may fetch a whole wheel before it answers.
var patience = 3 * time.Minute

// get makes one request, follows its redirects, and has use read the response. A failure that may
// pass is a [*transientError].
func (x index) get(ctx context.Context, address *url.URL, header http.Header, use func(*http.Response) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stall := time.AfterFunc(patience, func() { cancel(errors.New("the server stopped sending")) })
	defer stall.Stop()
	request := (&http.Request{Method: http.MethodGet, URL: address, Header: header}).WithContext(ctx)
	response, err := (&http.Client{Transport: logins{address, x.address}}).Do(request)
	if err != nil {
		// The outer error quotes the address, which can hold a token.
		return fmt.Errorf("cannot reach %s (%w)", address.Host, errors.Unwrap(err))
	}
	defer response.Body.Close()
	response.Body = watchedBody{response.Body, stall}
	return use(response)
}

// A watchedBody puts off its request's end for as long as bytes arrive.
type watchedBody struct {
	io.ReadCloser
	stall *time.Timer
}

func (w watchedBody) Read(p []byte) (int, error) {
	w.stall.Reset(patience)
	return w.ReadCloser.Read(p)
}

// refusal describes a response that is not the one asked for.
func refusal(response *http.Response) error {
	code := response.StatusCode
	err := fmt.Errorf("%s answers %d %s", response.Request.URL.Host, code, http.StatusText(code))
	switch {
	case code == http.StatusUnauthorized && response.Request.Header.Get("Authorization") != "":
		return fmt.Errorf("%w (it rejects the user or the password)", err)
	case code == http.StatusUnauthorized || code == http.StatusForbidden:
		return fmt.Errorf("%w (a user and password in PIP_INDEX_URL go only to its own scheme, host and port)", err)
	case code == http.StatusRequestTimeout || code == http.StatusTooManyRequests || code >= 500 && code != http.StatusNotImplemented:
		return &transientError{error: err, wait: retryAfter(response.Header)}
	}
	return err
}

// logins is a transport that gives each request, redirected or not, the user and password of the
// first of its addresses that has the same origin.
type logins []*url.URL

func (l logins) RoundTrip(request *http.Request) (*http.Response, error) {
	if !isWeb(request.URL) {
		return nil, errors.New("it points to something that is not an http or https address")
	}
	request = request.Clone(request.Context())
	request.Header.Del("Referer") // The path or query of the last address can hold a token.
	for _, known := range l {
		if known.User != nil && request.URL.User == nil && origin(known) == origin(request.URL) {
			password, _ := known.User.Password()
			request.SetBasicAuth(known.User.Username(), password)
			break
		}
	}
	response, err := http.DefaultTransport.RoundTrip(request) // It honours HTTPS_PROXY, HTTP_PROXY and NO_PROXY.
	if err != nil {
		if isLasting(err) {
			return nil, err
		}
		return nil, &transientError{error: err}
	}
	if _, err := url.Parse(response.Header.Get("Location")); err != nil && response.StatusCode/100 == 3 {
		_ = response.Body.Close()
		return nil, errors.New("it redirects to a malformed address") // The client's own error would quote it.
	}
	return response, nil
}

// isLasting reports whether a failure to connect is one of configuration, which another try cannot mend.
func isLasting(err error) bool {
	lookup, ok := errors.AsType[*net.DNSError](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	return ok && lookup.IsNotFound || untrusted || notTLS
}

var defaultPorts = map[string]string{"http": "80", "https": "443"}

func isWeb(address *url.URL) bool { return defaultPorts[address.Scheme] != "" && address.Host != "" }

// origin is the scheme, host and port, in one spelling.
func origin(address *url.URL) string {
	return address.Scheme + "://" + net.JoinHostPort(strings.ToLower(address.Hostname()), cmp.Or(address.Port(), defaultPorts[address.Scheme]))
}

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
