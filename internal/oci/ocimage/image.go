// Package ocimage builds a container image around one static binary, without Docker and
// without a base image. The same binaries always give the same digest.
package ocimage

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/klauspost/compress/gzip"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
)

// user is the conventional "nonroot" account. It is numeric so that runAsNonRoot can check it.
const user = "65532:65532"

// Spec describes an image.
type Spec struct {
	// Name is the binary's name in the image. "updater" gives the entrypoint /updater.
	Name string
	// Binaries maps a platform, such as "linux/amd64", to the binary's file.
	Binaries map[string]string
	// Tags each get an index of their own, with the tag as the version label. They share their layers.
	Tags []string
}

// Write makes dir an OCI layout that names one multi-platform index for each tag, and nothing else.
func Write(dir string, spec Spec) error {
	if len(spec.Binaries) == 0 || len(spec.Tags) == 0 {
		return errors.New("an image needs a binary and a tag")
	}
	layers := map[string]v1.Layer{}
	for platform, binary := range spec.Binaries {
		layer, err := binaryLayer(spec.Name, binary)
		if err != nil {
			return fmt.Errorf("pack the binary for %s: %w", platform, err)
		}
		layers[platform] = layer
	}
	var root v1.ImageIndex = empty.Index
	for _, tag := range spec.Tags {
		index, err := newIndex(spec.Name, tag, layers)
		if err != nil {
			return err
		}
		root = mutate.AppendManifests(root, mutate.IndexAddendum{
			Add:        index,
			Descriptor: v1.Descriptor{Annotations: map[string]string{ocispec.AnnotationRefName: tag}},
		})
	}
	if _, err := layout.Write(dir, root); err != nil {
		return fmt.Errorf("write %s: %w", dir, err)
	}
	return nil
}

func newIndex(name, version string, layers map[string]v1.Layer) (v1.ImageIndex, error) {
	index := mutate.IndexMediaType(empty.Index, types.OCIImageIndex)
	for _, text := range slices.Sorted(maps.Keys(layers)) {
		platform, err := v1.ParsePlatform(text)
		if err != nil || platform.OS == "" || platform.Architecture == "" {
			return nil, fmt.Errorf("%q is not a platform such as linux/amd64", text)
		}
		image, err := newImage(name, version, platform, layers[text])
		if err != nil {
			return nil, fmt.Errorf("build the image for %s: %w", text, err)
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: platform}})
	}
	return index, nil
}

func newImage(name, version string, platform *v1.Platform, layer v1.Layer) (v1.Image, error) {
	base := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	base, err := mutate.ConfigFile(base, &v1.ConfigFile{
		OS:           platform.OS,
		Architecture: platform.Architecture,
		Variant:      platform.Variant,
		RootFS:       v1.RootFS{Type: "layers"},
		Config: v1.Config{
			Entrypoint: []string{"/" + name},
			User:       user,
			Labels:     map[string]string{ocispec.AnnotationTitle: name, ocispec.AnnotationVersion: version},
		},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(base, layer)
}

// binaryLayer holds the binary and an empty /tmp, with no times or owners from this machine.
func binaryLayer(name, file string) (v1.Layer, error) {
	binary, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	var packed bytes.Buffer
	zipped := gzip.NewWriter(&packed)
	archive := tar.NewWriter(zipped)
	if err := errors.Join(
		archive.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: "tmp/", Mode: 0o1777}),
		archive.WriteHeader(&tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: 0o755, Size: int64(len(binary))}),
	); err != nil {
		return nil, err
	}
	_, err = archive.Write(binary)
	if err := errors.Join(err, archive.Close(), zipped.Close()); err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(packed.Bytes())), nil }
	return tarball.LayerFromOpener(open, tarball.WithMediaType(types.OCILayer))
}
