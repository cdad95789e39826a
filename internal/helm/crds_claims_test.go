package helm

import (
	"fmt"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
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
		if got, err := whyLeft(definition(tt.live), definition(tt.chart), Name{}, nil); got != want || err != nil {
			t.Errorf("%s: got %q, %v; want %q", tt.name, got, err, want)
		}
	}
}
