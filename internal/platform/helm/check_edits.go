package helm

import (
	"bytes"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/release/common"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
)

const namedEdits = 20

// noteEdits lists the edits that a dry run has overwritten. It names fields, and never their values.
func (f *forecast) noteEdits(t *tracked, one *trial) {
	if one.origin != fromManifest || one.result == nil || one.fresh {
		return
	}
	note := func(detail, what string) {
		f.note(v1.CheckChartObjects, v1.ReasonEditOverwritten, one.id.String(), detail, what+"; to keep that, put it in the values of "+t.name.object())
	}
	if one.live == nil {
		// Jobs and pods are cleaned up once they have run.
		if one.stored != nil && !slices.Contains([]string{"Job", "Pod"}, one.id.Kind) && t.today.Info.Status == common.StatusDeployed {
			note("", "has been deleted, and the chart creates it again")
		}
		return
	}
	lost := lostFields(one.live, one.result)
	for _, manager := range slices.Sorted(maps.Keys(lost)) {
		fields := report.FirstNames(lost[manager], namedEdits)
		note(fields, fmt.Sprintf("the chart overwrites what %s has set in %s", manager, fields))
	}
	if one.stored == nil {
		return
	}
	if stored, err := one.stored.decode(one.id); err == nil {
		if fields := report.FirstNames(restored(stored.Object, one.live.Object, one.result.Object, ""), namedEdits); fields != "" {
			note(fields, "the chart puts back what has been removed from it: "+fields)
		}
	}
}

// lostFields returns, for each manager other than Helm, its fields that a request has changed. The API server takes those from it.
func lostFields(live, result *unstructured.Unstructured) map[string][]string {
	_, before := managedFields(live)
	_, after := managedFields(result)
	lost := map[string][]string{}
	for manager, fields := range before {
		taken := fields
		if after[manager] != nil {
			taken = fields.Difference(after[manager])
		}
		// An apply of stringData changes data behind the back of the managed fields.
		for _, key := range changedData(live, result) {
			if path := (fieldPath{"data", key}).managed(); fields.Has(path) {
				taken = taken.Union(fieldpath.NewSet(path))
			}
		}
		taken.Leaves().Iterate(func(path fieldpath.Path) { lost[manager] = append(lost[manager], path.String()) })
		slices.Sort(lost[manager])
	}
	return lost
}

func changedData(live, result *unstructured.Unstructured) (keys []string) {
	before, _, _ := unstructured.NestedStringMap(live.Object, "data")
	after, _, _ := unstructured.NestedStringMap(result.Object, "data")
	for key, value := range before {
		if live.GetKind() == "Secret" && after[key] != value {
			keys = append(keys, key)
		}
	}
	return keys
}

// restored returns the fields that the installed chart sets, that the live object lacks, and that the result has again. No manager records a removal.
func restored(stored, live, result any, path string) (paths []string) {
	switch {
	case result == nil || isEmpty(stored) || strings.HasPrefix(path, ".status"):
		return nil
	case live == nil:
		return []string{path}
	}
	switch s := stored.(type) {
	case map[string]any:
		l, _ := live.(map[string]any)
		r, _ := result.(map[string]any)
		for _, name := range slices.Sorted(maps.Keys(s)) {
			paths = append(paths, restored(s[name], l[name], r[name], path+"."+name)...)
		}
	case []any:
		for i, item := range s {
			if name := nameOf(item); name != "" {
				paths = append(paths, restored(item, counterpart(live, i, item), counterpart(result, i, item), fmt.Sprintf("%s[name=%q]", path, name))...)
			}
		}
	}
	return paths
}

// isEmpty is true of what the API server may leave out of an object.
func isEmpty(value any) bool {
	switch v := value.(type) {
	case map[string]any:
		return !slices.ContainsFunc(slices.Collect(maps.Values(v)), func(field any) bool { return !isEmpty(field) })
	case []any:
		return len(v) == 0
	}
	return value == nil || reflect.ValueOf(value).IsZero()
}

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
