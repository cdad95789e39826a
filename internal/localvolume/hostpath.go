package localvolume

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shturval-updater/shturval-updater/internal/pages"
)

// systemPaths belong to the host, and hold no application's data.
var systemPaths = []string{"/dev", "/etc", "/lib", "/proc", "/run", "/sys", "/tmp", "/usr", "/var/lib/kubelet", "/var/log", "/var/run"}

// hostPaths finds, by node, the data that workloads write to a host with no PersistentVolume. A StatefulSet has it
// wherever a member runs. A Deployment, whose pods are all alike, has any only if it is bound to one node.
func hostPaths(ctx context.Context, c client.Reader, at *locator) (map[string][]string, error) {
	found := map[string][]string{}
	add := func(kind string, owner metav1.Object, spec corev1.PodSpec, nodes []string) {
		for _, node := range slices.Compact(slices.Sorted(slices.Values(nodes))) {
			found[node] = append(found[node], fmt.Sprintf("hostPath %s (%s %s/%s)", dataPath(spec), kind, owner.GetNamespace(), owner.GetName()))
		}
	}
	_, err := pages.Items(ctx, c, &appsv1.DeploymentList{}, func(d *appsv1.Deployment) error {
		if spec := d.Spec.Template.Spec; dataPath(spec) != "" {
			add("Deployment", d, spec, at.boundTo(spec))
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("list the Deployments: %w", err)
	}
	_, err = pages.Items(ctx, c, &appsv1.StatefulSetList{}, func(set *appsv1.StatefulSet) error {
		spec := set.Spec.Template.Spec
		if dataPath(spec) == "" {
			return nil
		}
		nodes, err := nodesOfMembers(ctx, c, set)
		add("StatefulSet", set, spec, append(nodes, at.boundTo(spec)...))
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("list the StatefulSets and their pods: %w", err)
	}
	return found, nil
}

// dataPath returns the first hostPath that a container may write data to, or "".
func dataPath(spec corev1.PodSpec) string {
	for _, v := range spec.Volumes {
		if v.HostPath == nil {
			continue
		}
		dir := path.Clean(v.HostPath.Path)
		system := dir == "/" || slices.ContainsFunc(systemPaths, func(p string) bool { return strings.HasPrefix(dir+"/", p+"/") })
		if !system && slices.ContainsFunc(spec.Containers, func(c corev1.Container) bool {
			return slices.ContainsFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return m.Name == v.Name && !m.ReadOnly })
		}) {
			return dir
		}
	}
	return ""
}

// boundTo names the node that a pod selects, if it selects one alone.
func (l *locator) boundTo(spec corev1.PodSpec) (names []string) {
	if spec.NodeName != "" {
		return []string{spec.NodeName}
	}
	selector := nodeaffinity.NewRequiredNodeAffinity(spec.NodeSelector, spec.Affinity)
	for _, n := range l.nodes {
		if fits, _ := selector.Match(n.object()); fits && names != nil {
			return nil
		} else if fits {
			names = []string{n.Name}
		}
	}
	return names
}

func nodesOfMembers(ctx context.Context, c client.Reader, set *appsv1.StatefulSet) (nodes []string, err error) {
	selector, _ := metav1.LabelSelectorAsSelector(set.Spec.Selector) // The API server has checked it.
	_, err = pages.Items(ctx, c, &corev1.PodList{}, func(pod *corev1.Pod) error {
		if pod.Spec.NodeName != "" && metav1.IsControlledBy(pod, set) {
			nodes = append(nodes, pod.Spec.NodeName)
		}
		return nil
	}, client.InNamespace(set.Namespace), client.MatchingLabelsSelector{Selector: selector})
	return nodes, err
}
