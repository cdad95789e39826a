package registry

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/shturval-updater/shturval-updater/internal/base/parallel"
)

const cancelTimeout = 2 * time.Second

// session is an upload that the registry has opened. Its address changes with each answer.
type session struct {
	repository string
	address    *url.URL
}

func (c *Client) openSession(ctx context.Context, repository string) (*session, error) {
	answer, err := c.call(ctx, request{method: http.MethodPost, repository: repository, address: c.address(repository, "blobs/uploads/"), lane: uploads})
	if err != nil {
		return nil, err
	}
	s := &session{repository: repository}
	return s, c.follow(s, answer)
}

// follow moves a session to the address in an answer, which may be relative and holds state in its query.
func (c *Client) follow(s *session, answer reply) error {
	text := answer.header.Get("Location")
	if text == "" && s.address != nil {
		return nil
	}
	next, err := answer.from.Parse(text)
	switch {
	case text == "" || err != nil || next.Scheme != "http" && next.Scheme != "https":
		return Errorf(errMisdirected, "%s answered %d to an upload and gave no address for it; check that this is a registry", c.location.Host, answer.status)
	case next.Scheme == "http" && c.origin.Scheme == "https":
		return Errorf(errMisdirected, "registry %s wants uploads sent in plain HTTP to %s; have its proxy set X-Forwarded-Proto, or turn on its relative URLs", c.location.Host, next.Host)
	}
	s.address = next
	return nil
}

func (s *session) request(method string) request {
	return request{method: method, repository: s.repository, address: s.address, lane: uploads, header: http.Header{}}
}

// received asks how many bytes a session holds.
func (c *Client) received(ctx context.Context, s *session) (int64, error) {
	answer, err := c.call(ctx, s.request(http.MethodGet))
	if err != nil {
		return 0, err
	}
	var last int64
	if _, err := fmt.Sscanf(answer.header.Get("Range"), "0-%d", &last); err != nil {
		return 0, fmt.Errorf("read the range of an upload: %w", err)
	}
	// An empty session also says 0-0. If it does hold a byte, the next request fails and the blob starts anew.
	if last <= 0 {
		last = -1
	}
	return last + 1, c.follow(s, answer)
}

// cancelSessions is a courtesy and ignores failures: a registry purges old sessions by itself.
func (c *Client) cancelSessions(ctx context.Context, sessions ...*session) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cancelTimeout)
	defer cancel()
	parallel.Do(len(sessions), sessions, func(s *session) { _, _ = c.call(ctx, s.request(http.MethodDelete)) })
}
