// Package workload tells which workload a pod belongs to, notes how a node's workloads stand before
// the node is disrupted, and decides when they are back. The decisions read no client and no clock.
package workload

import (
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/shturval-updater/shturval-updater/internal/kube/operands"
)

// IsolatedLabel is on a pod that a drain has taken out of its ReplicaSet.
const IsolatedLabel = "update.shturval.dev/isolated"

// Ref names a workload. Its String reads like "StatefulSet shop/db".
type Ref = operands.Ref

// Of returns the workload that keeps a pod running: a Deployment for the pods of all its ReplicaSets and for
// those that are isolated, and otherwise the pod's owner, of whatever kind. It reads nothing but the pod.
// There is none for a pod that has no owner, is static, has finished or runs to completion.
func Of(pod *corev1.Pod) (ref Ref, is bool) {
	_, static := pod.Annotations[corev1.MirrorPodAnnotationKey]
	ends := pod.Spec.RestartPolicy == corev1.RestartPolicyNever || pod.Spec.RestartPolicy == corev1.RestartPolicyOnFailure
	if static || ends || pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
		return Ref{}, false
	}
	if ref = operands.OwnerOf(&pod.ObjectMeta); ref.Name != "" {
		return ref, true
	}
	// The prefix of its name is "DEPLOYMENT-HASH-".
	set := strings.TrimSuffix(pod.GenerateName, "-")
	if _, isolated := pod.Labels[IsolatedLabel]; isolated && strings.Contains(set, "-") {
		return Ref{GroupKind: operands.Deployment, Namespace: pod.Namespace, Name: set[:strings.LastIndex(set, "-")]}, true
	}
	return Ref{}, false
}

// PerNode is true for a DaemonSet, also of another API group. Its pods do not move.
func PerNode(ref Ref) bool { return ref.Kind == operands.DaemonSet.Kind }
