// Package imagesource reads an image from a registry, an OCI layout or a `docker save` archive.
package imagesource

import (
	"context"
	"fmt"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/shturval-updater/shturval-updater/internal/oci"
	"github.com/shturval-updater/shturval-updater/internal/registry"
)

// Image is a manifest or an index, and the means to read what it names. All content is checked as it is read.
type Image struct {
	Root     oci.Blob
	Manifest func(context.Context, ocispec.Descriptor) (oci.Blob, error)
	Blob     func(ocispec.Descriptor) oci.Content
	// Attachments is nil for a source that has no signatures, or to leave them out.
	Attachments *Attachments
}

// FromRegistry finds an image by tag or digest.
func FromRegistry(ctx context.Context, client *registry.Client, repository, name string) (Image, error) {
	root, err := client.Manifest(ctx, repository, name)
	return InRegistry(client, repository, root), err
}

// InRegistry is the image whose root is already at hand.
func InRegistry(client *registry.Client, repository string, root oci.Blob) Image {
	return Image{
		Root: root, Attachments: registryAttachments(client, repository),
		Manifest: func(ctx context.Context, child ocispec.Descriptor) (oci.Blob, error) {
			return client.Manifest(ctx, repository, child.Digest.String())
		},
		Blob: func(blob ocispec.Descriptor) oci.Content { return client.Blob(repository, blob) },
	}
}

// Visitor learns of the parts of an image.
type Visitor struct {
	// Manifest gets each manifest and index, and Blob each configuration and layer.
	Manifest func(oci.Blob)
	Blob     func(ocispec.Descriptor, oci.Content)
	// Attachment gets each manifest that is attached to another, and its tag.
	Attachment func(tag string, manifest ocispec.Descriptor)
}

// Walk visits the image, and what is attached to any of its manifests. It reads only the manifests.
func (i Image) Walk(ctx context.Context, v Visitor) error {
	w := walk{Image: i, Visitor: v, seen: map[digest.Digest]bool{}, queue: []oci.Blob{i.Root}}
	for ; len(w.queue) > 0; w.queue = w.queue[1:] {
		manifest := w.queue[0]
		if err := w.visit(ctx, manifest); err != nil {
			return err
		}
		attached, err := i.attachedTo(ctx, manifest.Digest)
		if err != nil {
			return fmt.Errorf("the signatures of %s: %w", manifest.Digest, err)
		}
		for tag, attachment := range attached {
			v.Attachment(tag, attachment.Descriptor)
			if err := w.visit(ctx, attachment); err != nil {
				return err
			}
		}
	}
	return nil
}

type walk struct {
	Image   Image
	Visitor Visitor
	seen    map[digest.Digest]bool
	queue   []oci.Blob
	size    int64
}

// visit queues the children of a manifest.
func (w *walk) visit(ctx context.Context, manifest oci.Blob) error {
	links, err := oci.ParseLinks(manifest)
	if err != nil {
		return err
	}
	w.Visitor.Manifest(manifest)
	for _, blob := range links.Blobs() {
		w.Visitor.Blob(blob, w.Image.Blob(blob))
	}
	for _, link := range links.Manifests {
		if w.seen[link.Digest] {
			continue
		}
		w.seen[link.Digest] = true
		child, err := w.Image.Manifest(ctx, link)
		if err != nil {
			return fmt.Errorf("manifest %s of its index: %w", link.Digest, err)
		}
		if w.size += child.Size; w.size > oci.MaxManifestsSize {
			return fmt.Errorf("its manifests are over the limit of %d MiB", oci.MaxManifestsSize>>20)
		}
		w.queue = append(w.queue, child)
	}
	return nil
}
