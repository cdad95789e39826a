package oci

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/specs-go"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
)

// MaxManifestSize is the size up to which registries accept manifests.
const MaxManifestSize = 4 << 20

// MaxManifestsSize bounds the manifests of one image or one bundle together, as they are kept in memory.
const MaxManifestsSize = 64 << 20

const (
	dockerManifest = "application/vnd.docker.distribution.manifest.v2+json"
	dockerIndex    = "application/vnd.docker.distribution.manifest.list.v2+json"
)

// ManifestTypes lists the media types of manifests and indexes.
func ManifestTypes() []string {
	return []string{ocispec.MediaTypeImageManifest, ocispec.MediaTypeImageIndex, dockerManifest, dockerIndex}
}

// Links is what a manifest or an index points at.
type Links struct {
	Manifests []ocispec.Descriptor `json:"manifests"`
	Config    *ocispec.Descriptor  `json:"config"`
	Layers    []ocispec.Descriptor `json:"layers"`
	// Subject is the manifest that a referrer, such as a signature, is about.
	Subject *ocispec.Descriptor `json:"subject"`
}

// ParseLinks reads a manifest or an index.
func ParseLinks(manifest Blob) (Links, error) {
	if !slices.Contains(ManifestTypes(), manifest.MediaType) {
		return Links{}, fmt.Errorf("manifest %s has the type %q, which is neither OCI nor Docker schema 2", manifest.Digest, manifest.MediaType)
	}
	var links Links
	if err := json.Unmarshal(manifest.Data, &links); err != nil {
		return Links{}, fmt.Errorf("read manifest %s: %w", manifest.Digest, err)
	}
	for _, link := range slices.Concat(links.Manifests, links.Blobs()) {
		if err := Validate(link); err != nil {
			return Links{}, fmt.Errorf("read manifest %s: %w", manifest.Digest, err)
		}
	}
	return links, nil
}

// Blobs returns the configuration and the layers, except those that are served from
// their vendor's site and never from a registry, such as old Windows base layers.
func (l Links) Blobs() []ocispec.Descriptor {
	var blobs []ocispec.Descriptor
	if l.Config != nil {
		blobs = append(blobs, *l.Config)
	}
	for _, layer := range l.Layers {
		foreign := strings.Contains(layer.MediaType, ".foreign.") || strings.Contains(layer.MediaType, ".nondistributable.")
		if !foreign || len(layer.URLs) == 0 {
			blobs = append(blobs, layer)
		}
	}
	return blobs
}

// NewManifest makes an OCI 1.0 image manifest.
func NewManifest(config ocispec.Descriptor, layers ...ocispec.Descriptor) (Blob, error) {
	return NewJSON(ocispec.MediaTypeImageManifest, ocispec.Manifest{
		Versioned: specs.Versioned{SchemaVersion: 2},
		MediaType: ocispec.MediaTypeImageManifest,
		Config:    config,
		Layers:    layers,
	})
}

// NewIndex makes an OCI image index.
func NewIndex(manifests []ocispec.Descriptor) (Blob, error) {
	return NewJSON(ocispec.MediaTypeImageIndex, ocispec.Index{
		Versioned: specs.Versioned{SchemaVersion: 2},
		MediaType: ocispec.MediaTypeImageIndex,
		Manifests: manifests,
	})
}

// NewJSON makes a blob of a value's JSON form.
func NewJSON(mediaType string, value any) (Blob, error) {
	data, err := json.Marshal(value)
	return NewBlob(mediaType, data), err
}

// AsReferrer describes a manifest as a list of referrers does. The subject is empty if it has none.
func AsReferrer(manifest Blob) (entry ocispec.Descriptor, subject digest.Digest) {
	var parsed ocispec.Manifest
	if json.Unmarshal(manifest.Data, &parsed) != nil || parsed.Subject == nil {
		return ocispec.Descriptor{}, ""
	}
	return ocispec.Descriptor{
		MediaType: manifest.MediaType, Digest: manifest.Digest, Size: manifest.Size,
		ArtifactType: cmp.Or(parsed.ArtifactType, parsed.Config.MediaType), Annotations: parsed.Annotations,
	}, parsed.Subject.Digest
}
