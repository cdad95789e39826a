package drain

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
)

// schedulerLag is how long the scheduler may go on placing pods on a node after its cordon.
const schedulerLag = 10 * time.Second

// whyStay says why a drain leaves a pod on its node, or returns "".
func whyStay(pod *corev1.Pod, o Options) string {
	_, static := pod.Annotations[corev1.MirrorPodAnnotationKey]
	switch owner := metav1.GetControllerOfNoCopy(pod); {
	case static:
		return "it is a static pod"
	case owner != nil && owner.Kind == "DaemonSet":
		return "it belongs to a DaemonSet"
	case finished(pod):
		return "it has finished"
	// The updater and its node pods must run for a cluster of one node to finish.
	case pod.Namespace == v1.Namespace && pod.Labels["app.kubernetes.io/name"] == v1.Name && (!o.MoveUpdater || owner == nil || owner.Kind != "ReplicaSet"):
		return "it is the updater's own"
	}
	return ""
}

func finished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// ignoredCordon is true for a pod that came in spite of the cordon. Evicting it would only bring it back, for ever.
func ignoredCordon(pod *corev1.Pod, cordoned time.Time) bool {
	if isIsolated(pod) || pod.DeletionTimestamp != nil || pod.CreationTimestamp.Time.Before(cordoned) {
		return false
	}
	return slices.ContainsFunc(pod.Spec.Tolerations, toleratesCordon) || pod.CreationTimestamp.After(cordoned.Add(schedulerLag))
}

func toleratesCordon(t corev1.Toleration) bool {
	return (t.Effect == "" || t.Effect == corev1.TaintEffectNoSchedule) &&
		(t.Key == corev1.TaintNodeUnschedulable || t.Key == "" && t.Operator == corev1.TolerationOpExists)
}
