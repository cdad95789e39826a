package registry

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"
)

const (
	// smallBody is as much as is read of an answer only to keep its connection.
	smallBody    = 32 << 10
	drainTimeout = 250 * time.Millisecond
	// unreadTimeout is how long a download that nobody reads keeps its place. Its reader may
	// be waiting for a request that needs the place.
	unreadTimeout = time.Second
)

// stallError is a net.Error.
type stallError struct{}

func (stallError) Error() string   { return "no data moved for too long" }
func (stallError) Timeout() bool   { return true }
func (stallError) Temporary() bool { return true }

// flight is one request, from its admission until its answer is closed. Its watchdog runs only
// while the registry is the one to act. A deadline for the whole would cut off large blobs on slow links.
type flight struct {
	place    place
	stall    time.Duration
	watchdog *time.Timer
	cancel   context.CancelCauseFunc
}

// exchange sends a request when the gate allows. Token requests and redirects go on in its place.
func (c *Client) exchange(req *http.Request, l lane, body *part) (*http.Response, error) {
	place, err := c.gate.enter(req.Context(), l)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancelCause(req.Context())
	f := &flight{place: place, stall: c.stall, cancel: cancel}
	f.watchdog = time.AfterFunc(c.stall, func() {
		c.gate.narrow(place) // Too many transfers can starve each other on a thin link.
		cancel(stallError{})
	})
	req = req.Clone(ctx)
	if body != nil {
		body.attach(req, f)
	}
	resp, err := c.authorized(req)
	if err != nil {
		c.pace(place, statusOf(err))
		f.end()
		return nil, stalledOr(ctx, err)
	}
	c.pace(place, resp.StatusCode)
	a := &answerBody{flight: f, ctx: ctx, body: resp.Body, left: resp.ContentLength}
	if l == downloads {
		f.watchdog.Stop()
		a.unread = time.AfterFunc(unreadTimeout, place.leave)
	}
	resp.Body = a
	return resp, nil
}

func (c *Client) pace(p place, status int) {
	if Transient(status) {
		c.gate.narrow(p)
	} else if status != 0 {
		c.gate.widen()
	}
}

func (f *flight) end() {
	f.watchdog.Stop()
	f.cancel(nil)
	f.place.leave()
}

func stalledOr(ctx context.Context, err error) error {
	if cause := context.Cause(ctx); errors.Is(cause, stallError{}) {
		return cause
	}
	return err
}

// answerBody ends its flight when it is closed. A download has the stall timeout for each read,
// and any other answer has it once, as it has no reason to take long.
type answerBody struct {
	*flight
	ctx  context.Context
	body io.ReadCloser
	// left is negative if the length is not known.
	left int64
	// unread is set for a download.
	unread *time.Timer
}

func (a *answerBody) Read(p []byte) (int, error) {
	if a.unread != nil {
		a.unread.Stop()
		a.watchdog.Reset(a.stall)
		defer a.unread.Reset(unreadTimeout)
		defer a.watchdog.Stop()
	}
	n, err := a.body.Read(p)
	a.left -= int64(n)
	if err == nil || errors.Is(err, io.EOF) {
		return n, err
	}
	if err = stalledOr(a.ctx, err); !brokeOff(err) && !timedOut(err) && a.ctx.Err() == nil {
		err = fmt.Errorf("%w: %w", io.ErrUnexpectedEOF, err) // Broken framing, which a repeat fixes as well.
	}
	return n, err
}

func (a *answerBody) Close() error {
	defer a.end()
	if a.unread != nil {
		a.unread.Stop()
	}
	if a.left != 0 && a.left <= smallBody {
		defer time.AfterFunc(drainTimeout, func() { a.cancel(nil) }).Stop()
		_, _ = io.CopyN(io.Discard, a.body, smallBody)
	}
	return a.body.Close()
}
