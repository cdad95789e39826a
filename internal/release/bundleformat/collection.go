package bundleformat

import (
	"context"
	"io"
	"sync"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/shturval-updater/shturval-updater/internal/oci"
	"github.com/shturval-updater/shturval-updater/internal/oci/imagesource"
)

// Collection gathers the content of a bundle that is in no file yet. It is safe for concurrent use.
type Collection struct {
	mu sync.Mutex
	// Blobs and Entries may be read once nothing is being added.
	Blobs   map[digest.Digest]StoredBlob
	Entries map[string]ocispec.Descriptor
}

// NewCollection returns an empty one.
func NewCollection() *Collection {
	return &Collection{Blobs: map[digest.Digest]StoredBlob{}, Entries: map[string]ocispec.Descriptor{}}
}

// Put adds a blob that can be resumed.
func (c *Collection) Put(d digest.Digest, blob StoredBlob) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.Blobs[d] = blob
}

// Add adds a blob that is read when it is needed.
func (c *Collection) Add(blob ocispec.Descriptor, content oci.Content) {
	c.Put(blob.Digest, StoredBlob{Size: blob.Size, Content: content})
}

// AddBlobs adds blobs that are in memory.
func (c *Collection) AddBlobs(blobs ...oci.Blob) {
	for _, blob := range blobs {
		c.Add(blob.Descriptor, blob.Content)
	}
}

// Name enters a manifest in the layout's index. Names must be unique there, so they hold the
// repository. The tag follows a slash, because oras takes all up to the last colon for the file's name.
func (c *Collection) Name(repository, tag string, manifest ocispec.Descriptor) {
	c.mu.Lock()
	defer c.mu.Unlock()
	name := repository + "/" + tag
	c.Entries[name] = ocispec.Descriptor{
		MediaType: manifest.MediaType, Digest: manifest.Digest, Size: manifest.Size,
		Annotations: map[string]string{ocispec.AnnotationRefName: name},
	}
}

// Visitor adds an image to a repository, with its signatures. Its configurations and layers go to addBlob.
func (c *Collection) Visitor(repository string, addBlob func(ocispec.Descriptor, oci.Content)) imagesource.Visitor {
	return imagesource.Visitor{
		Manifest:   func(manifest oci.Blob) { c.AddBlobs(manifest) },
		Blob:       addBlob,
		Attachment: func(tag string, manifest ocispec.Descriptor) { c.Name(repository, tag, manifest) },
	}
}

// StoredBlob is a blob of a bundle, wherever it lies.
type StoredBlob struct {
	Size    int64
	Content oci.Content
	// Rest, if set, reads on from an offset, unchecked.
	Rest func(ctx context.Context, offset int64) io.ReadCloser
}
