package build

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/distribution/reference"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/internal/base/parallel"
	"github.com/shturval-updater/shturval-updater/internal/oci"
	"github.com/shturval-updater/shturval-updater/internal/oci/names"
	"github.com/shturval-updater/shturval-updater/internal/release/bundleformat"
	"github.com/shturval-updater/shturval-updater/internal/release/images"
	"github.com/shturval-updater/shturval-updater/internal/release/releasefile"
)

// wantedImage is an image that is yet to be pinned.
type wantedImage struct {
	releasefile.Image
	// usedBy is the chart that needs the image, if the release file does not list it.
	usedBy string
	into   *bundle.Image
}

func (b *builder) addImages(ctx context.Context, release *bundle.Release) error {
	wanted := b.platformImages(release)
	release.Images = make([]bundle.Image, len(wanted))
	for i := range wanted {
		wanted[i].into = &release.Images[i]
	}
	if release.Kubernetes != nil {
		entries, err := b.kubeadmImages()
		if err != nil {
			return err
		}
		release.Kubernetes.Images = make([]bundle.Image, len(entries))
		for i, entry := range entries {
			wanted = append(wanted, wantedImage{Image: entry, into: &release.Kubernetes.Images[i]})
		}
	}
	if len(wanted) == 0 {
		return nil
	}
	bundleformat.StartMeter(b.OnProgress, "Pinning images", 0)
	if err := parallel.Each(ctx, bundleformat.SourceConcurrency, wanted, b.pinImage); err != nil {
		return err
	}
	return checkImagePlaces(slices.Concat(release.Images, release.KubeadmImages()))
}

// platformImages lists the images of the charts and those that the file adds, sorted by reference.
func (b *builder) platformImages(release *bundle.Release) []wantedImage {
	var wanted []wantedImage
	for _, c := range release.Charts() {
		for _, ref := range c.Images {
			wanted = append(wanted, wantedImage{Image: b.entryFor(ref), usedBy: c.Name})
		}
	}
	listed := slices.Collect(maps.Keys(b.entries))
	for _, service := range release.Services {
		listed = append(listed, service.Images...)
	}
	if release.NodeConfig != nil {
		listed = append(listed, release.NodeConfig.Images...)
	}
	for _, ref := range listed {
		wanted = append(wanted, wantedImage{Image: b.entryFor(ref)})
	}
	slices.SortStableFunc(wanted, func(a, b wantedImage) int { return cmp.Compare(a.Ref, b.Ref) })
	return slices.CompactFunc(wanted, func(a, b wantedImage) bool { return a.Ref == b.Ref })
}

// entryFor returns what the file says about an image. An entry for "app:1" also serves "app:1@sha256:...".
func (b *builder) entryFor(ref string) releasefile.Image {
	tagged, _, _ := strings.Cut(ref, "@")
	entry := b.entries[ref]
	if entry.From == "" && entry.As == "" {
		entry = b.entries[tagged]
	}
	return releasefile.Image{Ref: ref, From: entry.From, As: entry.As}
}

func (b *builder) pinImage(ctx context.Context, wanted wantedImage) error {
	ref, err := reference.ParseNamed(wanted.Ref)
	if err != nil {
		return wanted.explain(err)
	}
	repository := cmp.Or(wanted.As, reference.Path(ref))
	if slices.Contains([]string{names.ReleasePath, names.ChannelPath, names.ProgramsPath}, repository) || path.Dir(repository)+"/" == names.ChartsPath {
		return fmt.Errorf("image %s would land at %s, which is kept for releases; give it another path with \"as\"", wanted.Ref, repository)
	}
	source, err := b.readImage(ctx, ref, wanted.From)
	if err != nil {
		return wanted.explain(err)
	}
	if pinned, ok := ref.(reference.Digested); ok && pinned.Digest() != source.Root.Digest {
		return fmt.Errorf("image %s: %s holds another image, %s", wanted.Ref, wanted.From, source.Root.Digest)
	}
	if source, err = b.narrow(ctx, ref, source); err != nil {
		return wanted.explain(err)
	}
	*wanted.into = bundle.Image{Ref: wanted.Ref, Artifact: newArtifact(repository, images.TagOf(ref), source.Root.Descriptor)}
	return wanted.explain(source.Walk(ctx, b.Visitor(repository, func(blob ocispec.Descriptor, content oci.Content) {
		b.Add(blob, wanted.blamed(content))
	})))
}

func (w wantedImage) explain(err error) error {
	switch {
	case err == nil:
		return nil
	case w.From != "":
		return fmt.Errorf("cannot get image %s from %s: %w", w.Ref, w.From, err)
	case w.usedBy != "":
		return fmt.Errorf("cannot get image %s, which chart %s uses: %w; if it is kept elsewhere, list it under images with \"from\"", w.Ref, w.usedBy, err)
	}
	return fmt.Errorf("cannot get image %s: %w", w.Ref, err)
}

// blamed names the image when one of its layers turns out to be missing or damaged, which is
// only noticed on writing the bundle. A failure of the consumer, such as a full disk, is left as it is.
func (w wantedImage) blamed(content oci.Content) oci.Content {
	return func(ctx context.Context, read func(io.Reader) error) error {
		err := content(ctx, read)
		if isSourceFault(err) {
			return w.explain(err)
		}
		return err
	}
}

func isSourceFault(err error) bool {
	return slices.ContainsFunc([]error{oci.ErrCorrupt, fs.ErrNotExist, bundle.ErrNotFound, bundle.ErrUnreachable, bundle.ErrUnauthorized}, func(kind error) bool {
		return errors.Is(err, kind)
	})
}

func checkImagePlaces(images []bundle.Image) error {
	owners := map[string]bundle.Image{}
	for _, image := range images {
		if owner, taken := owners[image.Reference()]; taken && owner.Digest != image.Digest {
			return fmt.Errorf("images %s and %s differ, but both would land at %s; give one of them another path with \"as\"", owner.Ref, image.Ref, image.Reference())
		}
		owners[image.Reference()] = image
	}
	return nil
}
