package host

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"runtime"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/shturval-updater/shturval-updater/internal/host/hosttask"
	"github.com/shturval-updater/shturval-updater/internal/oci"
	"github.com/shturval-updater/shturval-updater/internal/oci/registry"
)

var errNoBinary = errors.New("its image has no binary of that name")

// fetchBinary copies the binary out of one of kubeadm's images. The container runtime has the image too,
// but would run it only in a pod, and the kubelet removes each pod that it does not know.
func fetchBinary(ctx context.Context, mirror *registry.Client, image hosttask.Image, file string) error {
	name, _ := componentOf(image)
	layers, err := layersOf(ctx, mirror, name, image.Digest.String())
	if err != nil {
		return err
	}
	for _, layer := range slices.Backward(layers) {
		found := false
		err := mirror.Blob(name, layer)(ctx, func(r io.Reader) (err error) {
			found, err = extractBinary(r, layer.MediaType, name, file)
			// Only the end of the layer shows that it is the release's.
			return errors.Join(oci.Discard(r), err)
		})
		if err != nil || found {
			return err
		}
	}
	return errNoBinary
}

func layersOf(ctx context.Context, mirror *registry.Client, name, pin string) ([]ocispec.Descriptor, error) {
	manifest, err := mirror.Manifest(ctx, name, pin)
	if err != nil {
		return nil, err
	} else if manifest.Digest.String() != pin {
		return nil, fmt.Errorf("the mirror gives %s for %s", manifest.Digest, pin)
	}
	links, err := oci.ParseLinks(manifest)
	for _, m := range links.Manifests {
		if m.Platform != nil && m.Platform.OS == runtime.GOOS && m.Platform.Architecture == runtime.GOARCH {
			return layersOf(ctx, mirror, name, m.Digest.String())
		}
	}
	return links.Layers, err
}

func extractBinary(layer io.Reader, mediaType, name, file string) (found bool, err error) {
	switch {
	case strings.HasSuffix(mediaType, "gzip"):
		if layer, err = gzip.NewReader(layer); err != nil {
			return false, err
		}
	case strings.HasSuffix(mediaType, "zstd"):
		decoder, err := zstd.NewReader(layer, zstd.WithDecoderConcurrency(1))
		if err != nil {
			return false, err
		}
		defer decoder.Close()
		layer = decoder
	}
	for archive := tar.NewReader(layer); ; {
		switch header, err := archive.Next(); {
		case errors.Is(err, io.EOF):
			return false, nil
		case err != nil:
			return false, err
		case header.Typeflag == tar.TypeReg && header.Mode&0o100 != 0 && path.Base(header.Name) == name:
			return true, copyBinary(file, archive)
		}
	}
}
