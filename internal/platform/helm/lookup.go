package helm

import (
	"context"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common/util"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/shturval-updater/shturval-updater/internal/kube/operands"
)

// lookup is the template function. It finds today's objects, and then those that earlier steps of a route make.
func (c *cluster) lookup(ctx context.Context, apiVersion, kind, namespace, name string) (map[string]any, error) {
	if !slices.Contains(c.apiVersions(), apiVersion) {
		return nil, fmt.Errorf("the cluster does not serve %s", apiVersion)
	}
	gvk := schema.FromAPIVersionAndKind(apiVersion, kind)
	id := c.id(gvk.GroupKind(), namespace, name)
	found, err := c.read(ctx, gvk, id)
	if err != nil {
		return nil, unreadError{fmt.Errorf("its chart looks up %s: %w", kind, err)}
	}
	if found, err = c.addPlanned(found, id); err != nil {
		return nil, err
	}
	switch {
	case name == "":
		list := unstructured.UnstructuredList{Object: map[string]any{"apiVersion": apiVersion, "kind": kind + "List"}, Items: found}
		return list.UnstructuredContent(), nil
	case len(found) == 0:
		return map[string]any{}, nil
	}
	return found[0].Object, nil
}

// read returns the named object or, without a name, all of its kind.
func (c *cluster) read(ctx context.Context, gvk schema.GroupVersionKind, id operands.Ref) ([]unstructured.Unstructured, error) {
	mapping, err := stayingMapping(c.mapper, gvk)
	if meta.IsNoMatchError(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	if id.Name == "" {
		var list unstructured.UnstructuredList
		list.SetGroupVersionKind(mapping.GroupVersionKind)
		err := c.reader.List(ctx, &list, client.InNamespace(id.Namespace))
		return list.Items, client.IgnoreNotFound(err)
	}
	one, err := readObject(ctx, c.reader, mapping.GroupVersionKind, id.Key())
	if one == nil {
		return nil, err
	}
	return []unstructured.Unstructured{*one}, nil
}

func (c *cluster) addPlanned(found []unstructured.Unstructured, wanted operands.Ref) ([]unstructured.Unstructured, error) {
	ids := slices.DeleteFunc(slices.Collect(maps.Keys(c.planned)), func(id operands.Ref) bool { return !selects(wanted, id) })
	slices.SortFunc(ids, func(a, b operands.Ref) int { return strings.Compare(a.Key().String(), b.Key().String()) })
	for _, id := range ids {
		planned, err := asStored(c.planned[id], id.Namespace)
		if err != nil {
			return nil, err
		}
		i := slices.IndexFunc(found, func(u unstructured.Unstructured) bool { return client.ObjectKeyFromObject(&u) == id.Key() })
		if i < 0 {
			found = append(found, planned)
		} else {
			// An upgrade may add a key to a Secret, and the next one may require it.
			util.MergeTables(found[i].Object, planned.Object)
		}
	}
	return found, nil
}

// selects takes an empty namespace or name for any.
func selects(id, other operands.Ref) bool {
	return id.GroupKind == other.GroupKind && (id.Namespace == "" || id.Namespace == other.Namespace) && (id.Name == "" || id.Name == other.Name)
}

// asStored returns a rendered object as the API server would give it back, less its defaults.
func asStored(o object, namespace string) (unstructured.Unstructured, error) {
	var u unstructured.Unstructured
	if err := yaml.Unmarshal([]byte(o.text), &u); err != nil {
		return u, err
	}
	u.SetNamespace(namespace)
	plain, _, _ := unstructured.NestedStringMap(u.Object, "stringData")
	if o.Kind != "Secret" || len(plain) == 0 {
		return u, nil
	}
	data := map[string]any{}
	for key, value := range plain {
		data[key] = base64.StdEncoding.EncodeToString([]byte(value))
	}
	delete(u.Object, "stringData")
	u.Object = util.MergeTables(map[string]any{"data": data}, u.Object)
	return u, nil
}
