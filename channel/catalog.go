// Package channel tells what a registry offers a cluster on a given version.
// Nothing is offered unless it is signed by a trusted key and complete in the registry.
package channel

import (
	"context"
	"errors"
	"fmt"

	"github.com/opencontainers/go-digest"

	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/versionmap"
)

// Besides these, the errors of this package wrap those of package bundle, or are a *versionmap.Refusal.
var (
	// ErrNoMap means that the registry has no version map for the channel.
	ErrNoMap = errors.New("no version map")
	// ErrReplayed means that the registry's map is older than one that the cluster has seen.
	ErrReplayed = errors.New("outdated version map")
	// ErrMissing means that the map lists a release that the registry lacks.
	ErrMissing = errors.New("missing")
	// ErrWrongMap means that the map gives a release another Kubernetes version than the release holds.
	ErrWrongMap = errors.New("the version map is wrong")
)

// Source is a channel in a registry.
type Source struct {
	Repository *bundle.Repository
	Channel    string
	Keys       bundle.Keys
	// MinRevision is the highest revision of the map that the caller has seen. A lower one is refused.
	MinRevision int64
}

// Catalog is a snapshot of a Source. It inspects each release at most once, and is not safe for concurrent use.
type Catalog struct {
	source    Source
	versions  *versionmap.Map
	tagged    map[string]bool
	inspected map[string]inspection
}

// Stop is a verified, complete release on a route.
type Stop struct {
	Release *bundle.Release
	Digest  digest.Digest
	// Kubernetes is the version that the map gives, which a release that leaves Kubernetes alone has too.
	Kubernetes string
}

type inspection struct {
	stop Stop
	err  error
}

// Open verifies the map in force and lists the registry's releases.
func Open(ctx context.Context, s Source) (*Catalog, error) {
	versions, _, err := s.Repository.Map(ctx, s.Channel, s.Keys)
	switch {
	case errors.Is(err, bundle.ErrNotFound):
		return nil, fmt.Errorf("%w for channel %q in %s; check the repository and the channel's name, or load a bundle",
			ErrNoMap, s.Channel, s.Repository.Location())
	case err != nil:
		return nil, err
	case versions.Revision < s.MinRevision:
		return nil, fmt.Errorf("%w: %s serves revision %d of channel %q, and this cluster has seen revision %d; load the newest bundle again",
			ErrReplayed, s.Repository.Location(), versions.Revision, s.Channel, s.MinRevision)
	}
	tags, err := s.Repository.Versions(ctx)
	if err != nil {
		return nil, err
	}
	c := &Catalog{source: s, versions: versions, tagged: map[string]bool{}, inspected: map[string]inspection{}}
	for _, tag := range tags {
		c.tagged[tag] = true
	}
	return c, nil
}

// Map returns the verified map.
func (c *Catalog) Map() *versionmap.Map { return c.versions }

// usable is true for a release that is in the registry and has not been found faulty so far.
func (c *Catalog) usable(version string) bool {
	return c.tagged[version] && c.inspected[version].err == nil
}

func (c *Catalog) inspect(ctx context.Context, entry versionmap.Release) (Stop, error) {
	seen, ok := c.inspected[entry.Version]
	if !ok {
		if seen.stop, seen.err = c.verify(ctx, entry); !registryFault(ctx, seen.err) {
			c.inspected[entry.Version] = seen
		}
	}
	return seen.stop, seen.err
}

func (c *Catalog) verify(ctx context.Context, entry versionmap.Release) (Stop, error) {
	repository := c.source.Repository
	release, d, err := repository.Release(ctx, entry.Version, c.source.Keys)
	if errors.Is(err, bundle.ErrNotFound) {
		return Stop{}, c.missing(entry.Version)
	}
	if err != nil {
		return Stop{}, err
	}
	// Routes are safe only if the map tells the truth about Kubernetes.
	if k := release.Kubernetes; k != nil && entry.Kubernetes != "" && k.Version != entry.Kubernetes {
		return Stop{}, fmt.Errorf("%w: release %s holds Kubernetes %s, and the map says %s; ask the publisher for a corrected map",
			ErrWrongMap, entry.Version, k.Version, entry.Kubernetes)
	}
	return Stop{Release: release, Digest: d, Kubernetes: entry.Kubernetes}, repository.Check(ctx, release)
}

func (c *Catalog) missing(version string) error {
	return fmt.Errorf("release %s is %w from %s; load its bundle and refresh the channel", version, ErrMissing, c.source.Repository.Location())
}
