package bundle

import (
	"context"
	"io"
	"sync"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/shturval-updater/shturval-updater/internal/oci"
)

// maxPrefetched bounds what is read ahead into memory, as anybody may attach anything to a release.
const maxPrefetched = 4 << 20

// ahead starts a read now, and returns the means to wait for it. Over a long link, a small release
// costs more in round trips than in bytes.
func ahead[T any](read func() (T, error)) func() (T, error) {
	result := sync.OnceValues(read)
	go func() { _, _ = result() }()
	return result
}

// prefetched reads a small blob from now on, and only once. After a failure, the content is read anew when it is used.
func prefetched(ctx context.Context, blob ocispec.Descriptor, content oci.Content) oci.Content {
	fetch := ahead(func() (oci.Blob, error) { return oci.ReadAll(ctx, blob, content, maxPrefetched) })
	return func(ctx context.Context, read func(io.Reader) error) error {
		if fetched, err := fetch(); err == nil {
			return fetched.Content(ctx, read)
		}
		return content(ctx, read)
	}
}
