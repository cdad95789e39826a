package bundle

import (
	"context"
	"fmt"

	"github.com/shturval-updater/shturval-updater/internal/imagesource"
	"github.com/shturval-updater/shturval-updater/internal/stored"
)

// Platforms lists the platforms that an image is for, such as "linux/amd64". It is empty if the image names none.
func (r *Repository) Platforms(ctx context.Context, a Artifact) ([]string, error) {
	links, err := r.links(ctx, a.Path, a.Digest)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", a.name(), err)
	}
	platforms, err := imagesource.PlatformsOf(ctx, links, stored.In(r.client, a.Path))
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", a.name(), stored.MissingAsIncomplete(err, links.Config.Digest))
	}
	return platforms, nil
}
