package helm

import (
	"fmt"
	"slices"
	"strings"

	release "helm.sh/helm/v4/pkg/release/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/images"
)

// checkImages takes a draft whose images are pinned.
func (f *forecast) checkImages(t *tracked, s Step, d *draft) {
	needed, err := images.Find([]byte(d.Manifest + d.running))
	if err != nil {
		f.doesNotRender(t, s, err)
		f.unseen(t.name.object(), errNotRendered, v1.CheckChartImages)
	}
	available := s.mirrored().Union(imagesIn(t.lastSeen()))
	for _, ref := range needed {
		if !available.Has(ref) {
			f.problem(v1.CheckChartImages, v1.ReasonImageNotInRelease, t.name, ref,
				fmt.Sprintf("with this cluster's values, %s needs the image %s, which release %s lacks", s.chartName(), ref, s.Platform.Version),
				"drop the value that asks for it, or have the publisher add it; if the nodes can pull it, waive the check "+string(v1.CheckChartImages))
		}
	}
}

// mirrored returns the references under which the mirror has the release's images.
func (w Wanted) mirrored() sets.Set[string] {
	held := w.Platform.Images
	if w.Platform.Kubernetes != nil {
		held = slices.Concat(held, w.Platform.Kubernetes.Images)
	}
	refs := sets.New[string]()
	for _, image := range held {
		byDigest := image.Artifact
		byDigest.Tag = ""
		for _, ref := range []string{w.Mirror.Reference(image.Artifact), w.Mirror.Reference(byDigest)} {
			if full, err := images.Normalize(ref); err == nil {
				refs.Insert(full, withoutDigest(full))
			}
		}
	}
	return refs
}

// imagesIn returns the images that a revision already runs. One that we have pinned counts by its tag as well.
func imagesIn(r *release.Release) sets.Set[string] {
	refs := sets.New[string]()
	if r == nil {
		return refs
	}
	for _, manifest := range []string{r.Manifest, deployHooks(r)} {
		// A manifest that cannot be searched vouches for no image.
		found, _ := images.Find([]byte(manifest))
		for _, ref := range found {
			refs.Insert(ref, withoutDigest(ref))
		}
	}
	return refs
}

func withoutDigest(ref string) string {
	tagged, _, _ := strings.Cut(ref, "@")
	return tagged
}
