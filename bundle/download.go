package bundle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/shturval-updater/shturval-updater/internal/base/parallel"
	"github.com/shturval-updater/shturval-updater/internal/oci"
	"github.com/shturval-updater/shturval-updater/internal/oci/imagesource"
	"github.com/shturval-updater/shturval-updater/internal/oci/names"
	"github.com/shturval-updater/shturval-updater/internal/oci/registry"
	"github.com/shturval-updater/shturval-updater/internal/release/bundleformat"
	"github.com/shturval-updater/shturval-updater/versionmap"
)

// DownloadOptions configures Download.
type DownloadOptions struct {
	From Registry
	// Keys must include a signer of the map and of every release.
	Keys Keys
	// Channel names the version map. It defaults to "stable".
	Channel string
	// Since, if set, is the installed version. The bundle is then a delta: it has every release on the
	// route from there, and leaves out the blobs of that release.
	Since string
	// OnProgress and OnWarning may be nil.
	OnProgress func(Progress)
	OnWarning  func(string)
}

// Download makes a bundle of a release in a registry and of the map in force there. It verifies their signatures
// and reads the manifests. Layers are fetched, and checked, only when the bundle is written or loaded.
func Download(ctx context.Context, version string, o DownloadOptions) (*Bundle, error) {
	if len(o.Keys) == 0 {
		return nil, errors.New("downloading needs a public key")
	}
	client, err := registry.New(registry.Options(o.From), registry.LongRetry)
	if err != nil {
		return nil, err
	}
	d := &downloader{DownloadOptions: o, Collection: bundleformat.NewCollection(), source: &Repository{client: client}, releases: map[string]func() (pinnedRelease, error){}}
	b := &Bundle{name: d.source.Location(), remote: true, close: func() error { client.Close(); return nil }}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	bundleformat.StartMeter(o.OnProgress, "Reading the releases in "+b.name, 0)
	if err = d.gather(ctx, version); err == nil {
		err = b.assemble(ctx, d.Collection, d.leaveOut())
	}
	// What is transferred must be signed too, whatever the registry has served the second time.
	if err == nil {
		err = b.checkSignatures(ctx, o.Keys)
	}
	if err != nil {
		return nil, errors.Join(err, b.Close())
	}
	return b, nil
}

type downloader struct {
	DownloadOptions
	*bundleformat.Collection
	source *Repository

	// base lists all blobs of the installed release. It is nil unless the bundle is a delta.
	base     *delta
	releases map[string]func() (pinnedRelease, error)
	// essential holds the blobs of the documents and their signatures, which are read before any registry is.
	essential  sync.Map
	prefetched atomic.Int64
}

func (d *downloader) warn(format string, args ...any) {
	if d.OnWarning != nil {
		d.OnWarning(fmt.Sprintf(format, args...))
	}
}

func (d *downloader) gather(ctx context.Context, version string) error {
	// The map decides whether these are needed, but they need not wait for it.
	d.release(ctx, version)
	base := parallel.Ahead(func() (*delta, error) { return d.readBase(ctx) })
	versions, mapDigest, err := d.source.Map(ctx, cmp.Or(d.Channel, names.DefaultChannel), d.Keys)
	if err != nil {
		return err
	}
	route, err := d.route(ctx, versions, version)
	if err != nil {
		return err
	}
	artifacts, err := d.artifactsOf(ctx, route)
	if err != nil {
		return err
	}
	artifacts = slices.Insert(artifacts, 0, Artifact{Path: names.ChannelPath, Tag: names.MapTag(versions.Channel, versions.Revision), Digest: mapDigest})
	if d.base, err = base(); errors.Is(err, errNoBase) {
		d.warn("%s no longer has release %s, so nothing is left out", d.source.Location(), d.Since)
	} else if err != nil {
		return err
	}
	seen := map[place]bool{}
	artifacts = slices.DeleteFunc(artifacts, func(a Artifact) (repeated bool) {
		repeated, seen[place{a.Path, a.Digest}] = seen[place{a.Path, a.Digest}], true
		return repeated
	})
	// What is read ahead must outlive the walk.
	return parallel.Each(ctx, registry.Concurrency, artifacts, func(walking context.Context, a Artifact) error { return d.walk(walking, a, true, d.gatherer(ctx, a)) })
}

