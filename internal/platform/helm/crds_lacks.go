package helm

import (
	"maps"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
)

// anyElement is the step of a fieldPath into a list's items or a map's values.
const anyElement = "[]"

type fieldPath []string

func (p fieldPath) String() string {
	return strings.ReplaceAll("."+strings.Join(p, "."), "."+anyElement, anyElement)
}

// isSetIn takes a decoded object, or a part of one.
func (p fieldPath) isSetIn(value any) bool {
	if len(p) == 0 {
		return value != nil
	}
	fields, _ := value.(map[string]any)
	if p[0] != anyElement {
		return p[1:].isSetIn(fields[p[0]])
	}
	items, _ := value.([]any)
	return slices.ContainsFunc(slices.Concat(items, slices.Collect(maps.Values(fields))), p[1:].isSetIn)
}

// lacks holds the fields that a chart's CRD has and that the live one prunes.
type lacks map[schema.GroupVersionKind][]fieldPath

func lacksOf(live, wanted *apiextensionsv1.CustomResourceDefinition) lacks {
	found := lacks{}
	for _, has := range live.Spec.Versions {
		for _, wants := range wanted.Spec.Versions {
			if has.Name == wants.Name && has.Schema != nil && wants.Schema != nil {
				kind := schema.GroupVersionKind{Group: live.Spec.Group, Version: has.Name, Kind: live.Spec.Names.Kind}
				found[kind] = prunedBy(has.Schema.OpenAPIV3Schema, wants.Schema.OpenAPIV3Schema, nil)
			}
		}
	}
	return found
}

func prunedBy(has, wants *apiextensionsv1.JSONSchemaProps, path fieldPath) (pruned []fieldPath) {
	if has == nil || wants == nil {
		return nil
	}
	keepsAll := ptr.Deref(has.XPreserveUnknownFields, false) || has.AdditionalProperties != nil
	for name, wanted := range wants.Properties {
		below := slices.Concat(path, fieldPath{name})
		switch field, known := has.Properties[name]; {
		case (len(path) == 0 || has.XEmbeddedResource) && slices.Contains([]string{"apiVersion", "kind", "metadata"}, name):
		case known:
			pruned = append(pruned, prunedBy(&field, &wanted, below)...)
		case !keepsAll:
			pruned = append(pruned, below)
		}
	}
	return append(pruned, prunedBy(elementOf(has), elementOf(wants), slices.Concat(path, fieldPath{anyElement}))...)
}

// warning continues a note on a CRD that is left alone. It is empty if that lacks nothing.
func (l lacks) warning() string {
	var names []string
	for _, path := range slices.Concat(slices.Collect(maps.Values(l))...) {
		names = append(names, path.String())
	}
	if len(names) == 0 {
		return ""
	}
	return "; it lacks fields of the chart's, such as " + slices.Min(names) + ", which no object can have until it is updated"
}

// widerSchema tells a newer CRD where nothing gives a version: it takes all that the chart's takes, and has more fields.
func widerSchema(live, wanted *apiextensionsv1.CustomResourceDefinition) string {
	var extra []string
	same := slices.EqualFunc(live.Spec.Versions, wanted.Spec.Versions, func(has, wants apiextensionsv1.CustomResourceDefinitionVersion) bool {
		return has.Name == wants.Name && has.Served == wants.Served && has.Storage == wants.Storage && has.Schema != nil && wants.Schema != nil &&
			takesAll(has.Schema.OpenAPIV3Schema, wants.Schema.OpenAPIV3Schema, "", &extra)
	})
	if !same || len(extra) == 0 {
		return ""
	}
	return "it has the field " + slices.Min(extra)
}

// takesAll compares types, fields and enums. It adds to extra the fields that wants would prune.
func takesAll(has, wants *apiextensionsv1.JSONSchemaProps, path string, extra *[]string) bool {
	if has == nil || wants == nil {
		return has == wants
	}
	if !allowsAsMuch(has, wants) {
		return false
	}
	for name := range has.Properties {
		if _, kept := wants.Properties[name]; !kept {
			*extra = append(*extra, path+"."+name)
		}
	}
	for name, wanted := range wants.Properties {
		if field, known := has.Properties[name]; !known || !takesAll(&field, &wanted, path+"."+name, extra) {
			return false
		}
	}
	return takesAll(elementOf(has), elementOf(wants), path+"[]", extra)
}

// allowsAsMuch looks at one level of two schemas.
func allowsAsMuch(has, wants *apiextensionsv1.JSONSchemaProps) bool {
	lacks := func(value apiextensionsv1.JSON) bool {
		return !slices.ContainsFunc(has.Enum, func(other apiextensionsv1.JSON) bool { return slices.Equal(other.Raw, value.Raw) })
	}
	return has.Type == wants.Type && ptr.Deref(has.XPreserveUnknownFields, false) == ptr.Deref(wants.XPreserveUnknownFields, false) &&
		!slices.ContainsFunc(has.Required, func(name string) bool { return !slices.Contains(wants.Required, name) }) &&
		(len(has.Enum) == 0 || len(wants.Enum) > 0 && !slices.ContainsFunc(wants.Enum, lacks))
}

// elementOf returns the schema of a list's items or of a map's values, or nil.
func elementOf(s *apiextensionsv1.JSONSchemaProps) *apiextensionsv1.JSONSchemaProps {
	switch {
	case s.Items != nil:
		return s.Items.Schema
	case s.AdditionalProperties != nil:
		return s.AdditionalProperties.Schema
	}
	return nil
}
