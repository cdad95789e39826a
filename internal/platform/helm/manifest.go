package helm

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sort"
	"strings"

	release "helm.sh/helm/v4/pkg/release/v1"
	releaseutil "helm.sh/helm/v4/pkg/release/v1/util"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/shturval-updater/shturval-updater/internal/kube/operands"
)

// object is one document of a manifest.
type object struct {
	metav1.PartialObjectMetadata
	text string
}

// id keeps the namespace even for a kind that has none, unlike cluster.idOf.
func (o object) id() operands.Ref {
	return operands.Ref{GroupKind: o.GroupVersionKind().GroupKind(), Namespace: o.Namespace, Name: o.Name}
}

// as returns the object's metadata alone, under another version of its API. That is enough to delete it.
func (o object) as(gvk schema.GroupVersionKind) (object, error) {
	o.SetGroupVersionKind(gvk)
	text, err := yaml.Marshal(o.PartialObjectMetadata)
	o.text = string(text)
	return o, err
}

// hooksOn returns the hooks that run on any of the events, as one manifest.
func hooksOn(hooks []*release.Hook, events ...release.HookEvent) string {
	var manifest strings.Builder
	for _, hook := range hooks {
		if slices.ContainsFunc(hook.Events, func(e release.HookEvent) bool { return slices.Contains(events, e) }) {
			manifest.WriteString("\n---\n" + hook.Manifest)
		}
	}
	return manifest.String()
}

// deployHooks returns the hooks that run on an installation or an upgrade.
func deployHooks(r *release.Release) string {
	return hooksOn(r.Hooks, release.HookPreInstall, release.HookPostInstall, release.HookPreUpgrade, release.HookPostUpgrade)
}

// objectsOf parses a stored revision's manifest, followed by more documents. The parser's own error could quote a Secret.
func objectsOf(r *release.Release, more string) ([]object, error) {
	objects, err := parse(r.Manifest+"\n---\n"+more, r.Namespace)
	if err != nil {
		return nil, fmt.Errorf("the manifest of revision %d is damaged", r.Version)
	}
	return objects, nil
}

// manifestOf returns no objects for a nil revision, nor for a damaged one, which is reported where its manager is looked for.
func manifestOf(r *release.Release) []object {
	if r == nil {
		return nil
	}
	objects, _ := objectsOf(r, "")
	return objects
}

// parse splits a manifest. Objects that name no namespace get the given one.
func parse(manifest, namespace string) ([]object, error) {
	documents := releaseutil.SplitManifests(manifest)
	names := slices.Collect(maps.Keys(documents))
	sort.Sort(releaseutil.BySplitManifestsOrder(names))
	var objects []object
	for _, name := range names {
		o := object{text: documents[name]}
		if err := yaml.Unmarshal([]byte(o.text), &o.PartialObjectMetadata); err != nil {
			return nil, err
		}
		if o.Kind != "" {
			o.Namespace = cmp.Or(o.Namespace, namespace)
			objects = append(objects, o)
		}
	}
	return objects, nil
}
