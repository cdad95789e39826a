package bundle

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/shturval-updater/shturval-updater/internal/oci"
	"github.com/shturval-updater/shturval-updater/internal/oci/names"
	"github.com/shturval-updater/shturval-updater/internal/oci/registry"
	"github.com/shturval-updater/shturval-updater/internal/release/stored"
	"github.com/shturval-updater/shturval-updater/versionmap"
)

// Registry says where releases are kept and how to reach them.
type Registry struct {
	// Location is "host[:port]/prefix". A leading oci:// and a final slash are tolerated.
	// A leading https:// overrides PlainHTTP.
	Location  string
	PlainHTTP bool
	// CA holds PEM certificates that are trusted besides the system's.
	CA []byte
	// ClientCert and ClientKey are PEM, for a registry that asks clients for a certificate.
	ClientCert, ClientKey []byte
	// Credentials is asked for the registry's own "host[:port]" only. It is nil for anonymous access.
	Credentials func(ctx context.Context, host string) (Credential, error)
	// Concurrency bounds the requests in flight. 0 means 32, and more than that gains nothing.
	Concurrency int
	// OnRetry, if set, learns of each failure after which a request is repeated. It is called concurrently.
	OnRetry func(cause error, wait time.Duration)
}

// Credential has the fields Username and Password, or an OAuth 2 RefreshToken, or a bearer AccessToken. The zero value is anonymous access.
type Credential = registry.Credential

// Repository reads the releases in a registry. It is safe for concurrent use. Its calls give up on
// a dead registry within seconds, and wait for a slow one as long as their context allows.
type Repository struct {
	client *registry.Client
	// present holds what Check has seen, and requests bounds what all checks have in flight.
	present  sync.Map
	requests chan struct{}
}

// OpenRepository prepares to read from a registry. It sends nothing yet.
func OpenRepository(r Registry) (*Repository, error) {
	client, err := registry.New(registry.Options(r))
	if err != nil {
		return nil, err
	}
	return &Repository{client: client, requests: make(chan struct{}, registry.Concurrency)}, nil
}

// Close drops idle connections.
func (r *Repository) Close() { r.client.Close() }

// Location returns "host/prefix".
func (r *Repository) Location() string { return r.client.Location().String() }

// Reference returns "host/prefix/path:tag@digest", without the tag if the artifact has none.
func (r *Repository) Reference(a Artifact) string {
	if a.Tag == "" {
		return fmt.Sprintf("%s/%s@%s", r.Location(), a.Path, a.Digest)
	}
	return fmt.Sprintf("%s/%s:%s@%s", r.Location(), a.Path, a.Tag, a.Digest)
}

// Versions lists the release tags, which nothing has verified yet.
func (r *Repository) Versions(ctx context.Context) ([]string, error) {
	tags, err := r.client.Tags(ctx, names.ReleasePath)
	if err != nil {
		return nil, fmt.Errorf("list releases: %w", err)
	}
	return slices.DeleteFunc(tags, func(tag string) bool { return !isReleaseTag(tag) }), nil
}

// Map returns the highest revision of a channel's version map. If that one does not verify it fails,
// as an older one may still offer a release that has since been withdrawn.
func (r *Repository) Map(ctx context.Context, channel string, keys Keys) (*versionmap.Map, digest.Digest, error) {
	tags, err := r.client.Tags(ctx, names.ChannelPath)
	if err != nil {
		return nil, "", fmt.Errorf("list version maps: %w", err)
	}
	revision, found := highestRevision(tags, channel)
	if !found {
		return nil, "", registry.Errorf(ErrNotFound, "%s has no version map for channel %s; load a bundle into it, or check the repository and the channel", r.Location(), channel)
	}
	tag := names.MapTag(channel, revision)
	manifest, blobs, err := r.signed(ctx, names.ChannelPath, tag, keys)
	if errors.Is(err, ErrUntrusted) {
		err = fmt.Errorf("%w; %s", err, foreignMapRemedy(r.Location(), tag))
	}
	if err != nil {
		return nil, "", fmt.Errorf("version map %s in %s: %w", tag, r.Location(), err)
	}
	m, err := stored.Map(ctx, blobs, manifest, tag)
	if err != nil {
		return nil, "", fmt.Errorf("version map %s in %s: %w", tag, r.Location(), err)
	}
	return m, manifest.Digest, nil
}

