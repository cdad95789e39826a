package registry

import (
	"context"
	"errors"
	"math/rand/v2"
	"net/http"
	"strconv"
	"time"

	"github.com/shturval-updater/shturval-updater/internal/base/parallel"
)

const (
	firstPause    = 100 * time.Millisecond
	longestPause  = 10 * time.Second
	quickAttempts = 3

	// The longest Retry-After that is honoured.
	longRetryAfter  = 2 * time.Minute
	quickRetryAfter = 3 * time.Second
)

// streak is the failures of one operation since it last got anywhere.
type streak struct {
	failures int
	began    time.Time
	// moved means that bytes came before it, so even a client in a hurry tries again after a stall.
	moved bool
}

// retry runs a whole operation again while the registry is unreachable. Retrying in the transport
// would not do: it can neither rewind a file nor see a response that breaks off.
func (c *Client) retry(ctx context.Context, operation func() error) error {
	var s streak
	for {
		err := operation()
		if err == nil {
			return nil
		}
		if err := c.backOff(ctx, &s, err); err != nil {
			return err
		}
	}
}

// backOff waits and returns nil if the operation is worth another attempt, and else explains why it failed.
func (c *Client) backOff(ctx context.Context, s *streak, failure error) error {
	cause := c.explain(failure)
	if s.failures++; s.failures == 1 {
		s.began = time.Now()
	}
	if ctx.Err() == nil && errors.Is(cause, ErrUnreachable) && c.allowsAnother(s, cause) {
		pause := min(firstPause<<min(s.failures-1, 10), longestPause)
		pause = max(pause+rand.N(pause), c.gate.pauseLeft())
		c.report(cause, pause)
		if parallel.Sleep(ctx, pause) == nil {
			return nil
		}
	}
	if errors.Is(ctx.Err(), context.Canceled) {
		return ctx.Err()
	}
	return cause
}

func (c *Client) allowsAnother(s *streak, cause error) bool {
	if c.longRetry && c.answered.Load() {
		return s.failures < quickAttempts || time.Since(s.began) < maxOutage
	}
	return s.failures < quickAttempts && (!timedOut(cause) || s.moved && s.failures == 1)
}

func (c *Client) report(cause error, wait time.Duration) {
	if c.onRetry != nil {
		c.onRetry(cause, wait)
	}
}

// pauseAsked returns how long an answer wants every request to wait.
func (c *Client) pauseAsked(resp *http.Response) time.Duration {
	longest := quickRetryAfter
	if c.longRetry {
		longest = longRetryAfter
	}
	text := resp.Header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(text, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		return min(time.Duration(seconds)*time.Second, longest)
	}
	if until, err := http.ParseTime(text); err == nil {
		// Clocks in air-gapped networks drift, so the date is read against the server's own.
		now, err := http.ParseTime(resp.Header.Get("Date"))
		if err != nil {
			now = time.Now()
		}
		return min(until.Sub(now), longest)
	}
	if resp.StatusCode == http.StatusTooManyRequests {
		return firstPause
	}
	return 0
}
