package imagesource

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/shturval-updater/shturval-updater/internal/base/safetext"
	"github.com/shturval-updater/shturval-updater/internal/oci"
)

const maxIndexSize = 16 << 20

// CutLayout splits DIR[:TAG]. On Windows, the colon of a drive belongs to the folder.
func CutLayout(text string) (dir, tag string) {
	drive := filepath.VolumeName(text)
	dir, tag, _ = strings.Cut(text[len(drive):], ":")
	return drive + dir, tag
}

// FromLayout finds an image in an OCI layout. The tag may be empty if there is only one.
func FromLayout(ctx context.Context, dir, tag string) (Image, error) {
	data, err := safetext.ReadFile(filepath.Join(dir, ocispec.ImageIndexFile), maxIndexSize)
	if err != nil {
		return Image{}, fmt.Errorf("not an OCI layout folder: %w", err)
	}
	index, err := oci.ParseLinks(oci.NewBlob(ocispec.MediaTypeImageIndex, data))
	if err != nil {
		return Image{}, fmt.Errorf("not an OCI layout folder: %w", err)
	}
	root, err := pick(index.Manifests, tag)
	if err != nil {
		return Image{}, fmt.Errorf("the layout %w", err)
	}
	var image Image
	image.Blob = func(blob ocispec.Descriptor) oci.Content {
		return oci.File(blob, filepath.Join(dir, ocispec.ImageBlobsDir, blob.Digest.Algorithm().String(), blob.Digest.Encoded()))
	}
	image.Manifest = func(ctx context.Context, manifest ocispec.Descriptor) (oci.Blob, error) {
		return oci.ReadAll(ctx, manifest, image.Blob(manifest), oci.MaxManifestSize)
	}
	image.Attachments = layoutAttachments(image, index.Manifests)
	image.Root, err = image.Manifest(ctx, root)
	return image, err
}

func pick(manifests []ocispec.Descriptor, tag string) (ocispec.Descriptor, error) {
	// Signatures and the children of an index may be listed beside the one image that has a name.
	named := slices.DeleteFunc(slices.Clone(manifests), func(m ocispec.Descriptor) bool {
		return len(manifests) > 1 && (refName(m) == "" || strings.HasPrefix(refName(m), "sha256-"))
	})
	if tag == "" && len(named) == 1 {
		return named[0], nil
	}
	var tags []string
	for _, manifest := range manifests {
		name := refName(manifest)
		if name == tag && tag != "" {
			return manifest, nil
		}
		tags = append(tags, name)
	}
	if tag == "" {
		return ocispec.Descriptor{}, fmt.Errorf("holds %d images; choose one with oci:DIR:TAG (its tags: %s)", len(manifests), strings.Join(tags, ", "))
	}
	return ocispec.Descriptor{}, fmt.Errorf("has no tag %s (its tags: %s)", tag, strings.Join(tags, ", "))
}
