package bundle

import (
	"context"
	"fmt"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/shturval-updater/shturval-updater/internal/imagesource"
	"github.com/shturval-updater/shturval-updater/internal/oci"
)

// Platforms lists the platforms that an image is for, such as "linux/amd64". It is empty if the image names none.
func (r *Repository) Platforms(ctx context.Context, a Artifact) ([]string, error) {
	links, err := r.links(ctx, a.Path, a.Digest)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", a.name(), err)
	}
	platforms, err := imagesource.PlatformsOf(ctx, links, func(blob ocispec.Descriptor) oci.Content { return r.client.Blob(a.Path, blob) })
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", a.name(), missingAsIncomplete(err, links.Config.Digest))
	}
	return platforms, nil
}
