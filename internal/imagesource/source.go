// Package imagesource reads an image from a registry, an OCI layout or a `docker save` archive.
package imagesource

import (
	"context"
	"fmt"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/shturval-updater/shturval-updater/internal/oci"
	"github.com/shturval-updater/shturval-updater/internal/registry"
)

// Image is a manifest or an index, and the means to read what it names. All content is checked as it is read.
type Image struct {
	Root     oci.Blob
	Manifest func(context.Context, ocispec.Descriptor) (oci.Blob, error)
	Blob     func(ocispec.Descriptor) oci.Content
}

// FromRegistry finds an image by tag or digest.
func FromRegistry(ctx context.Context, client *registry.Client, repository, name string) (Image, error) {
	root, err := client.Manifest(ctx, repository, name)
	return Image{
		Root: root,
		Manifest: func(ctx context.Context, child ocispec.Descriptor) (oci.Blob, error) {
			return client.Manifest(ctx, repository, child.Digest.String())
		},
		Blob: func(blob ocispec.Descriptor) oci.Content { return client.Blob(repository, blob) },
	}, err
}

// Walk visits each manifest and blob of the image once. It reads only the manifests.
func (i Image) Walk(ctx context.Context, visit func(ocispec.Descriptor, oci.Content)) error {
	seen := map[string]bool{}
	for queue := []oci.Blob{i.Root}; len(queue) > 0; queue = queue[1:] {
		links, err := oci.ParseLinks(queue[0])
		if err != nil {
			return err
		}
		visit(queue[0].Descriptor, queue[0].Content)
		for _, blob := range links.Blobs() {
			visit(blob, i.Blob(blob))
		}
		for _, link := range links.Manifests {
			if seen[link.Digest.String()] {
				continue
			}
			seen[link.Digest.String()] = true
			child, err := i.Manifest(ctx, link)
			if err != nil {
				return fmt.Errorf("manifest %s of its index: %w", link.Digest, err)
			}
			queue = append(queue, child)
		}
	}
	return nil
}
