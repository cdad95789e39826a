package imagesource

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/opencontainers/image-spec/specs-go"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/shturval-updater/shturval-updater/internal/oci"
)

// attestedAnnotation is how BuildKit ties an attestation in an index to the manifest that it is about.
const attestedAnnotation = "vnd.docker.reference.digest"

// Platforms lists the platforms that the image is for, such as "linux/amd64". It is empty if the image names none.
func (i Image) Platforms(ctx context.Context) ([]string, error) {
	links, err := oci.ParseLinks(i.Root)
	if err != nil {
		return nil, err
	}
	return PlatformsOf(ctx, links, i.Blob)
}

// PlatformsOf is Platforms for a manifest that has been parsed. It reads at most a configuration.
func PlatformsOf(ctx context.Context, links oci.Links, blob func(ocispec.Descriptor) oci.Content) (platforms []string, err error) {
	var named []*ocispec.Platform
	for _, child := range links.Manifests {
		named = append(named, child.Platform)
	}
	if links.Config != nil {
		config, err := oci.ReadAll(ctx, *links.Config, blob(*links.Config), oci.MaxManifestSize)
		if err != nil {
			return nil, err
		}
		named = append(named, new(ocispec.Platform))
		_ = json.Unmarshal(config.Data, named[len(named)-1]) // What is no image's configuration names no platform.
	}
	for _, p := range named {
		if name := platformName(p); name != "" && !slices.Contains(platforms, name) {
			platforms = append(platforms, name)
		}
	}
	return platforms, nil
}

// platformName is "" for what runs nowhere, such as an attestation, which is listed as unknown/unknown.
func platformName(p *ocispec.Platform) string {
	if p == nil || p.Architecture == "" || p.Architecture == "unknown" {
		return ""
	}
	return p.OS + "/" + p.Architecture
}

// Only leaves out the platforms that are not wanted. Registries refuse an index without all of its manifests, so the
// result is the one manifest that is left, or else a new index of those. An image that would lose all or none stays as it is.
func (i Image) Only(ctx context.Context, wants func(platform string) bool) (Image, error) {
	links, err := oci.ParseLinks(i.Root)
	if err != nil {
		return i, err
	}
	dropped := map[string]bool{}
	var runnable []ocispec.Descriptor
	for _, child := range links.Manifests {
		if name := platformName(child.Platform); name != "" && wants(name) {
			runnable = append(runnable, child)
		} else if name != "" {
			dropped[child.Digest.String()] = true
		}
	}
	switch {
	case len(dropped) == 0 || len(runnable) == 0:
	// A manifest that is listed for several platforms needs the index, as its configuration names only one.
	case len(runnable) == 1 && !dropped[runnable[0].Digest.String()]:
		i.Root, err = i.Manifest(ctx, runnable[0])
	default:
		kept := slices.DeleteFunc(links.Manifests, func(child ocispec.Descriptor) bool {
			name := platformName(child.Platform)
			return name != "" && !wants(name) || dropped[child.Annotations[attestedAnnotation]]
		})
		i.Root, err = oci.NewJSON(i.Root.MediaType, ocispec.Index{Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: i.Root.MediaType, Manifests: kept})
	}
	return i, err
}
