package drain

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/shturval-updater/shturval-updater/internal/nodes/workload"
)

// suits returns the test of a node against a pod's selector and tolerations. It ignores the taints that pass by themselves.
func suits(pod *corev1.Pod) func(*corev1.Node) bool {
	affinity := nodeaffinity.GetRequiredNodeAffinity(pod)
	return func(node *corev1.Node) bool {
		matches, _ := affinity.Match(node)
		return matches && workload.Tolerates(&pod.Spec, node)
	}
}

// pinned is true where no other node could take the pod even after it has left, for its selector, its tolerations or its volumes.
func (r *reader) pinned(ctx context.Context, pod *corev1.Pod) (bool, error) {
	nodes, err := r.nodes()
	if err != nil {
		return false, err
	}
	reaches, err := r.volumeRules(ctx, pod)
	suitable := suits(pod)
	return !slices.ContainsFunc(nodes, func(n *corev1.Node) bool {
		return n.Name != pod.Spec.NodeName && barredBy(reaches, n) == "" && suitable(n)
	}), err
}

// tied is true for a Deployment whose pods share a volume that only one node can have.
func (r *reader) tied(ctx context.Context, of owner, pod *corev1.Pod) (bool, error) {
	if of.Kind != "Deployment" {
		return false, nil
	}
	why, err := r.in(ctx, pod.Namespace).singleWriter(pod)
	return why != "", err
}

// rule is one of the scheduler's filters, as it would judge a pod's replacement while the pod is still there.
type rule struct {
	name string
	bars func(*corev1.Node) bool
}

func barredBy(rules []rule, node *corev1.Node) string {
	if i := slices.IndexFunc(rules, func(r rule) bool { return r.bars(node) }); i >= 0 {
		return rules[i].name
	}
	return ""
}

// portChecks bounds the nodes whose pods are read for another workload's hostPort. Past that, a node counts as free.
const portChecks = 10

// nowhereElse says so if no other node could take a replacement, however long it waited. Room for its requests can come, and is not looked at.
func (r *reader) nowhereElse(ctx context.Context, pod *corev1.Pod, l lineage) (string, error) {
	nodes, err := r.nodes()
	if err != nil {
		return "", err
	}
	rules, err := r.rulesFor(ctx, pod, l)
	if err != nil {
		return "", err
	}
	causes, suitable, checked := map[string]bool{}, suits(pod), 0
	for _, node := range nodes {
		cause := barredBy(rules, node)
		if node.Name == pod.Spec.NodeName || cause != "" && causes[cause] || !suitable(node) {
			continue
		}
		if cause == "" && len(hostPorts(pod)) > 0 && checked < portChecks {
			checked++
			if cause, err = r.portTaken(ctx, pod, node.Name); err != nil {
				return "", err
			}
		}
		if cause == "" {
			return "", nil
		}
		causes[cause] = true
	}
	if len(causes) == 0 {
		return "no other node suits its selector and tolerations", nil
	}
	return "no other node can take a replacement, for its " + strings.Join(slices.Sorted(maps.Keys(causes)), " and "), nil
}

func (r *reader) rulesFor(ctx context.Context, pod *corev1.Pod, l lineage) ([]rule, error) {
	volumes, volumesErr := r.volumeRules(ctx, pod)
	affinity, affinityErr := r.affinityRules(ctx, pod)
	spread, spreadErr := r.spreadRules(ctx, pod)
	ports, portsErr := r.portRules(ctx, pod, l)
	return slices.Concat(volumes, affinity, spread, ports), cmp.Or(volumesErr, affinityErr, spreadErr, portsErr)
}
