package registry

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"
)

// source is one pass over an upload's content. It remembers its own failure, as the HTTP client
// reports a bad disk and a bad network alike.
type source struct {
	reader         io.Reader
	position, size int64
	failure        error
}

func (s *source) Read(p []byte) (int, error) {
	n, err := s.reader.Read(p)
	s.position += int64(n)
	switch ended := errors.Is(err, io.EOF); {
	case ended && s.position < s.size:
		s.failure = fmt.Errorf("the content ends after %d of %d bytes", s.position, s.size)
	case err != nil && !ended:
		s.failure = err
	default:
		return n, err
	}
	return n, s.failure
}

// skipTo reads what it passes over, so that a verifying reader still sees every byte.
func (s *source) skipTo(offset int64) error {
	_, err := io.CopyN(io.Discard, s, offset-s.position)
	return err
}

// errResend means that oras got a new token, or net/http a new address or connection, for a body that is spent.
var errResend = errors.New("the body must be sent again")

// commitStep is how much of a blob a registry is expected to store within one stall timeout.
const commitStep = 256 << 20

// part is the body of one request: the next bytes of a source. The HTTP client reads it on a
// goroutine of its own, which can outlive the request.
type part struct {
	mu       sync.Mutex
	source   *source
	left     int64
	flight   *flight
	detached bool
}

func (p *part) attach(req *http.Request, f *flight) {
	p.flight = f
	if p.left == 0 {
		p.watch()
		return
	}
	req.Body, req.ContentLength = io.NopCloser(p), p.left
	req.GetBody = func() (io.ReadCloser, error) { return nil, errResend }
}

func (p *part) Read(b []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.left == 0:
		return 0, io.EOF
	case p.detached:
		return 0, http.ErrBodyReadAfterClose
	}
	p.flight.watchdog.Stop() // A slow source is no stall of the registry.
	defer p.watch()
	n, err := p.source.Read(b[:min(int64(len(b)), p.left)])
	p.left -= int64(n)
	return n, err
}

// watch allows for the silence of a registry that has all the bytes and is storing them.
func (p *part) watch() {
	timeout := p.flight.stall
	if p.left == 0 {
		timeout *= time.Duration(2 + p.source.size/commitStep)
	}
	p.flight.watchdog.Reset(timeout)
}

// detach takes the source back from the HTTP client.
func (p *part) detach() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.detached = true
	if p.flight != nil {
		p.flight.watchdog.Stop()
	}
}