// Release returns the verified release of a version, and the digest by which to pin it.
func (r *Repository) Release(ctx context.Context, version string, keys Keys) (*Release, digest.Digest, error) {
	parsed, err := versionmap.ParseVersion(version)
	if err != nil {
		return nil, "", registry.Errorf(ErrNotFound, "%w", err)
	}
	return r.release(ctx, parsed.String(), parsed.String(), keys)
}

// ReleaseAt returns the verified release with a pinned digest.
func (r *Repository) ReleaseAt(ctx context.Context, d digest.Digest, keys Keys) (*Release, error) {
	if err := d.Validate(); err != nil {
		return nil, fmt.Errorf("release %q: %w", d, err)
	}
	release, _, err := r.release(ctx, d.String(), "", keys)
	return release, err
}

func (r *Repository) release(ctx context.Context, name, version string, keys Keys) (*Release, digest.Digest, error) {
	manifest, blobs, err := r.signed(ctx, names.ReleasePath, name, keys)
	if err != nil {
		return nil, "", fmt.Errorf("release %s in %s: %w", name, r.Location(), err)
	}
	release, err := readRelease(ctx, blobs, manifest, version)
	if err != nil {
		return nil, "", fmt.Errorf("release %s in %s: %w", name, r.Location(), err)
	}
	return release, manifest.Digest, nil
}

// signed fetches the manifest of a document that one of the keys has signed, and returns the source of its layer.
func (r *Repository) signed(ctx context.Context, path, name string, keys Keys) (oci.Blob, stored.Blobs, error) {
	manifest, err := r.client.Manifest(ctx, path, name)
	if errors.Is(err, ErrNotFound) {
		return oci.Blob{}, nil, registry.Errorf(ErrNotFound, "not found; load its bundle")
	} else if err != nil {
		return oci.Blob{}, nil, stored.MissingAsIncomplete(err, digest.Digest(name))
	}
	// The layer comes in while the signature is checked. Nothing decodes it before that is done.
	var layer oci.Content
	if links, _ := oci.ParseLinks(manifest); len(links.Layers) > 0 {
		layer = prefetched(ctx, links.Layers[0], r.client.Blob(path, links.Layers[0]))
	}
	return manifest, func(ocispec.Descriptor) oci.Content { return layer }, r.verify(ctx, path, manifest.Digest, keys)
}

func (r *Repository) verify(ctx context.Context, path string, subject digest.Digest, keys Keys) error {
	best, err := r.judge(ctx, path, names.SignatureTag(subject), subject, keys)
	if err != nil || best == trusted {
		return err
	}
	// The list is not filtered by type, as cosign 3.0 enters its signatures under the wrong one.
	referrers, err := r.client.Referrers(ctx, path, subject)
	if errors.Is(err, ErrUnreachable) || errors.Is(err, context.Canceled) {
		return err
	}
	// Any other failure is a registry's way to say that it has no referrers API.
	for _, referrer := range referrers {
		result, err := r.judge(ctx, path, referrer.Digest.String(), subject, keys)
		if err != nil || result == trusted {
			return err
		}
		best = max(best, result)
	}
	return best.err()
}

// judge looks for a signature of subject in the manifest of the given name.
func (r *Repository) judge(ctx context.Context, path, name string, subject digest.Digest, keys Keys) (verdict, error) {
	manifest, err := r.client.Manifest(ctx, path, name)
	if errors.Is(err, ErrNotFound) {
		return unsigned, nil
	} else if err != nil {
		return unsigned, err
	}
	links, _ := oci.ParseLinks(manifest) // What cannot be read has no layers, and so signs nothing.
	return judge(ctx, stored.In(r.client, path), links.Layers, subject, keys)
}
