package drain

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/kubernetes"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/finding"
	"github.com/shturval-updater/shturval-updater/internal/report"
)

const podsInPage = 500

// Foresee finds the pods that would block the drains of some nodes, and changes nothing.
// With alone set, the cluster has no other node that could take a pod.
func Foresee(ctx context.Context, c kubernetes.Interface, nodes []string, alone bool) (found finding.List) {
	list, err := c.PolicyV1().PodDisruptionBudgets(metav1.NamespaceAll).List(ctx, metav1.ListOptions{})
	if err != nil {
		found.Unread("PodDisruptionBudgets", err, v1.CheckDrains)
		return found
	}
	f := newForecast(list.Items, nodes, alone)
	for options := (metav1.ListOptions{Limit: podsInPage}); ; {
		page, err := c.CoreV1().Pods(metav1.NamespaceAll).List(ctx, options)
		if err != nil {
			f.found.Unread("Pods", err, v1.CheckDrains)
			return f.findings()
		}
		for i := range page.Items {
			f.add(&page.Items[i])
		}
		if options.Continue = page.Continue; page.Continue == "" {
			return f.findings()
		}
	}
}

type budget struct {
	*policyv1.PodDisruptionBudget
	selector labels.Selector
}

type forecast struct {
	budgets map[string][]budget
	drained map[string]bool
	alone   bool

	found finding.List
	// held and shared list pods by the budget, or the budgets, that keep them.
	held   map[*policyv1.PodDisruptionBudget][]string
	shared map[string][]string
}

func newForecast(budgets []policyv1.PodDisruptionBudget, nodes []string, alone bool) *forecast {
	f := &forecast{
		budgets: map[string][]budget{}, drained: map[string]bool{}, alone: alone,
		held: map[*policyv1.PodDisruptionBudget][]string{}, shared: map[string][]string{},
	}
	for i, b := range budgets {
		// The eviction API passes over a budget whose selector is not valid.
		if selector, err := metav1.LabelSelectorAsSelector(b.Spec.Selector); err == nil {
			f.budgets[b.Namespace] = append(f.budgets[b.Namespace], budget{&budgets[i], selector})
		}
	}
	for _, node := range nodes {
		f.drained[node] = true
	}
	return f
}

func (f *forecast) add(pod *corev1.Pod) {
	if !f.drained[pod.Spec.NodeName] || pod.DeletionTimestamp != nil || stays(pod, pod.CreationTimestamp.Add(time.Second)) {
		return
	}
	if metav1.GetControllerOf(pod) == nil {
		f.found.Add(v1.CheckDrains, v1.ReasonNoController, "Pod "+pod.Namespace+"/"+pod.Name,
			"it has no controller, so nothing would replace it when node "+pod.Spec.NodeName+" is drained", "delete it, or run it from a Deployment or a Job")
	}
	matching := slices.DeleteFunc(slices.Clone(f.budgets[pod.Namespace]), func(b budget) bool { return !b.selector.Matches(labels.Set(pod.Labels)) })
	switch {
	case pod.Status.Phase == corev1.PodPending:
	case len(matching) > 1:
		var names []string
		for _, b := range matching {
			names = append(names, b.Namespace+"/"+b.Name)
		}
		f.shared[report.Names(names)] = append(f.shared[report.Names(names)], pod.Name)
	case len(matching) == 1 && f.holds(matching[0], pod):
		f.held[matching[0].PodDisruptionBudget] = append(f.held[matching[0].PodDisruptionBudget], pod.Name)
	}
}

// holds follows the rules of the eviction API.
func (f *forecast) holds(b budget, pod *corev1.Pod) bool {
	s, policy := b.Status, b.Spec.UnhealthyPodEvictionPolicy
	if !ready(pod) && (policy != nil && *policy == policyv1.AlwaysAllow || s.CurrentHealthy >= s.DesiredHealthy && s.DesiredHealthy > 0) {
		return false
	}
	return s.DisruptionsAllowed == 0 || f.alone && s.DesiredHealthy > 0
}

func ready(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

func (f *forecast) findings() finding.List {
	for _, namespace := range slices.Sorted(maps.Keys(f.budgets)) {
		for _, b := range f.budgets[namespace] {
			if pods := f.held[b.PodDisruptionBudget]; len(pods) > 0 {
				message, remedy := f.explain(b.Status)
				f.found.Add(v1.CheckDrains, v1.ReasonBudgetExhausted, "PodDisruptionBudget "+namespace+"/"+b.Name, message+", so it keeps "+report.Names(pods), remedy)
			}
		}
	}
	for _, names := range slices.Sorted(maps.Keys(f.shared)) {
		f.found.Add(v1.CheckDrains, v1.ReasonSeveralBudgets, "PodDisruptionBudgets "+names,
			"they select the same pods, which Kubernetes then never evicts: "+report.Names(f.shared[names]), "change or delete them so that each pod has one")
	}
	return f.found
}

func (f *forecast) explain(s policyv1.PodDisruptionBudgetStatus) (message, remedy string) {
	if f.alone && s.DesiredHealthy > 0 {
		return "it wants pods to stay healthy, and the cluster has no other node for them", "delete the budget for the update, or add a node"
	}
	return fmt.Sprintf("it allows no disruption, with %d healthy pods of the %d that it wants", s.CurrentHealthy, s.DesiredHealthy),
		"mend or add replicas, or loosen the budget"
}
