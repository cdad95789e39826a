// Package stored reads a release or a version map out of the image that it is kept as. It checks no signature.
package stored

import (
	"bytes"
	"context"
	"errors"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/shturval-updater/shturval-updater/internal/oci"
	"github.com/shturval-updater/shturval-updater/internal/oci/names"
	"github.com/shturval-updater/shturval-updater/internal/oci/registry"
	"github.com/shturval-updater/shturval-updater/versionmap"
)

// MaxSize bounds the JSON of a release or a map.
const MaxSize = 4 << 20

// Package bundle exports and describes these.
var (
	ErrMismatch   = errors.New("content does not match its tag")
	ErrIncomplete = errors.New("release incomplete")
)

// Blobs finds the content of a blob, in a bundle or in a registry.
type Blobs func(ocispec.Descriptor) oci.Content

// In finds blobs in one repository of a registry.
func In(client *registry.Client, path string) Blobs {
	return func(blob ocispec.Descriptor) oci.Content { return client.Blob(path, blob) }
}

// File returns the one file of a release or a map.
func File(ctx context.Context, blobs Blobs, manifest oci.Blob, name string) ([]byte, error) {
	links, err := oci.ParseLinks(manifest)
	if err != nil {
		return nil, registry.Errorf(ErrMismatch, "%w", err)
	}
	if len(links.Layers) == 0 {
		return nil, registry.Errorf(ErrMismatch, "manifest %s holds no %s", manifest.Digest, name)
	}
	layer, err := oci.ReadAll(ctx, links.Layers[0], blobs(links.Layers[0]), 2*MaxSize)
	if err != nil {
		return nil, MissingAsIncomplete(err, links.Layers[0].Digest)
	}
	var file bytes.Buffer
	if err := oci.ReadLayer(&file, bytes.NewReader(layer.Data), name, MaxSize); err != nil {
		return nil, registry.Errorf(ErrMismatch, "%w", err)
	}
	return file.Bytes(), nil
}

// Map decodes a version map, which must be the one that the tag names.
func Map(ctx context.Context, blobs Blobs, manifest oci.Blob, tag string) (*versionmap.Map, error) {
	data, err := File(ctx, blobs, manifest, names.MapFile)
	if err != nil {
		return nil, err
	}
	m, err := versionmap.Decode(data)
	if err != nil {
		return nil, err
	}
	if names.MapTag(m.Channel, m.Revision) != tag {
		return nil, registry.Errorf(ErrMismatch, "the tag holds revision %d of channel %s instead; remove the tag", m.Revision, m.Channel)
	}
	return m, nil
}

// MissingAsIncomplete is for content that something else names, whose absence is not a plain "not found".
func MissingAsIncomplete(err error, d digest.Digest) error {
	switch {
	case errors.Is(err, registry.ErrNotFound):
		return registry.Errorf(ErrIncomplete, "%s is missing from the registry; load the bundle again", d)
	case errors.Is(err, oci.ErrCorrupt):
		return registry.Errorf(ErrIncomplete, "%w", err)
	}
	return err
}
