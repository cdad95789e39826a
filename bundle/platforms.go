package bundle

import (
	"context"
	"encoding/json"
	"fmt"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/shturval-updater/shturval-updater/internal/oci"
)

// Platforms lists the platforms that an image is for, such as "linux/amd64". It is empty if the image names none.
func (r *Repository) Platforms(ctx context.Context, a Artifact) ([]string, error) {
	links, err := r.links(ctx, a.Path, a.Digest)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", a.name(), err)
	}
	var named []*ocispec.Platform
	for _, child := range links.Manifests {
		named = append(named, child.Platform)
	}
	if links.Config != nil {
		config, err := oci.ReadAll(ctx, *links.Config, r.client.Blob(a.Path, *links.Config), oci.MaxManifestSize)
		if err != nil {
			return nil, fmt.Errorf("read %s: %w", a.name(), missingAsIncomplete(err, links.Config.Digest))
		}
		named = append(named, new(ocispec.Platform))
		_ = json.Unmarshal(config.Data, named[len(named)-1]) // What is no image's configuration names no platform.
	}
	var platforms []string
	for _, p := range named {
		// An attestation is listed as unknown/unknown.
		if p != nil && p.Architecture != "" && p.Architecture != "unknown" {
			platforms = append(platforms, p.OS+"/"+p.Architecture)
		}
	}
	return platforms, nil
}
