package helm

import (
	"bytes"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// isHelms also knows a binary that embeds Helm under a name of its own, by the mark that Helm writes.
func isHelms(entry metav1.ManagedFieldsEntry) bool {
	marks := entry.FieldsV1 != nil && strings.Contains(entry.FieldsV1.GetRawString(), `"f:`+releaseNameMark+`"`)
	return entry.Manager == fieldManager || marks && !strings.HasPrefix(entry.Manager, "kubectl")
}

// managedFields returns the fields of an object that Helm has set, and those of each other manager. Status is left out.
func managedFields(o metav1.Object) (helms *fieldpath.Set, others map[string]*fieldpath.Set) {
	helms, others = fieldpath.NewSet(), map[string]*fieldpath.Set{}
	for _, entry := range o.GetManagedFields() {
		fields := fieldpath.NewSet()
		switch {
		case entry.FieldsV1 == nil, entry.Subresource == "status", fields.FromJSON(bytes.NewBufferString(entry.FieldsV1.GetRawString())) != nil:
		case isHelms(entry):
			helms = helms.Union(fields)
		case others[entry.Manager] != nil:
			others[entry.Manager] = others[entry.Manager].Union(fields)
		default:
			others[entry.Manager] = fields
		}
	}
	return helms, others
}

// managed spells a path without lists as managed fields do.
func (p fieldPath) managed() (path fieldpath.Path) {
	for _, name := range p {
		path = append(path, fieldpath.PathElement{FieldName: &name})
	}
	return path
}
