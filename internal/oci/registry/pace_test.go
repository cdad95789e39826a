package registry_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/shturval-updater/shturval-updater/internal/oci/registry"
)

// oneAtATime answers 429 to a request that overlaps another. It is free again before its answer leaves.
func oneAtATime() fault {
	var busy atomic.Bool
	return func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if busy.Swap(true) {
			answer(429, "")(w, r, next)
		} else {
			rewrite(func(*httptest.ResponseRecorder) { busy.Store(false) })(w, r, next)
		}
	}
}

func TestARegistryThatTakesOneRequestAtATime(t *testing.T) {
	t.Parallel()
	for _, concurrency := range []int{1, 32} {
		f := newFront(t)
		f.play(oneAtATime())
		c := f.client(registry.Options{Concurrency: concurrency}, registry.LongRetry)
		var group errgroup.Group
		for size := range 6 {
			blob := newBlob(size + 1)
			group.Go(func() error { return c.PushBlob(t.Context(), "app", blob.Descriptor, blob.Content) })
		}
		ok(t, group.Wait())
		if concurrency == 1 {
			f.causes.want(t, "", 0)
		}
	}
}

func TestA429PausesOtherRequests(t *testing.T) {
	t.Parallel()
	f := newFront(t)
	f.play(on(http.MethodGet, answer(429, "", "Retry-After", "120"), 1))
	first, cancel := context.WithCancel(t.Context())
	c := f.client(registry.Options{OnRetry: func(error, time.Duration) { cancel() }}, registry.LongRetry)
	_, err := c.Tags(first, "app")
	wantError(t, err, context.Canceled, "")
	second, stop := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer stop()
	_, err = c.Tags(second, "other")
	wantError(t, err, context.DeadlineExceeded, "")
	f.requests.want(t, "", 1)
}

func TestALongRetryClientOutlastsARestart(t *testing.T) {
	t.Parallel()
	f := newFront(t)
	blob, failures := f.seed(10), 0
	c := f.client(registry.Options{Location: f.storage.Host, PlainHTTP: true, OnRetry: func(error, time.Duration) {
		if failures++; failures == 4 {
			ok(t, f.storage.Restart())
		}
	}}, registry.LongRetry)
	wantBlob(t, c, blob, 0)
	f.storage.Stop()
	wantBlob(t, c, blob, 0)
}
