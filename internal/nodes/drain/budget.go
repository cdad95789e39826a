package drain

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
)

const longhorn = "longhorn.io"

func (r *reader) budgetsIn(ctx context.Context, namespace string) ([]policyv1.PodDisruptionBudget, error) {
	list, err := r.in(ctx, namespace).budgets()
	if err != nil {
		return nil, fmt.Errorf("list PodDisruptionBudgets: %w", err)
	}
	return list.Items, nil
}

func budgetsOver(all []policyv1.PodDisruptionBudget, pod *corev1.Pod) []policyv1.PodDisruptionBudget {
	return slices.DeleteFunc(slices.Clone(all), func(b policyv1.PodDisruptionBudget) bool { return !selects(b.Spec.Selector, pod.Labels) })
}

func stateOf(budgets []policyv1.PodDisruptionBudget) BudgetState {
	switch {
	case len(budgets) == 0:
		return NoBudget
	case len(budgets) == 1 && budgets[0].Status.DisruptionsAllowed > 0:
		return BudgetOpen
	}
	return BudgetClosed
}

// operatorOf names the custom resource whose operator keeps a PDB, or returns "".
func operatorOf(b policyv1.PodDisruptionBudget, pod *corev1.Pod) string {
	groupOf := func(ref metav1.OwnerReference) string {
		return schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).Group
	}
	owners := b.OwnerReferences
	// Longhorn's PDBs have no owner. Each has the name of the InstanceManager that owns the pod.
	if ref := metav1.GetControllerOfNoCopy(pod); ref != nil && groupOf(*ref) == longhorn {
		owners = append(slices.Clone(owners), *ref)
	}
	for _, ref := range owners {
		if !scheme.Scheme.IsGroupRegistered(groupOf(ref)) {
			return ref.Kind + " " + b.Namespace + "/" + ref.Name
		}
	}
	return ""
}

// uncounted returns the disruption controller's words where it cannot count a PDB's pods, and so allows nothing.
func uncounted(b policyv1.PodDisruptionBudget) string {
	if c := meta.FindStatusCondition(b.Status.Conditions, policyv1.DisruptionAllowedCondition); c != nil && c.Reason == policyv1.SyncFailedReason {
		return ownReason(b)
	}
	return ""
}

// ownReason is the PDB's condition, if that says no.
func ownReason(b policyv1.PodDisruptionBudget) string {
	if c := meta.FindStatusCondition(b.Status.Conditions, policyv1.DisruptionAllowedCondition); c != nil && c.Status == metav1.ConditionFalse {
		return strings.TrimSuffix(c.Reason+": "+c.Message, ": ")
	}
	return ""
}

// aboutRefusal adds what the eviction API may leave unsaid.
func aboutRefusal(b policyv1.PodDisruptionBudget, pod *corev1.Pod) string {
	if why := uncounted(b); why != "" {
		return " (" + why + ")"
	} else if operator := operatorOf(b, pod); operator != "" {
		return fmt.Sprintf("; it belongs to %s, whose operator has yet to open it", operator)
	}
	return ""
}
