package drain

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/kubectl/pkg/util/podutils"

	"github.com/shturval-updater/shturval-updater/internal/kube/readiness"
)

// proving is how long a container that has restarted must be ready to count. Without a probe, one in a crash loop is ready at each start.
const proving = 20 * time.Second

func readyChanged(pod *corev1.Pod) time.Time {
	if changed := readiness.Condition(pod, corev1.PodReady).LastTransitionTime; !changed.IsZero() {
		return changed.Time
	}
	return pod.CreationTimestamp.Time
}

// steady is true for a pod that serves, and can be expected to go on.
func steady(pod *corev1.Pod, now time.Time) bool {
	restarted := slices.ContainsFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool { return c.RestartCount > 0 })
	return podutils.IsPodReady(pod) && pod.DeletionTimestamp == nil && (!restarted || now.Sub(readyChanged(pod)) >= proving)
}

// proven is true for a steady pod that has been ready for long enough. Without a readiness probe, a container
// that is about to crash is ready until it does, so it needs the time to settle too.
func proven(pod *corev1.Pod, minReady, settle time.Duration, now time.Time) bool {
	if slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool { return c.ReadinessProbe == nil }) {
		minReady = max(minReady, settle)
	}
	return steady(pod, now) && (minReady == 0 || now.Sub(readyChanged(pod)) > minReady)
}

// failing is true for a pod that crashes, or cannot pull or start.
func failing(pod *corev1.Pod, now time.Time) bool { return readiness.Failing(pod, now).Reason != "" }

func unschedulable(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && readiness.Condition(pod, corev1.PodScheduled).Status == corev1.ConditionFalse
}

// holdUp says why a pod does not serve.
func holdUp(pod *corev1.Pod) string {
	if pod.DeletionTimestamp != nil {
		return leaving.cause
	} else if unschedulable(pod) {
		cause, _, _ := strings.Cut(readiness.Condition(pod, corev1.PodScheduled).Message, ". ")
		return "cannot be scheduled: " + cause
	}
	for _, c := range readiness.Containers(pod) {
		if c.State.Waiting != nil {
			return "is in " + c.State.Waiting.Reason
		}
	}
	return "is not available yet"
}
