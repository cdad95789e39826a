package bundle

import (
	"context"
	"errors"
	"sync"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/shturval-updater/shturval-updater/internal/base/parallel"
	"github.com/shturval-updater/shturval-updater/internal/oci"
	"github.com/shturval-updater/shturval-updater/internal/oci/imagesource"
	"github.com/shturval-updater/shturval-updater/internal/oci/registry"
)

var errNoBase = errors.New("the source lacks the installed release")

// readBase lists all blobs of the installed release. It returns nil unless the bundle is a delta.
func (d *downloader) readBase(ctx context.Context) (*delta, error) {
	if d.Since == "" {
		return nil, nil
	}
	release, pinned, err := d.source.Release(ctx, d.Since, d.Keys)
	if errors.Is(err, ErrNotFound) {
		return nil, errNoBase
	} else if err != nil {
		return nil, err
	}
	var mu sync.Mutex
	base := &delta{Version: release.Version, Digest: pinned, Blobs: map[digest.Digest]string{}}
	return base, parallel.Each(ctx, registry.Concurrency, release.Artifacts, func(ctx context.Context, a Artifact) error {
		// Signatures may have been added since that release was transferred, so they do not count.
		return d.walk(ctx, a, false, imagesource.Visitor{Manifest: func(oci.Blob) {}, Blob: func(blob ocispec.Descriptor, _ oci.Content) {
			mu.Lock()
			defer mu.Unlock()
			base.Blobs[blob.Digest] = max(base.Blobs[blob.Digest], a.Path) // whichever comes first, the same one wins
		}})
	})
}

// leaveOut drops the blobs that the installed release has, and returns the record of that.
func (d *downloader) leaveOut() *delta {
	if d.base == nil {
		return nil
	}
	for blob := range d.base.Blobs {
		_, needed := d.Blobs[blob]
		if _, essential := d.essential.Load(blob); needed && !essential {
			delete(d.Blobs, blob)
		} else {
			delete(d.base.Blobs, blob)
		}
	}
	return d.base
}
