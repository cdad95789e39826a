package helm

import (
	"fmt"
	"slices"
	"strings"

	release "helm.sh/helm/v4/pkg/release/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/internal/release/images"
)

// checkImages takes a draft whose images are pinned.
func (f *forecast) checkImages(t *tracked, s Step, d *draft) {
	manifests := d.Manifest + "\n---\n" + d.running
	needed, err := images.Scan([]byte(manifests))
	if err != nil {
		f.doesNotRender(t, s, err)
		f.unseen(t.name.object(), errNotRendered, v1.CheckChartImages)
	}
	running, shown := imagesIn(t.lastSeen())
	available := s.mirrored().Union(running)
	for _, image := range needed {
		lacks := fmt.Sprintf("the image %s, which release %s lacks", image.Ref, s.Platform.Version)
		switch {
		case available.Has(image.Ref):
		case image.Confidence == images.Certain:
			f.problem(v1.CheckChartImages, v1.ReasonImageNotInRelease, t.name, image.Ref,
				fmt.Sprintf("with this cluster's values, %s needs %s", s.chartName(), lacks),
				"drop the value that asks for it, or have the publisher add it; if the nodes can pull it, waive the check "+string(v1.CheckChartImages))
		case image.Confidence != images.Likely || image.Blocker != "" || shown.Has(image.Ref):
		default:
			// Only its origin could tell that it is an image, and only the operator whether it will be started.
			f.note(v1.CheckChartImages, v1.ReasonImageNotInRelease, t.name.object(), "perhaps "+image.Ref,
				fmt.Sprintf("with this cluster's values, %s may start %s (%s)", s.chartName(), lacks, image.Where[0]))
		}
	}
	f.checkOwnNames(t, s, manifests, running)
}

// checkOwnNames finds the images that will be pulled by their original names, and that no redirect leads to.
func (f *forecast) checkOwnNames(t *tracked, s Step, manifests string, running sets.Set[string]) {
	moved := slices.DeleteFunc(slices.Clone(s.Platform.Images), s.redirectServes)
	if len(moved) == 0 {
		return
	}
	unpinned := s.unpinnedIn(manifests)
	for _, image := range moved {
		pinned := s.Mirror.Reference(image.Artifact)
		hidden := slices.Contains(s.Listed, image.Ref) && !slices.Contains(s.Chart.Images, image.Ref) || slices.Contains(s.Chart.Static, image.Ref)
		if !running.Has(image.Ref) && !strings.Contains(manifests, pinned) && (hidden || slices.Contains(unpinned, image.Ref)) {
			f.problem(v1.CheckChartImages, v1.ReasonImageNotInRelease, t.name, image.Ref,
				fmt.Sprintf("%s will pull %s by that name, but the mirror has it at another path, where no redirect leads", s.chartName(), image.Ref),
				fmt.Sprintf("point the chart's values to %s, or have the publisher drop its \"as\"; if the nodes can pull it, waive the check %s",
					withoutDigest(pinned), v1.CheckChartImages))
		}
	}
}

// redirectServes reports whether a node finds an image by its original name. A redirect changes the host and keeps the path.
func (w Wanted) redirectServes(image bundle.Image) bool {
	name := images.Repository(image.Ref)
	_, path, _ := strings.Cut(name, "/")
	return path == image.Path || name == w.Mirror.Location()+"/"+image.Path
}

// mirrored returns the references that lead to the release's images: those in the mirror, and the original ones.
func (w Wanted) mirrored() sets.Set[string] {
	held := w.Platform.Images
	if w.Platform.Kubernetes != nil {
		held = slices.Concat(held, w.Platform.Kubernetes.Images)
	}
	refs := sets.New[string]()
	for _, image := range w.Platform.Images {
		refs.Insert(image.Ref)
	}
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

// imagesIn returns the images that a revision already runs, and all that it names. One that we have pinned counts by its tag as well.
func imagesIn(r *release.Release) (running, shown sets.Set[string]) {
	running, shown = sets.New[string](), sets.New[string]()
	if r == nil {
		return running, shown
	}
	for _, manifest := range []string{r.Manifest, deployHooks(r)} {
		// A manifest that cannot be searched vouches for no image.
		found, _ := images.Scan([]byte(manifest))
		for _, image := range found {
			shown.Insert(image.Ref, withoutDigest(image.Ref))
			if image.Confidence == images.Certain {
				running.Insert(image.Ref, withoutDigest(image.Ref))
			}
		}
	}
	return running, shown
}

func withoutDigest(ref string) string {
	tagged, _, _ := strings.Cut(ref, "@")
	return tagged
}
