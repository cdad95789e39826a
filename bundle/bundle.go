package bundle

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/shturval-updater/shturval-updater/internal/base/parallel"
	"github.com/shturval-updater/shturval-updater/internal/oci"
	"github.com/shturval-updater/shturval-updater/internal/oci/layouttar"
	"github.com/shturval-updater/shturval-updater/internal/oci/names"
	"github.com/shturval-updater/shturval-updater/internal/release/bundleformat"
	"github.com/shturval-updater/shturval-updater/versionmap"
)

// Bundle is a set of signed releases and version maps, with all that the releases name. It comes from
// Open, Download or package build. It holds the metadata, and reads blobs from where they are when they are needed.
type Bundle struct {
	// name is how messages call the bundle.
	name  string
	index []byte
	blobs map[digest.Digest]bundleformat.StoredBlob
	// file is set where the blobs lie in files, which may have been damaged on their way.
	file     *layouttar.Volumes
	sections map[digest.Digest]*io.SectionReader
	// remote means that the blobs are yet to come over a link that may be slow.
	remote bool
	close  func() error

	delta     *delta
	documents []document
	// nodes lists the manifests of the releases' artifacts and of all referrers, children before their index.
	nodes       []node
	attachments []attachment
	found       []ServiceImages
}

// node is a manifest or an index in one repository.
type node struct {
	path string
	// owner is how messages call the image or the document that the node belongs to.
	owner string
	// attached marks a signature or a referrer, which no release names.
	attached bool
	manifest oci.Blob
	links    oci.Links
}

// attachment is a manifest under one of the tags that are made from the digest of its subject:
// signatures, attestations, or the index of its referrers.
type attachment struct {
	node
	tag     string
	subject digest.Digest
}

func (a attachment) listsReferrers() bool { return a.tag == names.ReferrersTag(a.subject) }

// document is a release or a version map.
type document struct {
	node
	tag string
	// signatures holds the layers that may sign it.
	signatures []ocispec.Descriptor
	release    *Release
	versions   *versionmap.Map
}

func (d document) String() string {
	if d.path == names.ReleasePath {
		return "release " + d.tag
	}
	return "version map " + d.tag
}

// Close releases the bundle's file, or the temporary files of its build.
func (b *Bundle) Close() error { return b.close() }

func (b *Bundle) content(blob ocispec.Descriptor) oci.Content {
	if b.holds(blob) {
		return b.blobs[blob.Digest].Content
	}
	return func(context.Context, func(io.Reader) error) error { return missingBlob(blob) }
}

func missingBlob(blob ocispec.Descriptor) error {
	return fmt.Errorf("blob %s of %d bytes is missing", blob.Digest, blob.Size)
}

// Contents is what a bundle holds.
type Contents struct {
	Releases []ReleaseEntry `json:"releases"`
	Maps     []MapEntry     `json:"maps"`
	// Since is set in a delta: it is the release whose blobs are left out.
	Since string `json:"since,omitempty"`
	// Attachments counts the signatures, attestations and other referrers, but for the cosign tags of the
	// releases and maps. No key covers them.
	Attachments int `json:"attachments"`
	// Blobs counts the distinct manifests and blobs, and Size adds up their bytes.
	Blobs int   `json:"blobs"`
	Size  int64 `json:"size"`
}

// ReleaseEntry is a release and the digest of its manifest.
type ReleaseEntry struct {
	Digest digest.Digest `json:"digest"`
	Release
}

// MapEntry is a version map and the digest of its manifest.
type MapEntry struct {
	Digest digest.Digest `json:"digest"`
	versionmap.Map
}

// Contents describes the bundle. It says nothing of who signed it.
func (b *Bundle) Contents() Contents {
	contents := Contents{Releases: []ReleaseEntry{}, Maps: []MapEntry{}, Blobs: len(b.blobs)}
	if b.delta != nil {
		contents.Since = b.delta.Version
	}
	for _, d := range b.documents {
		if d.release != nil {
			contents.Releases = append(contents.Releases, ReleaseEntry{d.manifest.Digest, *d.release})
		} else {
			contents.Maps = append(contents.Maps, MapEntry{d.manifest.Digest, *d.versions})
		}
	}
	for _, a := range b.attachments {
		switch {
		case a.listsReferrers():
			contents.Attachments += len(a.links.Manifests)
		case !names.HoldsDocuments(a.path) || a.tag != names.SignatureTag(a.subject):
			contents.Attachments++
		}
	}
	for _, blob := range b.blobs {
		contents.Size += blob.Size
	}
	return contents
}

// Verify makes sure that one of the keys has signed each release and map, and that every blob is intact.
// onProgress may be nil.
func (b *Bundle) Verify(ctx context.Context, keys Keys, onProgress func(Progress)) error {
	if len(keys) == 0 {
		return errors.New("verifying a bundle needs a public key")
	}
	return diagnose(ctx, b.verify(ctx, keys, onProgress), onProgress)
}

func (b *Bundle) verify(ctx context.Context, keys Keys, onProgress func(Progress)) error {
	if err := b.checkSignatures(ctx, keys); err != nil {
		return err
	}
	blobs := b.ordered()
	meter := bundleformat.StartMeter(onProgress, "Verifying "+b.name, totalSize(blobs))
	return parallel.Each(ctx, localConcurrency, blobs, func(ctx context.Context, blob ocispec.Descriptor) error {
		return meter.Watch(b.checked(blob))(ctx, oci.Discard)
	})
}

func (b *Bundle) checkSignatures(ctx context.Context, keys Keys) error {
	for _, d := range b.documents {
		// A damaged signature must not be reported as a missing one.
		for _, layer := range d.signatures {
			if err := b.checked(layer)(ctx, oci.Discard); err != nil {
				return err
			}
		}
		result, err := judge(ctx, b.content, d.signatures, d.manifest.Digest, keys)
		if err != nil {
			return err
		}
		if err := result.err(); err != nil {
			return fmt.Errorf("%s: %s: %w", b.name, d, err)
		}
	}
	return nil
}

// everyNode lists what describes the bundle before the rest.
func (b *Bundle) everyNode() []node {
	var nodes []node
	for _, d := range b.documents {
		nodes = append(nodes, d.node)
	}
	for _, a := range b.attachments {
		nodes = append(nodes, a.node)
	}
	return append(nodes, b.nodes...)
}

// ordered lists every blob that the bundle holds once, in a fixed order, with the manifests and documents before the layers.
func (b *Bundle) ordered() []ocispec.Descriptor {
	var manifests, rest []ocispec.Descriptor
	for _, n := range b.everyNode() {
		manifests, rest = append(manifests, n.manifest.Descriptor), append(rest, n.links.Blobs()...)
	}
	seen := map[digest.Digest]bool{}
	return slices.DeleteFunc(append(manifests, rest...), func(blob ocispec.Descriptor) bool {
		repeated := seen[blob.Digest]
		seen[blob.Digest] = true
		return repeated || !b.holds(blob)
	})
}

func (b *Bundle) holds(blob ocispec.Descriptor) bool {
	stored, ok := b.blobs[blob.Digest]
	return ok && stored.Size == blob.Size
}

func totalSize(blobs []ocispec.Descriptor) (size int64) {
	for _, blob := range blobs {
		size += blob.Size
	}
	return size
}