// pinnedRelease is a verified release, and the digest of its manifest.
type pinnedRelease struct {
	*Release
	digest digest.Digest
}

// release starts to read a release, unless that has begun.
func (d *downloader) release(ctx context.Context, version string) func() (pinnedRelease, error) {
	if d.releases[version] == nil {
		d.releases[version] = parallel.Ahead(func() (r pinnedRelease, err error) {
			r.Release, r.digest, err = d.source.Release(ctx, version, d.Keys)
			return r, err
		})
	}
	return d.releases[version]
}

func (d *downloader) artifactsOf(ctx context.Context, route []versionmap.Release) (artifacts []Artifact, err error) {
	for _, stop := range route {
		d.release(ctx, stop.Version)
	}
	for _, stop := range route {
		release, err := d.release(ctx, stop.Version)()
		if errors.Is(err, ErrNotFound) {
			return nil, registry.Errorf(ErrNotFound, "%s lacks release %s, which its map lists; ask whoever keeps that registry to load it", d.source.Location(), stop.Version)
		} else if err != nil {
			return nil, err
		}
		release.NameArtifacts(d.Collection)
		artifacts = append(append(artifacts, Artifact{Path: names.ReleasePath, Tag: stop.Version, Digest: release.digest}), release.Artifacts...)
	}
	return artifacts, nil
}

func (d *downloader) route(ctx context.Context, versions *versionmap.Map, version string) ([]versionmap.Release, error) {
	if d.Since == "" {
		entry, listed := versions.Find(version)
		if !listed {
			return nil, registry.Errorf(ErrNotFound, "the map of channel %s in %s does not list %s; its newest release is %s",
				versions.Channel, d.source.Location(), version, versions.Releases[len(versions.Releases)-1].Version)
		}
		if entry.Withdrawn != "" {
			d.warn("release %s is withdrawn (%s), so no cluster will update to it", entry.Version, entry.Withdrawn)
		}
		return []versionmap.Release{entry}, nil
	}
	tags, err := d.source.Versions(ctx)
	if err != nil {
		return nil, err
	}
	route, err := versions.Route(versionmap.Query{From: d.Since, Present: func(v string) bool { return slices.Contains(tags, v) }}, version)
	if err == nil && len(route) == 0 {
		err = fmt.Errorf("%s is the installed version, so there is nothing to download", version)
	}
	return route, err
}

// gatherer adds the parts of an artifact to the bundle.
func (d *downloader) gatherer(ctx context.Context, a Artifact) imagesource.Visitor {
	isDocument := names.HoldsDocuments(a.Path)
	visitor := d.Visitor(a.Path, func(blob ocispec.Descriptor, content oci.Content) {
		if isDocument {
			d.essential.Store(blob.Digest, true)
			if blob.Size <= maxPrefetched && d.prefetched.Add(blob.Size) <= maxPrefetched {
				d.Add(blob, prefetched(ctx, blob, content))
				return
			}
		}
		d.Put(blob.Digest, bundleformat.StoredBlob{Size: blob.Size, Content: content, Rest: func(ctx context.Context, offset int64) io.ReadCloser {
			return d.source.client.OpenBlob(ctx, a.Path, blob, offset)
		}})
	})
	visitor.Manifest = func(manifest oci.Blob) {
		if d.AddBlobs(manifest); isDocument && manifest.Digest == a.Digest {
			d.Name(a.Path, a.Tag, manifest.Descriptor)
		}
	}
	return visitor
}

func (d *downloader) walk(ctx context.Context, a Artifact, withSignatures bool, visitor imagesource.Visitor) error {
	image, err := imagesource.FromRegistry(ctx, d.source.client, a.Path, a.Digest.String())
	if !withSignatures {
		image.Attachments = nil
	}
	if err == nil {
		err = image.Walk(ctx, visitor)
	}
	if err != nil {
		return fmt.Errorf("download %s: %w", a.Reference(), err)
	}
	return nil
}

// missingAtSource words the loss of a blob in the registry that is downloaded from.
func missingAtSource(err error, blob digest.Digest) error {
	if errors.Is(err, ErrNotFound) {
		return registry.Errorf(ErrIncomplete, "blob %s was %w; ask whoever keeps that registry to restore it", blob, err)
	}
	return err
}
