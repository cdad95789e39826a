package imagesource

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/shturval-updater/shturval-updater/internal/oci"
)

// FromDockerArchive reads what `docker save` wrote. If that is several images, it takes the one named ref.
// Such an archive has no registry manifest, so the image gets a new one.
func FromDockerArchive(path, ref string) (Image, error) {
	image, err := savedImage(path, ref)
	if err != nil {
		return Image{}, fmt.Errorf("read it as the output of docker save: %w", err)
	}
	manifest, manifestErr := image.RawManifest()
	mediaType, typeErr := image.MediaType()
	if err := errors.Join(manifestErr, typeErr); err != nil {
		return Image{}, err
	}
	return Image{
		Root: oci.NewBlob(string(mediaType), manifest),
		Manifest: func(context.Context, ocispec.Descriptor) (oci.Blob, error) {
			return oci.Blob{}, errors.New("the output of docker save holds no index")
		},
		Blob: func(blob ocispec.Descriptor) oci.Content {
			return oci.Opened(blob, func() (io.ReadCloser, error) { return savedBlob(image, blob) })
		},
	}, nil
}

func savedImage(path, ref string) (v1.Image, error) {
	entries, err := scanSaved(path)
	if err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return os.Open(path) }
	contents, err := tarball.LoadManifest(open)
	if err != nil {
		return nil, err
	}
	if err := entries.checkImages(contents); err != nil {
		return nil, err
	}
	if len(contents) == 1 {
		return tarball.Image(open, nil)
	}
	tagged, _, _ := strings.Cut(ref, "@")
	tag, err := name.NewTag(tagged)
	if err != nil {
		return nil, err
	}
	return tarball.Image(open, &tag)
}

func savedBlob(image v1.Image, blob ocispec.Descriptor) (io.ReadCloser, error) {
	layer, err := partial.ConfigLayer(image)
	if err != nil {
		return nil, err
	}
	hash := v1.Hash{Algorithm: blob.Digest.Algorithm().String(), Hex: blob.Digest.Encoded()}
	if config, err := layer.Digest(); err != nil || config != hash {
		if layer, err = image.LayerByDigest(hash); err != nil {
			return nil, err
		}
	}
	return layer.Compressed()
}
