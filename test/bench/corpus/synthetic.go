package corpus

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"

	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/specs-go"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
)

// Synthetic is copies times 60 images, each in a repository of its own. The copies share nothing.
// Scale multiplies the sizes of layers, and leaves their number and sharing as they are.
func Synthetic(copies int, scale float64) Source {
	groups := []string{"kube", "network", "storage", "monitoring", "platform/system"}
	return func(ctx context.Context, blobs string) ([]Image, error) {
		g := generator{blobs: blobs, scale: scale, layers: map[string]layer{}}
		var images []Image
		for i := range copies * len(platformShapes) {
			place := i % len(platformShapes)
			s, architectures := platformShapes[place], []string{"amd64"}
			s.base.name += fmt.Sprint(i / len(platformShapes))
			if place%8 == 3 {
				architectures = append(architectures, "arm64")
			}
			image := Image{Repository: fmt.Sprintf("%s/app%02d", groups[i%len(groups)], i), Tag: fmt.Sprintf("v1.%d.0", i)}
			var err error
			if image.Root, err = g.root(ctx, image.Repository, s, architectures); err != nil {
				return nil, err
			}
			images = append(images, image)
		}
		return images, nil
	}
}

// OneBlob is one image with one layer of scale times 9 GiB.
func OneBlob(scale float64) Source {
	return func(ctx context.Context, blobs string) ([]Image, error) {
		g := generator{blobs: blobs, scale: scale, layers: map[string]layer{}}
		root, err := g.manifest(ctx, "large/model", shape{scratch, []int64{9 << 30}}, "amd64")
		return []Image{{Repository: "large/model", Tag: "v1", Root: root}}, err
	}
}

type generator struct {
	blobs  string
	scale  float64
	layers map[string]layer
}

type layer struct {
	ocispec.Descriptor
	diffID digest.Digest
}

var schema = specs.Versioned{SchemaVersion: 2}

func (g generator) root(ctx context.Context, repository string, s shape, architectures []string) (ocispec.Descriptor, error) {
	index := ocispec.Index{Versioned: schema, MediaType: ocispec.MediaTypeImageIndex}
	for _, architecture := range architectures {
		manifest, err := g.manifest(ctx, repository, s, architecture)
		if err != nil || len(architectures) == 1 {
			return manifest, err
		}
		manifest.Platform = &ocispec.Platform{OS: "linux", Architecture: architecture}
		index.Manifests = append(index.Manifests, manifest)
	}
	return putJSON(g.blobs, index.MediaType, index)
}

func (g generator) manifest(ctx context.Context, repository string, s shape, architecture string) (ocispec.Descriptor, error) {
	manifest := ocispec.Manifest{Versioned: schema, MediaType: ocispec.MediaTypeImageManifest}
	config := ocispec.Image{Platform: ocispec.Platform{OS: "linux", Architecture: architecture}, RootFS: ocispec.RootFS{Type: "layers"}}
	for i, size := range slices.Concat(s.base.layers, s.own) {
		owner := repository
		if i < len(s.base.layers) {
			owner = s.base.name
		}
		l, err := g.layer(ctx, fmt.Sprintf("%s/%s/%d", owner, architecture, i), size)
		if err != nil {
			return ocispec.Descriptor{}, err
		}
		manifest.Layers, config.RootFS.DiffIDs = append(manifest.Layers, l.Descriptor), append(config.RootFS.DiffIDs, l.diffID)
	}
	var err error
	if manifest.Config, err = putJSON(g.blobs, ocispec.MediaTypeImageConfig, config); err != nil {
		return ocispec.Descriptor{}, err
	}
	return putJSON(g.blobs, manifest.MediaType, manifest)
}

func (g generator) layer(ctx context.Context, name string, size int64) (layer, error) {
	if l, made := g.layers[name]; made {
		return l, nil
	}
	file, err := os.Create(filepath.Join(g.blobs, "partial"))
	if err != nil {
		return layer{}, err
	}
	packed := digest.SHA256.Digester()
	diffID, err := writeLayer(ctx, io.MultiWriter(file, packed.Hash()), name, max(64, int64(float64(size)*g.scale)))
	written, seekErr := file.Seek(0, io.SeekCurrent)
	if err := errors.Join(err, seekErr, file.Close()); err != nil {
		return layer{}, err
	}
	g.layers[name] = layer{ocispec.Descriptor{MediaType: ocispec.MediaTypeImageLayerGzip, Digest: packed.Digest(), Size: written}, diffID}
	return g.layers[name], os.Rename(file.Name(), filepath.Join(g.blobs, packed.Digest().Encoded()))
}

// writeLayer streams a valid tar+gzip around noise that its name seeds, so it is as incompressible as a real layer.
func writeLayer(ctx context.Context, w io.Writer, name string, size int64) (digest.Digest, error) {
	zipper, err := gzip.NewWriterLevel(w, gzip.NoCompression)
	if err != nil {
		return "", err
	}
	plain, noise := digest.SHA256.Digester(), rand.NewChaCha8(sha256.Sum256([]byte(name)))
	archive := tar.NewWriter(io.MultiWriter(zipper, plain.Hash()))
	err = archive.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: size})
	for ; size > 0 && err == nil; size -= 16 * mib {
		_, err = io.CopyN(archive, noise, min(size, 16*mib))
		err = errors.Join(err, ctx.Err())
	}
	if err != nil {
		return "", err
	}
	err = errors.Join(archive.Close(), zipper.Close())
	return plain.Digest(), err
}

func putJSON[T ocispec.Index | ocispec.Manifest | ocispec.Image](blobs, mediaType string, value T) (ocispec.Descriptor, error) {
	data, err := json.Marshal(value)
	if err != nil {
		return ocispec.Descriptor{}, err
	}
	blob := ocispec.Descriptor{MediaType: mediaType, Digest: digest.FromBytes(data), Size: int64(len(data))}
	return blob, os.WriteFile(filepath.Join(blobs, blob.Digest.Encoded()), data, 0o600)
}
