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
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shturval-updater/shturval-updater/internal/kube/kubeclient"
)

// systemPaths belong to the host, and hold no application's data.
var systemPaths = []string{"/dev", "/etc", "/lib", "/proc", "/run", "/sys", "/tmp", "/usr", "/var/lib/kubelet", "/var/log", "/var/run"}

// hostPaths finds, by node, the data that workloads write to a host with no PersistentVolume.
// It is wherever their pods run, and on the one node that they select even while none does.
func hostPaths(ctx context.Context, c client.Reader, at *locator) (map[string][]string, error) {
	found := map[string][]string{}
	add := func(kind string, owner metav1.Object, selector *metav1.LabelSelector, spec corev1.PodSpec) error {
		dir := dataPath(spec)
		if dir == "" {
			return nil
		}
		nodes, err := nodesOfPods(ctx, c, owner.GetNamespace(), selector)
		for node := range sets.New(nodes...).Insert(at.boundTo(spec)...) {
			found[node] = append(found[node], fmt.Sprintf("hostPath %s (%s %s/%s)", dir, kind, owner.GetNamespace(), owner.GetName()))
		}
		return err
	}
	err := kubeclient.Each(ctx, c, &appsv1.DeploymentList{}, func(d *appsv1.Deployment) error {
		return add("Deployment", d, d.Spec.Selector, d.Spec.Template.Spec)
	})
	if err == nil {
		err = kubeclient.Each(ctx, c, &appsv1.StatefulSetList{}, func(set *appsv1.StatefulSet) error {
			return add("StatefulSet", set, set.Spec.Selector, set.Spec.Template.Spec)
		})
	}
	if err != nil {
		return nil, fmt.Errorf("look for workloads that write to a hostPath: %w", err)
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

func nodesOfPods(ctx context.Context, c client.Reader, namespace string, s *metav1.LabelSelector) (nodes []string, err error) {
	selector, _ := metav1.LabelSelectorAsSelector(s) // The API server has checked it.
	err = kubeclient.Each(ctx, c, &corev1.PodList{}, func(pod *corev1.Pod) error {
		if pod.Spec.NodeName != "" && dataPath(pod.Spec) != "" {
			nodes = append(nodes, pod.Spec.NodeName)
		}
		return nil
	}, client.InNamespace(namespace), client.MatchingLabelsSelector{Selector: selector})
	return nodes, err
}
