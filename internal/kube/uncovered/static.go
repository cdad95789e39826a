package uncovered

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shturval-updater/shturval-updater/internal/kube/kubeclient"
	"github.com/shturval-updater/shturval-updater/internal/kube/operands"
)

// staticPods finds those beside kubeadm's, such as kube-vip, each once for all nodes.
func staticPods(ctx context.Context, c client.Reader) (found []AddOn, err error) {
	// The API server then leaves out the pods of workloads, of which each node has several.
	selector, err := labels.Parse("!pod-template-hash,!controller-revision-hash,tier!=control-plane")
	if err != nil {
		return nil, err
	}
	err = kubeclient.Each(ctx, c, &corev1.PodList{}, func(pod *corev1.Pod) error {
		ref := operands.Ref{GroupKind: operands.Pod, Namespace: pod.Namespace, Name: strings.TrimSuffix(pod.Name, "-"+pod.Spec.NodeName)}
		if metav1.HasAnnotation(pod.ObjectMeta, corev1.MirrorPodAnnotationKey) && !slices.ContainsFunc(found, func(a AddOn) bool { return a.Ref == ref }) {
			found = append(found, AddOn{ref, pod.Spec.Containers[0].Image})
		}
		return nil
	}, client.InNamespace(metav1.NamespaceSystem), client.MatchingLabelsSelector{Selector: selector})
	if err != nil {
		return nil, fmt.Errorf("list the pods of %s: %w", metav1.NamespaceSystem, err)
	}
	return found, nil
}
