// Package corpus makes the images that the benchmark moves: an OCI layout for each, all over one folder of blobs.
package corpus

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
)

const (
	blobsDir = "blobs/sha256"
	listFile = "images.json"
)

// Source writes blobs into a folder, each under its hex digest, and returns the images that they make up.
type Source func(ctx context.Context, blobs string) ([]Image, error)

// Image is a manifest or an index under a name. A Source leaves Manifests and Blobs to Write.
type Image struct {
	Repository, Tag  string
	Root             ocispec.Descriptor
	Manifests, Blobs []ocispec.Descriptor
}

// Blob is a layer or a config, with the first repository that has it.
type Blob struct {
	ocispec.Descriptor
	Repository string
}

// Corpus is a folder that Write has filled. Its lists have the largest first, which suits a parallel tool best.
type Corpus struct {
	Dir    string
	Images []Image
	Unique []Blob
}

// Write fills an empty folder, which may be renamed afterwards.
func Write(ctx context.Context, dir string, source Source) error {
	c := Corpus{Dir: dir}
	if err := os.MkdirAll(c.BlobDir(), 0o750); err != nil {
		return err
	}
	images, err := source(ctx, c.BlobDir())
	if err != nil {
		return err
	}
	for i := range images {
		if err := errors.Join(c.gather(&images[i], images[i].Root), c.writeLayout(images[i])); err != nil {
			return err
		}
	}
	slices.SortStableFunc(images, func(a, b Image) int { return cmp.Compare(b.size(), a.size()) })
	list, err := json.Marshal(images)
	return errors.Join(err, os.WriteFile(filepath.Join(dir, listFile), list, 0o600))
}

// Open reads the list of a corpus.
func Open(dir string) (*Corpus, error) {
	list, err := os.ReadFile(filepath.Join(dir, listFile))
	if err != nil {
		return nil, err
	}
	c := &Corpus{Dir: dir}
	if err := json.Unmarshal(list, &c.Images); err != nil {
		return nil, fmt.Errorf("read the corpus in %s: %w", dir, err)
	}
	seen := map[digest.Digest]bool{}
	for _, image := range c.Images {
		for _, blob := range image.Blobs {
			if !seen[blob.Digest] {
				seen[blob.Digest], c.Unique = true, append(c.Unique, Blob{blob, image.Repository})
			}
		}
	}
	slices.SortStableFunc(c.Unique, func(a, b Blob) int { return cmp.Compare(b.Size, a.Size) })
	return c, nil
}

// BlobDir holds every blob and manifest under its hex digest.
func (c *Corpus) BlobDir() string { return filepath.Join(c.Dir, blobsDir) }

// Path names the file of a blob.
func (c *Corpus) Path(d digest.Digest) string { return filepath.Join(c.BlobDir(), d.Encoded()) }

// Layout names the OCI layout that holds the image alone, under its tag.
func (c *Corpus) Layout(i Image) string { return filepath.Join(c.Dir, "layouts", i.Name()) }

// UniqueBytes counts each layer and config once.
func (c *Corpus) UniqueBytes() (total int64) {
	for _, blob := range c.Unique {
		total += blob.Size
	}
	return total
}

// Name is fit for a folder, and differs between the images of a corpus.
func (i Image) Name() string { return filepath.Base(i.Repository) + "-" + i.Tag }

func (i Image) size() (total int64) {
	for _, blob := range i.Blobs {
		total += blob.Size
	}
	return total
}

func (c *Corpus) gather(image *Image, manifest ocispec.Descriptor) error {
	l, err := readLinks(c.Path(manifest.Digest))
	image.Manifests, image.Blobs = append(image.Manifests, manifest), append(image.Blobs, l.Layers...)
	if l.Config != nil {
		image.Blobs = append(image.Blobs, *l.Config)
	}
	for _, child := range l.Manifests {
		err = errors.Join(err, c.gather(image, child))
	}
	return err
}

func (c *Corpus) writeLayout(image Image) error {
	dir, root := c.Layout(image), image.Root
	root.Annotations = map[string]string{ocispec.AnnotationRefName: image.Tag}
	index, err := json.Marshal(ocispec.Index{Versioned: schema, MediaType: ocispec.MediaTypeImageIndex, Manifests: []ocispec.Descriptor{root}})
	return errors.Join(err, os.MkdirAll(dir, 0o750),
		os.WriteFile(filepath.Join(dir, ocispec.ImageIndexFile), index, 0o600),
		os.WriteFile(filepath.Join(dir, ocispec.ImageLayoutFile), []byte(`{"imageLayoutVersion":"1.0.0"}`), 0o600),
		os.Symlink("../../blobs", filepath.Join(dir, "blobs")))
}

// links is what a manifest or an index names.
type links struct {
	Config            *ocispec.Descriptor
	Layers, Manifests []ocispec.Descriptor
}

func readLinks(file string) (l links, err error) {
	data, err := os.ReadFile(file)
	if err == nil {
		err = json.Unmarshal(data, &l)
	}
	return l, err
}
