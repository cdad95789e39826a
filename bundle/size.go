package bundle

import (
	"context"
	"fmt"
)

// DownloadSize is the size of an image's layers. Of an index it takes the first image, as the others are much the same.
func (r *Repository) DownloadSize(ctx context.Context, a Artifact) (size int64, err error) {
	links, err := r.links(ctx, a.Path, a.Digest)
	for err == nil && len(links.Manifests) > 0 {
		links, err = r.links(ctx, a.Path, links.Manifests[0].Digest)
	}
	if err != nil {
		return 0, fmt.Errorf("read %s: %w", a.Reference(), err)
	}
	return totalSize(links.Layers), nil
}
