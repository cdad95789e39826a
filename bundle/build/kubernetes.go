package build

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/distribution/reference"
	"github.com/klauspost/compress/gzip"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/internal/base/parallel"
	"github.com/shturval-updater/shturval-updater/internal/base/redact"
	"github.com/shturval-updater/shturval-updater/internal/oci"
	"github.com/shturval-updater/shturval-updater/internal/release/bundleformat"
	"github.com/shturval-updater/shturval-updater/internal/release/images"
	"github.com/shturval-updater/shturval-updater/internal/release/kubebinary"
	"github.com/shturval-updater/shturval-updater/internal/release/releasefile"
)

// binary is a file for one platform, such as "linux/amd64", and the layer that it becomes.
type binary struct {
	platform, name string
	// folder is where the release file says that it is: a path or a URL.
	folder string
	// path is the file on this machine.
	path  string
	layer oci.Layer
}

func (p *binary) remote() bool { return strings.HasPrefix(p.folder, "https://") }

// gatherBinaries fills in b.binaries, platform by platform, with files that are known to be right.
func (b *builder) gatherBinaries(ctx context.Context, release *bundle.Release) error {
	k := b.file.Kubernetes
	if k == nil {
		return nil
	}
	release.Kubernetes = &bundle.Kubernetes{Version: string(k.Version), Programs: map[string]bundle.Artifact{}}
	for _, platform := range slices.Sorted(maps.Keys(k.Programs)) {
		if !b.wants(platform) {
			continue
		}
		for _, name := range bundleformat.BinaryNames {
			b.binaries = append(b.binaries, &binary{platform: platform, name: name, folder: k.Programs[platform]})
		}
	}
	if slices.ContainsFunc(b.binaries, (*binary).remote) {
		bundleformat.StartMeter(b.OnProgress, "Downloading the binaries of Kubernetes "+release.Kubernetes.Version, 0)
	}
	for _, p := range b.binaries {
		if err := b.gatherBinary(ctx, p); err != nil {
			return fmt.Errorf("kubernetes.programs: %w", err)
		}
	}
	return nil
}

func (b *builder) gatherBinary(ctx context.Context, p *binary) error {
	architecture := path.Base(p.platform)
	p.path = filepath.Join(b.path(p.folder), p.name)
	if p.remote() {
		p.path = filepath.Join(b.scratch, architecture+"-"+p.name)
		if err := b.downloadBinary(ctx, p.folder, p.name, p.path); err != nil {
			return fmt.Errorf("download from %s: %w; check the version and the URL, or name a local folder", redact.Bare(p.folder), err)
		}
	}
	if err := kubebinary.Check(p.path, p.name, architecture, string(b.file.Kubernetes.Version)); err != nil {
		return fmt.Errorf("%s: %w", redact.Bare(p.folder), err)
	}
	return nil
}

func (b *builder) addBinaries(ctx context.Context, release *bundle.Release) error {
	if release.Kubernetes == nil {
		return nil
	}
	bundleformat.StartMeter(b.OnProgress, "Packing the binaries of Kubernetes "+release.Kubernetes.Version, 0)
	if err := parallel.Each(ctx, 2*len(bundleformat.BinaryNames), b.binaries, b.packBinary); err != nil {
		return fmt.Errorf("kubernetes.programs: %w", err)
	}
	for set := range slices.Chunk(b.binaries, len(bundleformat.BinaryNames)) {
		system, architecture, _ := strings.Cut(set[0].platform, "/")
		tag := fmt.Sprintf("v%s-%s-%s", release.Kubernetes.Version, system, architecture)
		artifact, err := b.addBinarySet(ocispec.Platform{OS: system, Architecture: architecture}, tag, set)
		if err != nil {
			return err
		}
		release.Kubernetes.Programs[set[0].platform] = artifact
	}
	return nil
}

func (b *builder) packBinary(ctx context.Context, p *binary) error {
	file, err := os.Open(p.path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if info.Size() > bundleformat.MaxBinarySize {
		return fmt.Errorf("%s is over the limit of %d MiB", p.path, bundleformat.MaxBinarySize>>20)
	}
	packed, err := os.CreateTemp(b.scratch, "binary-")
	if err != nil {
		return err
	}
	buffered := bufio.NewWriterSize(packed, 1<<20)
	p.layer, err = oci.WriteLayer(buffered, oci.Header(p.name, 0o755, info.Size()), oci.Cancellable(ctx, file), gzip.BestSpeed)
	if err := cmp.Or(err, buffered.Flush(), packed.Close()); err != nil {
		return err
	}
	p.layer.Annotations = map[string]string{ocispec.AnnotationTitle: bundleformat.BinaryTitle(p.name)}
	b.Add(p.layer.Descriptor, oci.File(p.layer.Descriptor, packed.Name()))
	return nil
}

// kubeadmImages returns kubeadm's images, each placed where kubeadm looks below a custom imageRepository.
func (b *builder) kubeadmImages() ([]releasefile.Image, error) {
	entries, err := b.listKubeadmImages()
	if err != nil {
		return nil, fmt.Errorf("cannot read from kubeadm which images it needs: %w; put what \"kubeadm config images list\" prints under kubernetes.images", err)
	}
	for i, entry := range entries {
		ref, err := reference.ParseNamed(entry.Ref)
		if err != nil {
			return nil, fmt.Errorf("kubernetes.images: %q: %w", entry.Ref, err)
		}
		name, tag := path.Base(ref.Name()), images.TagOf(ref)
		if tag == "" {
			return nil, fmt.Errorf("kubernetes.images: %s needs a tag, as kubeadm pulls by tag", entry.Ref)
		}
		if wanted := "v" + string(b.file.Kubernetes.Version); slices.Contains(kubebinary.VersionedImages, name) && tag != wanted {
			return nil, fmt.Errorf("kubernetes.images lists %s, but kubeadm will pull %s:%s", entry.Ref, name, wanted)
		}
		entries[i].As, entries[i].From = name, cmp.Or(entry.From, b.file.Kubernetes.Source(name))
	}
	return entries, nil
}

func (b *builder) listKubeadmImages() ([]releasefile.Image, error) {
	k := b.file.Kubernetes
	if len(k.Images) > 0 {
		return slices.Clone(k.Images), nil
	}
	// The platforms are sorted, so the first is amd64 or arm64 if either is there.
	i := slices.IndexFunc(b.binaries, func(p *binary) bool { return p.name == "kubeadm" })
	refs, err := kubebinary.Images(b.binaries[i].path, string(k.Version))
	var entries []releasefile.Image
	for _, ref := range refs {
		entries = append(entries, b.entryFor(ref))
	}
	return entries, err
}
