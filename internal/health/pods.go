package health

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/finding"
	"github.com/shturval-updater/shturval-updater/internal/pages"
)

// A container that has restarted this often, and again just now, is in a crash loop even while it runs.
const loopRestarts = 3

var (
	pullFailures = []string{"ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull"}

	unfinished = client.MatchingFieldsSelector{Selector: fields.ParseSelectorOrDie("status.phase!=Succeeded,status.phase!=Failed")}
)

func (s *survey) checkSystemPods(ctx context.Context) (found finding.List) {
	for _, namespace := range []string{metav1.NamespaceSystem, v1.Namespace} {
		err := pages.Each(ctx, s.Client, func(page *corev1.PodList) {
			for i := range page.Items {
				if p, bad := s.judgePod(&page.Items[i]); bad {
					found = append(found, finding.Finding{Check: SystemPods, Problem: p})
				}
			}
		}, client.InNamespace(namespace), unfinished)
		if err != nil {
			found.Unread("The pods of "+namespace, err, SystemPods)
		}
	}
	return found
}

// judgePod passes over the pods of a node that is down or being worked on, as the Nodes check tells of that once.
func (s *survey) judgePod(pod *corev1.Pod) (p v1.Problem, bad bool) {
	finished := pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
	if finished || pod.DeletionTimestamp != nil || s.down[pod.Spec.NodeName] || s.operations[pod.Spec.NodeName].Status.Step.ChangesHost() {
		return p, false
	}
	if p = failing(pod, s.Now); p.Reason == "" {
		p = late(pod, s.Now)
	}
	p.Object = "Pod " + pod.Namespace + "/" + pod.Name
	return p, p.Reason != ""
}

func containers(pod *corev1.Pod) []corev1.ContainerStatus {
	return slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
}

// failing finds what has gone wrong already, however young the pod is.
func failing(pod *corev1.Pod, now time.Time) v1.Problem {
	for _, c := range containers(pod) {
		if waiting := c.State.Waiting; waiting != nil && slices.Contains(pullFailures, waiting.Reason) {
			return v1.Problem{Reason: "ImagePullFailed", Message: withDetail("image "+c.Image+" cannot be pulled", waiting.Message),
				Remedy: "check the image's name, that the registry has it, and the pull Secret"}
		}
		if crashing(c, now) {
			message := "container " + c.Name + " keeps crashing"
			if last := c.LastTerminationState.Terminated; last != nil {
				message = withDetail(fmt.Sprintf("%s, last with exit code %d", message, last.ExitCode), last.Reason)
			}
			return v1.Problem{Reason: "CrashLoop", Message: message, Remedy: fmt.Sprintf("see: kubectl -n %s logs %s -c %s --previous", pod.Namespace, pod.Name, c.Name)}
		}
	}
	return v1.Problem{}
}

func crashing(c corev1.ContainerStatus, now time.Time) bool {
	if c.State.Waiting != nil && c.State.Waiting.Reason == "CrashLoopBackOff" {
		return true
	}
	// A reboot raises the count too, but ends a run that was long.
	last := c.LastTerminationState.Terminated
	return !c.Ready && c.RestartCount >= loopRestarts && last != nil && last.ExitCode != 0 &&
		now.Sub(last.FinishedAt.Time) < startGrace && last.FinishedAt.Sub(last.StartedAt.Time) < startGrace
}

// late finds a pod that has had its time to start.
func late(pod *corev1.Pod, now time.Time) v1.Problem {
	remedy := fmt.Sprintf("see: kubectl -n %s describe pod %s", pod.Namespace, pod.Name)
	ready, since := podCondition(pod, corev1.PodReady), lastStart(pod)
	switch {
	case ready.Status == corev1.ConditionTrue, now.Sub(since) < startGrace:
		return v1.Problem{}
	case pod.Status.Phase == corev1.PodPending:
		return v1.Problem{Reason: "PodPending", Message: withDetail("it is Pending since "+stamp(pod.CreationTimestamp.Time), whyPending(pod)), Remedy: remedy}
	case pod.Spec.RestartPolicy != corev1.RestartPolicyAlways: // A Job's pod is not Ready once one of its containers is done.
		return v1.Problem{}
	}
	return v1.Problem{Reason: "PodNotReady", Message: withDetail("it is not Ready since "+stamp(since), ready.Message), Remedy: remedy}
}

// lastStart is when the pod was created, stopped being Ready or started a container, whichever came last.
func lastStart(pod *corev1.Pod) time.Time {
	times := []time.Time{pod.CreationTimestamp.Time, podCondition(pod, corev1.PodReady).LastTransitionTime.Time}
	for _, c := range containers(pod) {
		if c.State.Running != nil {
			times = append(times, c.State.Running.StartedAt.Time)
		}
	}
	return slices.MaxFunc(times, time.Time.Compare)
}

func whyPending(pod *corev1.Pod) string {
	for _, c := range containers(pod) {
		if waiting := c.State.Waiting; waiting != nil {
			return withDetail(waiting.Reason, waiting.Message)
		}
	}
	return podCondition(pod, corev1.PodScheduled).Message
}

func podCondition(pod *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	if i := slices.IndexFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind }); i >= 0 {
		return pod.Status.Conditions[i]
	}
	return corev1.PodCondition{}
}
