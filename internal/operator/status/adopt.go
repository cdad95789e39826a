package status

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
)

// adopt makes the owner the only manager of its fields. An apply removes no field that another
// manager has written, as updater 0.1.0 has written them all, and as kubectl may.
func (o Owner) adopt(ctx context.Context, c client.Writer, object client.Object) error {
	own := metav1.ManagedFieldsEntry{Manager: o.name(), Operation: metav1.ManagedFieldsOperationApply, Subresource: "status", APIVersion: v1.GroupVersion.String()}
	var others []metav1.ManagedFieldsEntry
	paths, owned, changed := o.paths(), fieldpath.NewSet(), false
	for _, entry := range object.GetManagedFields() {
		has := fieldpath.NewSet()
		if err := has.FromJSON(entry.FieldsV1.GetRawReader()); err != nil {
			return err
		}
		if entry.Manager == own.Manager {
			owned = owned.Union(has)
			continue
		}
		rest := has.RecursiveDifference(paths)
		owned, changed = owned.Union(has.Difference(rest)), changed || !rest.Equals(has)
		if err := setFields(&entry, rest); err != nil {
			return err
		}
		others = append(others, entry)
	}
	if err := setFields(&own, owned); err != nil || !changed {
		return err
	}
	adopted := object.DeepCopyObject().(client.Object)
	adopted.SetManagedFields(append(others, own))
	return c.Patch(ctx, adopted, client.MergeFromWithOptions(object, client.MergeFromWithOptimisticLock{}))
}

func setFields(entry *metav1.ManagedFieldsEntry, fields *fieldpath.Set) error {
	encoded, err := fields.ToJSON()
	entry.FieldsType, entry.FieldsV1 = "FieldsV1", metav1.NewFieldsV1(string(encoded))
	return err
}

func (o Owner) paths() *fieldpath.Set {
	paths := fieldpath.NewSet()
	for _, field := range o.fields {
		paths.Insert(fieldpath.MakePathOrDie("status", field))
	}
	for _, kind := range o.conditions {
		paths.Insert(fieldpath.MakePathOrDie("status", conditionsField, fieldpath.KeyByFields("type", kind)))
	}
	return paths
}
