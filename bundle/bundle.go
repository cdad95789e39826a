package bundle

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/shturval-updater/shturval-updater/internal/oci"
	"github.com/shturval-updater/shturval-updater/versionmap"
)

// Bundle is a set of signed releases and version maps, with all that the releases name.
// It comes from Open or Build. It holds the metadata, and reads blobs from where they are when they are needed.
type Bundle struct {
	// name is how messages call the bundle.
	name  string
	index []byte
	blobs map[digest.Digest]storedBlob
	// inFile means that the blobs lie in a file that may have been damaged on its way.
	inFile bool
	close  func() error

	documents []document
	// nodes lists the manifests of the releases' artifacts, children before their index.
	nodes []node
}

type storedBlob struct {
	size    int64
	content oci.Content
}

// node is a manifest or an index in one repository.
type node struct {
	path     string
	manifest oci.Blob
	links    oci.Links
	// height is 0 for a manifest. An index is higher than all its children.
	height int
}

// document is a release or a version map, with its signatures.
type document struct {
	node
	tag        string
	signatures node
	release    *Release
	versions   *versionmap.Map
}

func (d document) String() string {
	if d.path == releasePath {
		return "release " + d.tag
	}
	return "version map " + d.tag
}

// Close releases the bundle's file, or the temporary files of its build.
func (b *Bundle) Close() error { return b.close() }

func (b *Bundle) content(blob ocispec.Descriptor) oci.Content {
	if stored, ok := b.blobs[blob.Digest]; ok && stored.size == blob.Size {
		return stored.content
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
	for _, d := range b.documents {
		if d.release != nil {
			contents.Releases = append(contents.Releases, ReleaseEntry{d.manifest.Digest, *d.release})
		} else {
			contents.Maps = append(contents.Maps, MapEntry{d.manifest.Digest, *d.versions})
		}
	}
	for _, blob := range b.blobs {
		contents.Size += blob.size
	}
	return contents
}

// Verify makes sure that one of the keys has signed each release and map, and that every blob is intact.
// onProgress may be nil.
func (b *Bundle) Verify(ctx context.Context, keys Keys, onProgress func(Progress)) error {
	if len(keys) == 0 {
		return errors.New("verifying a bundle needs a public key")
	}
	if err := b.checkSignatures(ctx, keys); err != nil {
		return err
	}
	blobs := b.ordered()
	meter := startMeter(onProgress, "Verifying "+b.name, totalSize(blobs))
	return each(ctx, localConcurrency, blobs, func(ctx context.Context, blob ocispec.Descriptor) error {
		return meter.watch(b.checked(blob))(ctx, oci.Discard)
	})
}

func (b *Bundle) checkSignatures(ctx context.Context, keys Keys) error {
	for _, d := range b.documents {
		// A damaged signature must not be reported as a missing one.
		for _, layer := range d.signatures.links.Layers {
			if err := b.checked(layer)(ctx, oci.Discard); err != nil {
				return err
			}
		}
		result, err := judge(ctx, b.content, d.signatures.links.Layers, d.manifest.Digest, keys)
		if err != nil {
			return err
		}
		if err := result.err(); err != nil {
			return fmt.Errorf("%s: %s: %w", b.name, d, err)
		}
	}
	return nil
}

// ordered lists every blob once, in a fixed order, with what describes the bundle before the layers.
func (b *Bundle) ordered() []ocispec.Descriptor {
	var blobs []ocispec.Descriptor
	for _, d := range b.documents {
		blobs = append(blobs, d.manifest.Descriptor, d.signatures.manifest.Descriptor)
		blobs = append(append(blobs, d.links.Blobs()...), d.signatures.links.Blobs()...)
	}
	for _, n := range b.nodes {
		blobs = append(blobs, n.manifest.Descriptor)
	}
	for _, n := range b.nodes {
		blobs = append(blobs, n.links.Blobs()...)
	}
	seen := map[digest.Digest]bool{}
	return slices.DeleteFunc(blobs, func(blob ocispec.Descriptor) bool {
		repeated := seen[blob.Digest]
		seen[blob.Digest] = true
		return repeated
	})
}

func totalSize(blobs []ocispec.Descriptor) (size int64) {
	for _, blob := range blobs {
		size += blob.Size
	}
	return size
}
