// Package imagesource reads an image from a registry, an OCI layout or a `docker save` archive.
package imagesource

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"golang.org/x/sync/errgroup"

	"github.com/shturval-updater/shturval-updater/internal/oci"
	"github.com/shturval-updater/shturval-updater/internal/oci/registry"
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
	return Image{
		Root: root, Attachments: registryAttachments(client, repository),
		Manifest: func(ctx context.Context, child ocispec.Descriptor) (oci.Blob, error) {
			return client.Manifest(ctx, repository, child.Digest.String())
		},
		Blob: func(blob ocispec.Descriptor) oci.Content { return client.Blob(repository, blob) },
	}, err
}

// Visitor learns of the parts of an image. It is called concurrently.
type Visitor struct {
	// Manifest gets each manifest and index, and Blob each configuration and layer.
	Manifest func(oci.Blob)
	Blob     func(ocispec.Descriptor, oci.Content)
	// Attachment gets each manifest that is attached to another, and its tag.
	Attachment func(tag string, manifest ocispec.Descriptor)
}

// Walk visits the image, and what is attached to any of its manifests. It reads only the manifests.
func (i Image) Walk(ctx context.Context, v Visitor) error {
	w := &walk{image: i, visitor: v}
	w.group, ctx = errgroup.WithContext(ctx)
	w.group.Go(func() error { return w.visitWithAttachments(ctx, i.Root) })
	return w.group.Wait()
}

type walk struct {
	image   Image
	visitor Visitor
	group   *errgroup.Group
	seen    sync.Map
	size    atomic.Int64
}

func (w *walk) visitWithAttachments(ctx context.Context, manifest oci.Blob) error {
	if err := w.visit(ctx, manifest); err != nil || w.image.Attachments == nil {
		return err
	}
	for tag, find := range w.image.attachmentsOf(manifest.Digest) {
		w.group.Go(func() error {
			attachment, err := find(ctx)
			if err != nil {
				return fmt.Errorf("the signatures of %s: %w", manifest.Digest, err)
			} else if attachment.Digest == "" {
				return nil
			}
			w.visitor.Attachment(tag, attachment.Descriptor)
			return w.visit(ctx, attachment)
		})
	}
	return nil
}

func (w *walk) visit(ctx context.Context, manifest oci.Blob) error {
	if w.size.Add(manifest.Size) > oci.MaxManifestsSize {
		return fmt.Errorf("its manifests are over the limit of %d MiB", oci.MaxManifestsSize>>20)
	}
	links, err := oci.ParseLinks(manifest)
	if err != nil {
		return err
	}
	w.visitor.Manifest(manifest)
	for _, blob := range links.Blobs() {
		w.visitor.Blob(blob, w.image.Blob(blob))
	}
	for _, link := range links.Manifests {
		if _, seen := w.seen.LoadOrStore(link.Digest, true); seen {
			continue
		}
		w.group.Go(func() error {
			child, err := w.image.Manifest(ctx, link)
			if err != nil {
				return fmt.Errorf("manifest %s of its index: %w", link.Digest, err)
			}
			return w.visitWithAttachments(ctx, child)
		})
	}
	return nil
}
