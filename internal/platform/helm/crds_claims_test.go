package helm

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	release "helm.sh/helm/v4/pkg/release/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

func TestACRDWithMoreFieldsIsNewer(t *testing.T) {
	definition := func(text string) *apiextensionsv1.CustomResourceDefinition {
		mark, schema, _ := strings.Cut(text, "|")
		crd := &apiextensionsv1.CustomResourceDefinition{}
		if err := yaml.Unmarshal(fmt.Appendf(nil, "{metadata: {annotations: {example.com/version: %q}}, spec: {versions: [{name: v1, schema: {openAPIV3Schema: {%s}}}]}}", mark, schema), crd); err != nil {
			t.Fatal(err)
		}
		return crd
	}
	for _, tt := range []struct{ name, live, chart, field string }{
		{"the same", "|properties: {a: {}}", "|properties: {a: {}}", ""},
		{"one more", "|properties: {a: {}, b: {}}", "|properties: {a: {}}", ".b"},
		{"one more in a list", "|properties: {a: {items: {properties: {b: {}}}}}", "|properties: {a: {items: {}}}", ".a[].b"},
		{"one more under the same version", "1.0.0|properties: {a: {}}", "1.0.0|", ".a"},
		{"the chart's version is higher", "1.0.0|properties: {a: {}}", "2.0.0|", ""},
		{"the chart renames a field", "|properties: {a: {}}", "|properties: {b: {}}", ""},
		{"the chart drops a required field", "|required: [a], properties: {a: {}}", "|", ""},
		{"the chart also adds a value", "|properties: {a: {enum: [p]}, b: {}}", "|properties: {a: {enum: [p, q]}}", ""},
		{"the chart also changes a type", "|properties: {a: {type: string}, b: {}}", "|properties: {a: {type: integer}}", ""},
		{"the chart prunes nothing", "|properties: {a: {}}", "|x-kubernetes-preserve-unknown-fields: true", ""},
	} {
		want := ""
		if tt.field != "" {
			want = "is newer than the chart's (it has the field " + tt.field + ")"
		}
		if got, err := whyLeft(definition(tt.live), definition(tt.chart), Name{}, nil, nil); got != want || err != nil {
			t.Errorf("%s: got %q, %v; want %q", tt.name, got, err, want)
		}
	}
}

func TestACRDThatTheOwnOperatorWritesIsApplied(t *testing.T) {
	const (
		role    = "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, rules: [{apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], %s}]}"
		foreign = "is managed by operator"
	)
	writer := fmt.Sprintf(role, "verbs: [update]")
	for _, tt := range []struct{ name, manifest, mark, want string }{
		{"no role", "", "", foreign},
		{"it only reads", fmt.Sprintf(role, "verbs: [get, list]"), "", foreign},
		{"it writes another", fmt.Sprintf(role, "verbs: [update], resourceNames: [b]"), "", foreign},
		{"it writes this one", fmt.Sprintf(role, "verbs: [patch], resourceNames: [a]"), "", ""},
		{"it only creates", fmt.Sprintf(role, "verbs: [create]"), "", ""},
		{"it writes all", writer, "", ""},
		{"it may do anything", "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, roleRef: {name: cluster-admin}}", "", ""},
		{"it has written a newer one", writer, "3.0.0", "is newer than the chart's (version 3.0.0, not 2.0.0)"},
	} {
		var live, wanted apiextensionsv1.CustomResourceDefinition
		if err := yaml.Unmarshal([]byte(`{metadata: {name: a, managedFields: [{manager: operator, fieldsV1: {"f:spec": {"f:versions": {}}}}]}}`), &live); err != nil {
			t.Fatal(err)
		}
		metav1.SetMetaDataLabel(&live.ObjectMeta, "version", tt.mark)
		metav1.SetMetaDataLabel(&wanted.ObjectMeta, "version", "2.0.0")
		if got, err := whyLeft(&live, &wanted, Name{}, &release.Release{Manifest: tt.manifest}, nil); got != tt.want || err != nil {
			t.Errorf("%s: got %q, %v; want %q", tt.name, got, err, tt.want)
		}
	}
}

func TestFieldsThatALeftCRDPrunes(t *testing.T) {
	for _, tt := range []struct{ live, chart, object, lost string }{
		{"{}", "properties: {a: {}}", "a: 1", ".a"},
		{"{}", "properties: {a: {}}", "b: 1", ""},
		{"{}", "properties: {metadata: {}}", "metadata: {}", ""},
		{"x-kubernetes-preserve-unknown-fields: true", "properties: {a: {}}", "a: 1", ""},
		{"properties: {a: {items: {}}}", "properties: {a: {items: {properties: {b: {}}}}}", "a: [{}, {b: 1}]", ".a[].b"},
		{"properties: {a: {additionalProperties: {}}}", "properties: {a: {additionalProperties: {properties: {b: {}}}}}", "a: {k: {b: 1}}", ".a[].b"},
	} {
		var has, wants apiextensionsv1.JSONSchemaProps
		var o map[string]any
		if err := errors.Join(yaml.Unmarshal([]byte(tt.live), &has), yaml.Unmarshal([]byte(tt.chart), &wants), yaml.Unmarshal([]byte(tt.object), &o)); err != nil {
			t.Fatal(err)
		}
		lost := slices.DeleteFunc(prunedBy(&has, &wants, nil), func(path fieldPath) bool { return !path.isSetIn(o) })
		if got := fmt.Sprint(lost); got != "["+tt.lost+"]" {
			t.Errorf("%+v: got %s", tt, got)
		}
	}
}
