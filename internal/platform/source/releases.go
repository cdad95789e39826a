package source

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/opencontainers/go-digest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/bundle"
)

const releaseTimeout = 30 * time.Second

// Releases remembers the release of the running hop, so that a hop asks the registry for it once.
// It verifies it again when the trusted keys change, so revoking a key stops the hop. The zero value is ready.
type Releases struct {
	mu      sync.Mutex
	digest  string
	keys    []string
	release *bundle.Release
}

// Of returns the verified release that a hop has pinned. Callers must not change it.
func (r *Releases) Of(ctx context.Context, c client.Client, ch *v1.ShturvalUpdateChannel, hop v1.Hop) (*bundle.Release, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.digest == hop.Digest && slices.Equal(r.keys, ch.Spec.PublicKeys) {
		return r.release, nil
	}
	s, err := For(ctx, c, ch)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	ctx, cancel := context.WithTimeout(ctx, releaseTimeout)
	defer cancel()
	release, err := s.ReleaseAt(ctx, digest.Digest(hop.Digest), s.Keys)
	if err != nil {
		return nil, Problem(err)
	}
	r.digest, r.keys, r.release = hop.Digest, s.Spec.PublicKeys, release
	return release, nil
}
