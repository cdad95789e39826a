package helm

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/shturval-updater/shturval-updater/internal/kube/operands"
)

const namespaceKind = "Namespace"

func objectNamed(gvk schema.GroupVersionKind, namespace, name string) (o object) {
	o.SetGroupVersionKind(gvk)
	o.Namespace, o.Name = namespace, name
	return o
}

// decode returns the whole object, in the namespace of its id. The parser's own error could quote a Secret.
func (o object) decode(id operands.Ref) (*unstructured.Unstructured, error) {
	u := &unstructured.Unstructured{}
	if data, err := yaml.YAMLToJSON([]byte(o.text)); err != nil || u.UnmarshalJSON(data) != nil {
		return nil, fmt.Errorf("%s is no valid object", id)
	}
	u.SetNamespace(id.Namespace)
	return u, nil
}

// flatten puts the items of each List in its place, as Helm does.
func flatten(objects []object) (flat []object) {
	for _, o := range objects {
		var list struct{ Items []json.RawMessage }
		if !strings.HasSuffix(o.Kind, "List") || o.Name != "" || yaml.Unmarshal([]byte(o.text), &list) != nil {
			flat = append(flat, o)
			continue
		}
		for _, item := range list.Items {
			items, _ := parse(string(item), o.Namespace) // What is no object is left to Helm.
			flat = append(flat, items...)
		}
	}
	return flat
}

// omit takes objects out of a manifest. A List that loses an item gives way to its other items.
func omit(manifest string, documents, omitted []object) string {
	for _, document := range documents {
		items, kept := flatten([]object{document}), []string{}
		for _, item := range items {
			if !slices.ContainsFunc(omitted, func(o object) bool { return o.text == item.text }) {
				kept = append(kept, item.text)
			}
		}
		if len(kept) < len(items) {
			manifest = strings.Replace(manifest, document.text, strings.Join(kept, "\n---\n")+"\n", 1)
		}
	}
	return manifest
}

// readObject returns nil for an object that is not there.
func readObject(ctx context.Context, c client.Reader, gvk schema.GroupVersionKind, key client.ObjectKey) (*unstructured.Unstructured, error) {
	live := &unstructured.Unstructured{}
	live.SetGroupVersionKind(gvk)
	if err := c.Get(ctx, key, live); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return live, nil
}

// typed returns an object as its Go type.
func typed[T any](u *unstructured.Unstructured) (*T, error) {
	converted := new(T)
	return converted, runtime.DefaultUnstructuredConverter.FromUnstructured(u.Object, converted)
}
