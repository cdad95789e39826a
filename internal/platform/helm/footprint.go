package helm

import (
	"context"
	"slices"

	release "helm.sh/helm/v4/pkg/release/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/shturval-updater/shturval-updater/internal/kube/operands"
)

// footprint describes a revision by its objects and the crds folder of its chart. Helm stores no subcharts.
func footprint(r *release.Release, objects []object) operands.Release {
	described := operands.NewRelease(types.NamespacedName{Namespace: r.Namespace, Name: r.Name})
	for _, file := range r.Chart.CRDObjects() {
		crds, _ := parse(string(file.File.Data), "") // A file that is no YAML has defined nothing.
		objects = slices.Concat(objects, crds)
	}
	for _, o := range flatten(objects) {
		described.Add(&o.PartialObjectMetadata, o.text)
	}
	return described
}

// liveWithChart reads the revision in force again, with its chart's files.
func (c *cluster) liveWithChart(ctx context.Context, h history, revisions []storedRevision) (*release.Release, error) {
	return c.readWithChart(ctx, revisions[slices.IndexFunc(revisions, func(r storedRevision) bool { return r.number == h.live().Version })])
}

func hookObjects(r *release.Release) []object {
	hooks, _ := parse(deployHooks(r), r.Namespace) // Helm has parsed them, to find that they are hooks.
	return hooks
}
