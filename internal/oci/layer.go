package oci

import (
	"archive/tar"
	"fmt"
	"io"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
)

// Layer is an image layer that holds one file.
type Layer struct {
	ocispec.Descriptor
	// DiffID is the digest of the uncompressed tar.
	DiffID digest.Digest
}

// Header describes a file in a tar archive with nothing that differs between two builds.
// The format is GNU because oras reads a PAX entry of 8 GiB or more as empty.
func Header(name string, mode, size int64) *tar.Header {
	return &tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: mode, Size: size, ModTime: time.Unix(0, 0), Format: tar.FormatGNU}
}

// WriteLayer writes one file as a tar+gzip layer, the only kind of blob that every registry takes.
func WriteLayer(w io.Writer, header *tar.Header, file io.Reader, gzipLevel int) (Layer, error) {
	packed, unpacked := digest.SHA256.Digester(), digest.SHA256.Digester()
	var size counter
	zipper, err := gzip.NewWriterLevel(io.MultiWriter(w, packed.Hash(), &size), gzipLevel)
	if err != nil {
		return Layer{}, err
	}
	archive := tar.NewWriter(io.MultiWriter(zipper, unpacked.Hash()))
	if err := archive.WriteHeader(header); err != nil {
		return Layer{}, err
	}
	if _, err := io.Copy(archive, file); err != nil {
		return Layer{}, err
	}
	if err := archive.Close(); err != nil {
		return Layer{}, err
	}
	if err := zipper.Close(); err != nil {
		return Layer{}, err
	}
	return Layer{ocispec.Descriptor{MediaType: ocispec.MediaTypeImageLayerGzip, Digest: packed.Digest(), Size: int64(size)}, unpacked.Digest()}, nil
}

type counter int64

func (c *counter) Write(p []byte) (int, error) {
	*c += counter(len(p))
	return len(p), nil
}

// ReadLayer copies the file of a layer to w. It must have the given name and a size within the limit.
// The layer is read to its end, so with a verified reader a nil result means that the file is genuine.
func ReadLayer(w io.Writer, layer io.Reader, name string, limit int64) error {
	unpackErr := unpack(w, layer, name, limit)
	// Damage shows first as bad gzip data, and the digest tells the real cause.
	if err := Discard(layer); err != nil {
		return err
	}
	return unpackErr
}

func unpack(w io.Writer, layer io.Reader, name string, limit int64) error {
	unzipped, err := gzip.NewReader(layer)
	if err != nil {
		return fmt.Errorf("unpack %s: %w", name, err)
	}
	archive := tar.NewReader(unzipped)
	header, err := archive.Next()
	switch {
	case err != nil:
		return fmt.Errorf("unpack %s: %w", name, err)
	case header.Name != name || header.Typeflag != tar.TypeReg:
		return fmt.Errorf("the layer holds %.80q, not the file %s", header.Name, name)
	case header.Size > limit:
		return fmt.Errorf("%s is over the limit of %d MiB", name, limit>>20)
	}
	_, err = io.CopyN(w, archive, header.Size)
	return err
}

// NewImage makes the manifest and the configuration of an image with the given layers.
func NewImage(platform ocispec.Platform, layers ...Layer) (manifest, config Blob, err error) {
	image := ocispec.Image{Platform: platform, RootFS: ocispec.RootFS{Type: "layers"}}
	var descriptors []ocispec.Descriptor
	for _, layer := range layers {
		image.RootFS.DiffIDs = append(image.RootFS.DiffIDs, layer.DiffID)
		descriptors = append(descriptors, layer.Descriptor)
	}
	if config, err = NewJSON(ocispec.MediaTypeImageConfig, image); err != nil {
		return Blob{}, Blob{}, err
	}
	manifest, err = NewManifest(config.Descriptor, descriptors...)
	return manifest, config, err
}

// NoPlatform is the platform of an image that holds data and cannot run.
func NoPlatform() ocispec.Platform { return ocispec.Platform{OS: "unknown", Architecture: "unknown"} }
