package registry

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"sync"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2/registry/remote/auth"
)

// maxRefusals is how many mounts a registry refuses, with none granted, before it is no longer asked.
const maxRefusals = 8

// MountBlob asks the registry to link a blob that another of its repositories holds, and reports
// whether it did. Registries refuse in many ways, and all of them mean that the blob must be uploaded.
func (c *Client) MountBlob(ctx context.Context, repository, from string, blob ocispec.Descriptor) bool {
	if c.mounts.hopeless() {
		return false
	}
	address := c.address(repository, "blobs/uploads/")
	address.RawQuery = url.Values{"mount": {blob.Digest.String()}, "from": {c.reference(from).Repository}}.Encode()
	ctx = auth.AppendRepositoryScope(ctx, c.reference(from), auth.ActionPull)
	var answer reply
	err := c.retry(ctx, func() (err error) {
		answer, err = c.call(ctx, request{method: http.MethodPost, repository: repository, address: address, lane: uploads})
		return err
	})
	if errors.Is(err, ErrUnreachable) || err != nil && ctx.Err() != nil {
		return false
	}
	if s := (&session{repository: repository}); answer.status == http.StatusAccepted && c.follow(s, answer) == nil {
		c.mounts.keep(s)
	}
	mounted := answer.status == http.StatusCreated
	c.mounts.record(mounted)
	return mounted
}

// mounts is what a client has learnt from asking for mounts.
type mounts struct {
	mu       sync.Mutex
	granted  bool
	refusals int
	// spare holds the sessions that refusals opened, for the uploads that follow.
	spare []*session
}

func (m *mounts) record(granted bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if granted {
		m.granted = true
	} else {
		m.refusals++
	}
}

func (m *mounts) hopeless() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return !m.granted && m.refusals >= maxRefusals
}

func (m *mounts) keep(s *session) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.spare = append(m.spare, s)
}

// take returns a spare session of a repository, or nil.
func (m *mounts) take(repository string) *session {
	m.mu.Lock()
	defer m.mu.Unlock()
	i := slices.IndexFunc(m.spare, func(s *session) bool { return s.repository == repository })
	if i < 0 {
		return nil
	}
	s := m.spare[i]
	m.spare = slices.Delete(m.spare, i, i+1)
	return s
}

func (m *mounts) takeAll() []*session {
	m.mu.Lock()
	defer m.mu.Unlock()
	all := m.spare
	m.spare = nil
	return all
}
