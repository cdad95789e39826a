package helm

import (
	"cmp"
	"maps"
	"slices"
	"sort"

	releaseutil "helm.sh/helm/v4/pkg/release/v1/util"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

// object is one document of a manifest.
type object struct {
	metav1.PartialObjectMetadata
	text string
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
