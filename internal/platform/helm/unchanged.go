package helm

import (
	"context"
	"reflect"
	"slices"

	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/release/common"
	release "helm.sh/helm/v4/pkg/release/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/shturval-updater/shturval-updater/internal/kube/operands"
)

// mayRepeat reports whether the deployed revision, whoever made it, has the wanted chart's version and values.
func (h history) mayRepeat(w Wanted) bool {
	last := h.last()
	return last != nil && last.Info.Status == common.StatusDeployed &&
		last.Chart.Name() == w.Chart.Name && last.Chart.Metadata.Version == w.Chart.Version && holds(last.Config, w.values())
}

// unchanged reports whether a new revision would only repeat the deployed one. It would still run the hooks, and overwrite edits.
// What goes wrong here is left for the upgrade to tell.
func (s *session) unchanged(ctx context.Context, cluster *cluster, c *chart.Chart, w Wanted) bool {
	if !s.mayRepeat(w) {
		return false
	}
	d, err := cluster.draft(ctx, c, s.history, w)
	return err == nil && d.pin(w.pinImages()) == nil && cluster.repeats(ctx, s.last(), &d)
}

// repeats compares a pinned draft with a revision, and its crds folder with the cluster, as Helm upgrades none of that.
func (c *cluster) repeats(ctx context.Context, r *release.Release, d *draft) bool {
	had, hadAll := c.contents(r)
	has, hasAll := c.contents(&release.Release{Namespace: r.Namespace, Manifest: d.Manifest, Hooks: d.Hooks})
	return hadAll && hasAll && reflect.DeepEqual(had, has) && !slices.ContainsFunc(flatten(d.crds), func(o object) bool { return !c.hasCRD(ctx, o) })
}

// contents returns a revision's objects and hooks, whatever their order and spelling.
func (c *cluster) contents(r *release.Release) (contents map[operands.Ref][]map[string]any, whole bool) {
	objects, err := parse(string(everything(r)), r.Namespace)
	contents = map[operands.Ref][]map[string]any{}
	for _, o := range flatten(objects) {
		id := c.idOf(o)
		decoded, err := o.decode(id)
		if err != nil {
			return nil, false
		}
		if len(decoded.GetAnnotations()) == 0 {
			// Post-rendering takes an empty table away.
			unstructured.RemoveNestedField(decoded.Object, "metadata", "annotations")
		}
		contents[id] = append(contents[id], decoded.Object)
	}
	return contents, err == nil
}

func (c *cluster) hasCRD(ctx context.Context, o object) bool {
	var wanted apiextensionsv1.CustomResourceDefinition
	if o.Kind != crdKind || yaml.Unmarshal([]byte(o.text), &wanted) != nil {
		return false
	}
	found, _ := readObject(ctx, c.reader, crdGVK, client.ObjectKey{Name: o.Name})
	if found == nil {
		return false
	}
	live, err := typed[apiextensionsv1.CustomResourceDefinition](found)
	return err == nil && equality.Semantic.DeepEqual(live.Spec.Versions, wanted.Spec.Versions)
}
