//go:build e2e && linux

package lab

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/shturval-updater/shturval-updater/test/binaries"
	"github.com/shturval-updater/shturval-updater/test/cache"
	"github.com/shturval-updater/shturval-updater/test/samples"
)

// image is a name, such as registry.k8s.io/pause:3.10, and the OCI layout that holds just that tag.
type image struct {
	ref, layout string
}

func (i image) name() string { return strings.TrimSuffix(path.Base(i.ref), ":"+i.tag()) }

func (i image) tag() string { return i.ref[strings.LastIndex(i.ref, ":")+1:] }

// Images builds the images that kubeadm wants for a Kubernetes version, around the real binaries.
func Images(ctx context.Context, kubernetes string) ([]samples.Image, error) {
	built, err := kubeadmImages(ctx, kubernetes)
	var images []samples.Image
	for _, i := range built {
		images = append(images, samples.Image{Ref: i.ref, From: "oci:" + i.layout + ":" + i.tag()})
	}
	return images, err
}

// KubeadmTags returns the tag that a version's kubeadm names for each image, such as "etcd".
func KubeadmTags(ctx context.Context, kubernetes string) (map[string]string, error) {
	images, err := listImages(ctx, kubernetes)
	tags := map[string]string{}
	for _, i := range images {
		tags[i.name()] = i.tag()
	}
	return tags, err
}

func listImages(ctx context.Context, kubernetes string) (images []image, err error) {
	dir, err := binaries.Kubernetes(ctx, kubernetes)
	if err != nil {
		return nil, err
	}
	refs, err := exec.CommandContext(ctx, filepath.Join(dir, "kubeadm"), "config", "images", "list", "--kubernetes-version", "v"+kubernetes).Output()
	if err != nil {
		return nil, fmt.Errorf("list the images of Kubernetes %s: %w", kubernetes, err)
	}
	for ref := range strings.FieldsSeq(string(refs)) {
		images = append(images, image{ref: ref})
	}
	return images, nil
}

func kubeadmImages(ctx context.Context, kubernetes string) ([]image, error) {
	images, err := listImages(ctx, kubernetes)
	for n, i := range images {
		r, err := recipeOf(ctx, i, kubernetes)
		if err == nil {
			images[n].layout, err = r.build(ctx)
		}
		if err != nil {
			return nil, fmt.Errorf("build %s: %w", i.ref, err)
		}
	}
	return images, err
}

func recipeOf(ctx context.Context, i image, kubernetes string) (r recipe, err error) {
	dir, err := cache.Path("lab/parts")
	if err != nil {
		return r, err
	}
	switch i.name() {
	case "pause":
	case "etcd":
		dir, err = etcdOf(i.tag()).Binaries(ctx)
	case "coredns":
		dir, err = coreDNS.Binaries(ctx)
	default:
		r.base = filepath.Join(dir, "base.tar")
		dir, err = binaries.Kubernetes(ctx, kubernetes)
	}
	r.tag, r.binary = i.tag(), filepath.Join(dir, i.name())
	return r, err
}

// recipe is an image of one binary, on a base layer unless the binary is static.
type recipe struct {
	tag, binary, base string
}

// build keeps the image under a name made from all that goes into it.
func (r recipe) build(ctx context.Context) (string, error) {
	config := r.config()
	layers, err := r.layers()
	if err != nil {
		return "", err
	}
	inputs := sha256.New()
	_, _ = fmt.Fprintln(inputs, config.Architecture, config.Config.Entrypoint, config.Config.Env, config.Config.Labels)
	for _, layer := range layers {
		inputs.Write(layer)
	}
	dir, err := cache.Path(fmt.Sprintf("lab/images/%s-%s-%.6x", filepath.Base(r.binary), r.tag, inputs.Sum(nil)))
	if err != nil {
		return "", err
	}
	return dir, cache.Fill(ctx, dir, func(partial string) error {
		image, err := assemble(config, layers)
		if err != nil {
			return err
		}
		out, err := layout.Write(partial, empty.Index)
		if err != nil {
			return err
		}
		return out.AppendImage(image, layout.WithAnnotations(map[string]string{ocispec.AnnotationRefName: r.tag}))
	})
}

func (r recipe) config() *v1.ConfigFile {
	return &v1.ConfigFile{OS: "linux", Architecture: runtime.GOARCH, RootFS: v1.RootFS{Type: "layers"}, Config: v1.Config{
		Entrypoint: []string{"/usr/local/bin/" + filepath.Base(r.binary)},
		Env:        []string{"PATH=/usr/local/bin:/usr/sbin"},
		// Two tags of CoreDNS hold the same binary, and must still be two images.
		Labels: map[string]string{ocispec.AnnotationVersion: r.tag},
	}}
}

// layers returns uncompressed tar files, with no times or owners from this machine.
func (r recipe) layers() ([][]byte, error) {
	binary, err := os.ReadFile(r.binary)
	if err != nil {
		return nil, err
	}
	var packed bytes.Buffer
	archive := tar.NewWriter(&packed)
	if err := archive.WriteHeader(&tar.Header{Name: "usr/local/bin/" + filepath.Base(r.binary), Mode: 0o755, Size: int64(len(binary))}); err != nil {
		return nil, err
	}
	_, err = archive.Write(binary)
	if err := errors.Join(err, archive.Close()); err != nil || r.base == "" {
		return [][]byte{packed.Bytes()}, err
	}
	base, err := os.ReadFile(r.base)
	return [][]byte{base, packed.Bytes()}, err
}

func assemble(config *v1.ConfigFile, layers [][]byte) (v1.Image, error) {
	image, err := mutate.ConfigFile(mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON), config)
	if err != nil {
		return nil, err
	}
	for _, content := range layers {
		open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(content)), nil }
		layer, err := tarball.LayerFromOpener(open, tarball.WithMediaType(types.OCILayer), tarball.WithCompressedCaching)
		if err != nil {
			return nil, err
		}
		if image, err = mutate.AppendLayers(image, layer); err != nil {
			return nil, err
		}
	}
	return image, nil
}
