package bundle

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/shturval-updater/shturval-updater/internal/oci/names"
	"github.com/shturval-updater/shturval-updater/internal/release/bundleformat"
)

// Charts lists the release's charts in the order of the stages.
func (r *Release) Charts() []*Chart {
	var charts []*Chart
	if r.Updater != nil && r.Updater.Chart != nil {
		charts = append(charts, r.Updater.Chart)
	}
	if r.NodeConfig != nil {
		charts = append(charts, &r.NodeConfig.Chart)
	}
	for i := range r.Services {
		charts = append(charts, &r.Services[i].Chart)
	}
	return charts
}

// KubeadmImages lists the images that kubeadm pulls.
func (r *Release) KubeadmImages() []Image {
	if r.Kubernetes == nil {
		return nil
	}
	return r.Kubernetes.Images
}

// NamedArtifacts lists all that the release's charts, images and binaries name, which is what Artifacts must hold.
func (r *Release) NamedArtifacts() []Artifact {
	var artifacts []Artifact
	for _, chart := range r.Charts() {
		artifacts = append(artifacts, chart.Artifact)
	}
	for _, image := range slices.Concat(r.Images, r.KubeadmImages()) {
		artifacts = append(artifacts, image.Artifact)
	}
	if r.Kubernetes != nil {
		artifacts = slices.AppendSeq(append(artifacts, r.Kubernetes.Host.artifacts()...), maps.Values(r.Kubernetes.Programs))
	}
	slices.SortFunc(artifacts, func(a, b Artifact) int { return cmp.Compare(a.Reference(), b.Reference()) })
	return slices.Compact(artifacts)
}

// NameArtifacts enters the artifacts in a bundle's index. It gives a tag that two releases use differently to the first, as a load does.
func (r *Release) NameArtifacts(c *bundleformat.Collection) {
	for _, a := range r.Artifacts {
		tag := cmp.Or(a.Tag, names.DigestTag(a.Digest))
		if taken, ok := c.Entries[a.Path+"/"+tag]; ok && taken.Digest != a.Digest {
			tag = names.DigestTag(a.Digest)
		}
		c.Name(a.Path, tag, a.descriptor())
	}
}

// DownloadSize is the size of an image's layers. Of an index it takes the first image, as the others are much the same.
func (r *Repository) DownloadSize(ctx context.Context, a Artifact) (size int64, err error) {
	links, err := r.links(ctx, a.Path, a.Digest)
	for err == nil && len(links.Manifests) > 0 {
		links, err = r.links(ctx, a.Path, links.Manifests[0].Digest)
	}
	if err != nil {
		return 0, fmt.Errorf("read %s: %w", a.Reference(), err)
	}
	return totalSize(links.Layers), nil
}
