package helm

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"
)

const namespaceKind = "Namespace"

// String reads like "Deployment shop/cart".
func (id objectID) String() string {
	return id.Kind + " " + strings.TrimPrefix(id.Namespace+"/"+id.Name, "/")
}

// decode returns the whole object, in the namespace of its id. The parser's own error could quote a Secret.
func (o object) decode(id objectID) (*unstructured.Unstructured, error) {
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
