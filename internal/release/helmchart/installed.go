package helmchart

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"errors"
	"io"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
)

// cluster returns one that serves some APIs, and holds only o.Installed.
func (o RenderOptions) cluster(apis []string) Cluster {
	installed := sync.OnceValues(func() ([]unstructured.Unstructured, error) { return storedObjects(o.Installed) })
	lookup := func(apiVersion, kind, namespace, name string) (map[string]any, error) {
		objects, err := installed()
		var list unstructured.UnstructuredList
		for _, u := range objects {
			if u.GetAPIVersion() != apiVersion || u.GetKind() != kind || namespace != "" && namespace != cmp.Or(u.GetNamespace(), o.Namespace) {
				continue
			}
			if name == "" {
				list.Items = append(list.Items, *u.DeepCopy())
			} else if name == u.GetName() {
				return u.DeepCopy().Object, nil
			}
		}
		if len(list.Items) == 0 {
			return map[string]any{}, err
		}
		return list.UnstructuredContent(), nil
	}
	return Cluster{APIVersions: apis, Lookup: lookup, Revision: 1}
}

// storedObjects returns manifests as the API server would give them back, less its defaults.
func storedObjects(manifests []byte) (objects []unstructured.Unstructured, err error) {
	for decoder := yaml.NewYAMLToJSONDecoder(bytes.NewReader(manifests)); ; {
		var u unstructured.Unstructured
		if err := decoder.Decode(&u.Object); errors.Is(err, io.EOF) {
			return objects, nil
		} else if err != nil {
			return nil, err
		}
		if u.GetKind() == "Secret" {
			encodeStringData(u)
		}
		objects = append(objects, u)
	}
}

func encodeStringData(secret unstructured.Unstructured) {
	plain, _, _ := unstructured.NestedStringMap(secret.Object, "stringData")
	data, _, _ := unstructured.NestedMap(secret.Object, "data")
	if data == nil {
		data = map[string]any{}
	}
	for key, value := range plain {
		data[key] = base64.StdEncoding.EncodeToString([]byte(value))
	}
	secret.Object["data"] = data
	delete(secret.Object, "stringData")
}
