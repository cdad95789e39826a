package operands

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// The objects of these run a user's binary, though they need not hold a pod template.
var (
	hostingGroups = []string{
		"serving.knative.dev", "serving.kserve.io", "tekton.dev", "sparkoperator.k8s.io", "spark.apache.org", "flink.apache.org",
		"kubevirt.io", "kubeflow.org", "actions.github.com", "actions.summerwind.dev", "flagger.app",
	}
	hostingKinds = []schema.GroupKind{
		{Group: "argoproj.io", Kind: "Rollout"}, {Group: "argoproj.io", Kind: "Experiment"}, {Group: "argoproj.io", Kind: "AnalysisRun"},
		{Group: "argoproj.io", Kind: "Workflow"}, {Group: "argoproj.io", Kind: "CronWorkflow"},
	}
)

// isHosted reports whether a custom resource is a user's application, for whose pods its operator does not answer.
func (x *Index) isHosted(ctx context.Context, ref Ref) (bool, error) {
	if slices.Contains(hostingGroups, ref.Group) || slices.Contains(hostingKinds, ref.GroupKind) {
		return true, nil
	}
	mapping := x.kinds[ref.GroupKind].mapping
	if hosted, known := x.hosted[ref]; known || mapping == nil {
		return hosted, nil
	}
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(mapping.GroupVersionKind)
	if err := x.client.Get(ctx, ref.Key(), object); err != nil && !Unserved(ref.GroupKind, err) {
		return false, fmt.Errorf("read %s: %w", ref, err)
	}
	x.hosted[ref] = holdsTemplate(object.Object["spec"])
	return x.hosted[ref], nil
}

// holdsTemplate finds a whole pod template. One that only adjusts an operator's pod leaves out an image.
func holdsTemplate(value any) bool {
	switch value := value.(type) {
	case []any:
		return slices.ContainsFunc(value, holdsTemplate)
	case map[string]any:
		found, _, _ := unstructured.NestedFieldNoCopy(value, "spec", "containers")
		if containers, _ := found.([]any); len(containers) > 0 && !slices.ContainsFunc(containers, lacksImage) {
			return true
		}
		return slices.ContainsFunc(slices.Collect(maps.Values(value)), holdsTemplate)
	}
	return false
}

func lacksImage(container any) bool {
	fields, _ := container.(map[string]any)
	image, _ := fields["image"].(string)
	return image == ""
}
