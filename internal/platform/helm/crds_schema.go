package helm

import (
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/utils/ptr"
)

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
