package bundle

import (
	"context"
	"io"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/shturval-updater/shturval-updater/internal/base/parallel"
	"github.com/shturval-updater/shturval-updater/internal/oci"
)

// maxPrefetched bounds what is read ahead into memory, as anybody may attach anything to a release.
const maxPrefetched = 4 << 20

// prefetched reads a small blob from now on, and only once. After a failure, the content is read anew when it is used.
// Over a long link, a small release costs more in round trips than in bytes.
func prefetched(ctx context.Context, blob ocispec.Descriptor, content oci.Content) oci.Content {
	fetch := parallel.Ahead(func() (oci.Blob, error) { return oci.ReadAll(ctx, blob, content, maxPrefetched) })
	return func(ctx context.Context, read func(io.Reader) error) error {
		if fetched, err := fetch(); err == nil {
			return fetched.Content(ctx, read)
		}
		return content(ctx, read)
	}
}
