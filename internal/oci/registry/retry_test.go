package registry

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// These tests run on synctest's clock, where minutes take no time.

func newClient(t *testing.T, longRetry bool) *Client {
	c, err := New(Options{Location: "127.0.0.1:1"})
	if err != nil {
		t.Fatal(err)
	}
	c.longRetry = longRetry
	return c
}

func TestHowLongAClientTries(t *testing.T) {
	for _, tt := range []struct {
		longRetry, answered bool
		least, most         time.Duration
	}{
		{true, true, 5 * time.Minute, 6 * time.Minute},
		{true, false, 0, time.Second},
		{false, true, 0, time.Second},
	} {
		synctest.Test(t, func(t *testing.T) {
			c, start := newClient(t, tt.longRetry), time.Now()
			c.answered.Store(tt.answered)
			err := c.retry(t.Context(), func() error { return Errorf(ErrUnreachable, "away") })
			if took := time.Since(start); !errors.Is(err, ErrUnreachable) || took < tt.least || took > tt.most {
				t.Errorf("%+v: %v after %s", tt, err, took)
			}
		})
	}
}

func TestRetryAfterHoldsBackEveryLane(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"7":                             7 * time.Second,
		"Sun, 01 Mar 2026 00:00:30 GMT": 30 * time.Second,
		"99999999999999999999":          longRetryAfter,
		"soon":                          firstPause,
	} {
		for _, l := range []lane{brief, downloads, uploads} {
			synctest.Test(t, func(t *testing.T) {
				c, start := newClient(t, true), time.Now()
				header := http.Header{"Retry-After": {text}, "Date": {"Sun, 01 Mar 2026 00:00:00 GMT"}}
				c.gate.pause(c.pauseAsked(&http.Response{StatusCode: http.StatusTooManyRequests, Header: header}))
				if _, err := c.gate.enter(t.Context(), l); err != nil || time.Since(start) != want {
					t.Errorf("Retry-After %s: waited %s (%v), want %s", text, time.Since(start), err, want)
				}
			})
		}
	}
}

func TestARegistryHasLongerToStoreALargeBlob(t *testing.T) {
	const size = 1 << 30
	for left, want := range map[int64]time.Duration{2: time.Minute, 1: 6 * time.Minute} {
		synctest.Test(t, func(t *testing.T) {
			start, fired := time.Now(), make(chan struct{})
			f := &flight{stall: time.Minute, watchdog: time.AfterFunc(time.Hour, func() { close(fired) })}
			p := &part{source: &source{reader: strings.NewReader("ab"), size: size}, left: left, flight: f}
			_, err := p.Read(make([]byte, 1))
			if <-fired; err != nil || time.Since(start) != want {
				t.Errorf("with %d bytes left: stalled after %s (%v), want %s", left-1, time.Since(start), err, want)
			}
		})
	}
}

func TestTheGateNarrowsOnceAndWidensSlowly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newClient(t, true)
		round := func(status, want int) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			var places []place
			for p, err := c.gate.enter(ctx, brief); err == nil; p, err = c.gate.enter(ctx, brief) {
				places = append(places, p)
			}
			if len(places) != want {
				t.Fatalf("%d requests in flight, want %d", len(places), want)
			}
			for _, p := range places {
				c.pace(p, status)
				p.leave()
			}
		}
		round(429, 32)
		round(502, 16)
		for want := 8; want < 35; want++ {
			round(200, min(want, 32))
		}
	})
}
