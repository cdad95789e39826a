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

// stays is true for a pod that a drain leaves on its node.
func stays(pod *corev1.Pod, cordoned time.Time) bool {
	_, static := pod.Annotations[corev1.MirrorPodAnnotationKey]
	owner := metav1.GetControllerOf(pod)
	return static ||
		owner != nil && owner.Kind == "DaemonSet" ||
		pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed ||
		// The updater and its node pods must run for a cluster of one node to finish.
		pod.Namespace == v1.Namespace && pod.Labels["app.kubernetes.io/name"] == v1.Name ||
		ignoredCordon(pod, cordoned)
}

// ignoredCordon is true for a pod that came in spite of the cordon. Evicting it would only bring it back, for ever.
func ignoredCordon(pod *corev1.Pod, cordoned time.Time) bool {
	if pod.DeletionTimestamp != nil || pod.CreationTimestamp.Time.Before(cordoned) {
		return false
	}
	return slices.ContainsFunc(pod.Spec.Tolerations, toleratesCordon) || pod.CreationTimestamp.After(cordoned.Add(schedulerLag))
}

func toleratesCordon(t corev1.Toleration) bool {
	return (t.Effect == "" || t.Effect == corev1.TaintEffectNoSchedule) &&
		(t.Key == corev1.TaintNodeUnschedulable || t.Key == "" && t.Operator == corev1.TolerationOpExists)
}
