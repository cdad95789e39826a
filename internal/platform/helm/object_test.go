package helm

import (
	"fmt"
	"slices"
	"testing"
)

const listed = `{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}
---
apiVersion: v1
kind: List
items:
- {apiVersion: apps/v1, kind: Deployment, metadata: {name: b}}
- {apiVersion: v1, kind: Secret, metadata: {name: c}}
- {apiVersion: v1, kind: Service, metadata: {name: d}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: e}}
`

func TestTheItemsOfAListCountLikeOtherObjects(t *testing.T) {
	objectsIn := func(manifest string) []object {
		objects, err := parse(manifest, "shop")
		if err != nil {
			t.Fatal(err)
		}
		return objects
	}
	documents := objectsIn(listed)
	for name, want := range map[string]string{"a": "[b c d e]", "c": "[a b d e]", "e": "[a b c d]", "none": "[a b c d e]"} {
		omitted := slices.DeleteFunc(flatten(documents), func(o object) bool { return o.Name != name })
		var left []string
		for _, o := range awaited(objectsIn(omit(listed, documents, omitted))) {
			left = append(left, o.Name)
		}
		if fmt.Sprint(left) != want {
			t.Errorf("without %s, the update waits for %v, want %s", name, left, want)
		}
	}
}
