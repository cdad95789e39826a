package bundle

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/shturval-updater/shturval-updater/internal/base/atomicfile"
	"github.com/shturval-updater/shturval-updater/internal/base/parallel"
	"github.com/shturval-updater/shturval-updater/internal/oci"
	"github.com/shturval-updater/shturval-updater/internal/oci/imagesource"
	"github.com/shturval-updater/shturval-updater/internal/release/bundleformat"
	"github.com/shturval-updater/shturval-updater/internal/release/stored"
)

// Chart returns a chart's .tgz archive, checked against its digest.
func (r *Repository) Chart(ctx context.Context, c Chart) ([]byte, error) {
	links, err := r.links(ctx, c.Path, c.Digest)
	if err != nil {
		return nil, fmt.Errorf("fetch chart %s: %w", c.Reference(), err)
	}
	layer, err := bundleformat.ChartLayer(links)
	if err != nil {
		return nil, fmt.Errorf("fetch chart %s: %w", c.Reference(), err)
	}
	archive, err := oci.ReadAll(ctx, layer, r.client.Blob(c.Path, layer), bundleformat.MaxChartSize)
	if err != nil {
		return nil, fmt.Errorf("fetch chart %s: %w", c.Reference(), stored.MissingAsIncomplete(err, layer.Digest))
	}
	return archive.Data, nil
}

// Programs writes kubeadm, kubelet and kubectl into dir, which it creates if need be. Each is checked
// against its digest before it appears under its name. Only the artifact's Path and Digest are used.
func (r *Repository) Programs(ctx context.Context, a Artifact, dir string) error {
	links, err := r.links(ctx, a.Path, a.Digest)
	if err != nil {
		return fmt.Errorf("fetch binaries %s: %w", a.Reference(), err)
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	return parallel.Each(ctx, len(bundleformat.BinaryNames), bundleformat.BinaryNames, func(ctx context.Context, name string) error {
		if err := r.binary(ctx, a.Path, links.Layers, dir, name); err != nil {
			return fmt.Errorf("fetch %s from %s: %w", name, a.Reference(), err)
		}
		return nil
	})
}

// HostFiles writes the files of a host component or script into dir, as Programs does.
func (r *Repository) HostFiles(ctx context.Context, a Artifact, dir string) error {
	links, err := r.links(ctx, a.Path, a.Digest)
	if err != nil {
		return fmt.Errorf("fetch %s: %w", a.Reference(), err)
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	for _, layer := range links.Layers {
		name, _ := strings.CutSuffix(layer.Annotations[ocispec.AnnotationTitle], bundleformat.BinaryTitle(""))
		if !bundleformat.HostFileName.MatchString(name) {
			return fmt.Errorf("%s holds %.80q, which is no name for a binary", a.Reference(), name)
		}
		if err := r.binary(ctx, a.Path, links.Layers, dir, name); err != nil {
			return fmt.Errorf("fetch %s from %s: %w", name, a.Reference(), err)
		}
	}
	return nil
}

func (r *Repository) binary(ctx context.Context, path string, layers []ocispec.Descriptor, dir, name string) error {
	i := slices.IndexFunc(layers, func(layer ocispec.Descriptor) bool {
		return layer.Annotations[ocispec.AnnotationTitle] == bundleformat.BinaryTitle(name)
	})
	if i < 0 {
		return errors.New("the artifact holds no such binary")
	}
	err := r.client.Blob(path, layers[i])(ctx, func(layer io.Reader) error {
		return atomicfile.Write(filepath.Join(dir, name), 0o755, func(file *os.File) error {
			return oci.ReadLayer(file, layer, name, bundleformat.MaxBinarySize)
		})
	})
	return stored.MissingAsIncomplete(err, layers[i].Digest)
}

// Platforms lists the platforms that an image is for, such as "linux/amd64". It is empty if the image names none.
func (r *Repository) Platforms(ctx context.Context, a Artifact) ([]string, error) {
	links, err := r.links(ctx, a.Path, a.Digest)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", a.Reference(), err)
	}
	platforms, err := imagesource.PlatformsOf(ctx, links, stored.In(r.client, a.Path))
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", a.Reference(), stored.MissingAsIncomplete(err, links.Config.Digest))
	}
	return platforms, nil
}

func (r *Repository) links(ctx context.Context, path string, d digest.Digest) (oci.Links, error) {
	// Anything but a digest would be taken for a tag, and go unverified.
	if err := d.Validate(); err != nil {
		return oci.Links{}, err
	}
	manifest, err := r.client.Manifest(ctx, path, d.String())
	if err != nil {
		return oci.Links{}, stored.MissingAsIncomplete(err, d)
	}
	return oci.ParseLinks(manifest)
}

// maxPrefetched bounds what is read ahead into memory, as anybody may attach anything to a release.
const maxPrefetched = 4 << 20

// prefetched reads a small blob from now on, and only once. After a failure, the content is read anew when it is used.
// Over a long link, a small release costs more in round trips than in bytes.
func prefetched(ctx context.Context, blob ocispec.Descriptor, content oci.Content) oci.Content {
	fetch := parallel.Ahead(func() (oci.Blob, error) { return oci.ReadAll(ctx, blob, content, maxPrefetched) })
	return func(ctx context.Context, read func(io.Reader) error) error {
		if fetched, err := fetch(); err == nil {
			return fetched.Content(ctx, read)
		}
		return content(ctx, read)
	}
}
