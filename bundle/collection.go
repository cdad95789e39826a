package bundle

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"sync"

	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/specs-go"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/shturval-updater/shturval-updater/internal/imagesource"
	"github.com/shturval-updater/shturval-updater/internal/names"
	"github.com/shturval-updater/shturval-updater/internal/oci"
)

// collection gathers the content of a bundle that is in no file yet. It is safe for concurrent use.
type collection struct {
	mu      sync.Mutex
	blobs   map[digest.Digest]storedBlob
	entries map[string]ocispec.Descriptor
}

func newCollection() *collection {
	return &collection{blobs: map[digest.Digest]storedBlob{}, entries: map[string]ocispec.Descriptor{}}
}

func (c *collection) put(d digest.Digest, blob storedBlob) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.blobs[d] = blob
}

func (c *collection) add(blob ocispec.Descriptor, content oci.Content) {
	c.put(blob.Digest, storedBlob{size: blob.Size, content: content})
}

func (c *collection) addBlobs(blobs ...oci.Blob) {
	for _, blob := range blobs {
		c.add(blob.Descriptor, blob.Content)
	}
}

// name enters a manifest in the layout's index. Names must be unique there, so they hold the
// repository. The tag follows a slash, because oras takes all up to the last colon for the file's name.
func (c *collection) name(repository, tag string, manifest ocispec.Descriptor) {
	c.mu.Lock()
	defer c.mu.Unlock()
	name := repository + "/" + tag
	c.entries[name] = ocispec.Descriptor{
		MediaType: manifest.MediaType, Digest: manifest.Digest, Size: manifest.Size,
		Annotations: map[string]string{ocispec.AnnotationRefName: name},
	}
}

// nameArtifacts gives a tag that two releases use differently to the first, as a load does.
func (c *collection) nameArtifacts(release *Release) {
	for _, a := range release.Artifacts {
		tag := cmp.Or(a.Tag, names.DigestTag(a.Digest))
		if taken, ok := c.entries[a.Path+"/"+tag]; ok && taken.Digest != a.Digest {
			tag = names.DigestTag(a.Digest)
		}
		c.name(a.Path, tag, a.descriptor())
	}
}

// visitor adds an image to a repository, with its signatures. Its configurations and layers go to addBlob.
func (c *collection) visitor(repository string, addBlob func(ocispec.Descriptor, oci.Content)) imagesource.Visitor {
	return imagesource.Visitor{
		Manifest:   func(manifest oci.Blob) { c.addBlobs(manifest) },
		Blob:       addBlob,
		Attachment: func(tag string, manifest ocispec.Descriptor) { c.name(repository, tag, manifest) },
	}
}

// finish makes b the bundle of what was gathered.
func (c *collection) finish(ctx context.Context, b *Bundle, leftOut *delta) (err error) {
	all := index{Index: ocispec.Index{Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: ocispec.MediaTypeImageIndex}, Delta: leftOut}
	for _, name := range slices.Sorted(maps.Keys(c.entries)) {
		all.Manifests = append(all.Manifests, c.entries[name])
	}
	if b.index, err = json.Marshal(all); err != nil {
		return err
	}
	b.blobs = c.blobs
	return b.readIndex(ctx)
}
