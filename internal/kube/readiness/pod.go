package readiness

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// The reasons of a Fault.
const (
	ReasonImagePullFailed     = "ImagePullFailed"
	ReasonCrashLoop           = "CrashLoop"
	ReasonContainerNotStarted = "ContainerNotStarted"

	podFailed = "PodFailed"
	// notReady may be no more than a slow start.
	notReady = "NotReady"
)

// A container that has restarted this often, and again after a short run just now, is in a crash loop even while it runs.
const (
	loopRestarts = 3
	shortRun     = 5 * time.Minute
)

var (
	pullFailures = []string{
		"ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull", "ImageInspectError", "RegistryUnavailable", "SignatureValidationFailed",
	}
	startFailures = []string{"CreateContainerConfigError", "CreateContainerError", "RunContainerError", "PreCreateHookError", "PreStartHookError", "PostStartHookError"}
)

// Fault is what is wrong with a pod. It is zero if nothing is.
type Fault struct {
	Reason, Message, Remedy string
	// Detail is Kubernetes' free text, which can quote a chart's values.
	Detail string
}

// Containers returns the statuses of a pod's containers, in the order of their start.
func Containers(pod *corev1.Pod) []corev1.ContainerStatus {
	return slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
}

// Condition is zero where the pod lacks it.
func Condition(pod *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	if i := slices.IndexFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind }); i >= 0 {
		return pod.Status.Conditions[i]
	}
	return corev1.PodCondition{}
}

// WithDetail adds what Kubernetes has to say, if anything.
func WithDetail(message, detail string) string {
	if detail = strings.TrimRight(detail, ". \n"); detail == "" {
		return message
	}
	return message + ": " + detail
}

// Failing finds what has gone wrong already, however young the pod is.
func Failing(pod *corev1.Pod, now time.Time) Fault {
	for _, c := range Containers(pod) {
		switch waiting := c.State.Waiting; {
		case waiting != nil && slices.Contains(pullFailures, waiting.Reason):
			return Fault{
				Reason: ReasonImagePullFailed, Message: fmt.Sprintf("image %s cannot be pulled (%s)", c.Image, waiting.Reason), Detail: waiting.Message,
				Remedy: "check the image's name, that the registry has it, and the pull Secret",
			}
		case waiting != nil && slices.Contains(startFailures, waiting.Reason):
			return Fault{
				Reason: ReasonContainerNotStarted, Message: fmt.Sprintf("container %s cannot start (%s)", c.Name, waiting.Reason), Detail: waiting.Message,
				Remedy: fmt.Sprintf("see: kubectl -n %s describe pod %s", pod.Namespace, pod.Name),
			}
		case crashing(c, now):
			message := "container " + c.Name + " keeps crashing (CrashLoopBackOff)"
			if last := c.LastTerminationState.Terminated; last != nil {
				message = WithDetail(fmt.Sprintf("%s, last with exit code %d", message, last.ExitCode), last.Reason)
			}
			return Fault{Reason: ReasonCrashLoop, Message: message, Remedy: logs(pod, c) + " --previous"}
		}
	}
	return Fault{}
}

func logs(pod *corev1.Pod, c corev1.ContainerStatus) string {
	return fmt.Sprintf("see: kubectl -n %s logs %s -c %s", pod.Namespace, pod.Name, c.Name)
}

func crashing(c corev1.ContainerStatus, now time.Time) bool {
	if c.State.Waiting != nil && c.State.Waiting.Reason == "CrashLoopBackOff" {
		return true
	}
	// An init container that has got through at last is done.
	if end := c.State.Terminated; end != nil && end.ExitCode == 0 {
		return false
	}
	// A reboot raises the count too, but ends a run that was long.
	last := c.LastTerminationState.Terminated
	return !c.Ready && c.RestartCount >= loopRestarts && last != nil && last.ExitCode != 0 &&
		now.Sub(last.FinishedAt.Time) < shortRun && last.FinishedAt.Sub(last.StartedAt.Time) < shortRun
}

// WhyPending returns Kubernetes' words for it.
func WhyPending(pod *corev1.Pod) string {
	for _, c := range Containers(pod) {
		if waiting := c.State.Waiting; waiting != nil {
			return WithDetail(waiting.Reason, waiting.Message)
		}
	}
	return Condition(pod, corev1.PodScheduled).Message
}

// faultOf says why a pod does not do its work.
func faultOf(pod *corev1.Pod, now time.Time) Fault {
	if pod.Status.Phase == corev1.PodFailed {
		return whyFailed(pod)
	}
	ready := Condition(pod, corev1.PodReady)
	switch fault := Failing(pod, now); {
	case ready.Status == corev1.ConditionTrue, pod.Status.Phase == corev1.PodSucceeded:
		return Fault{}
	case fault.Reason != "":
		return fault
	case pod.Status.Phase != corev1.PodRunning:
		return Fault{Reason: notReady, Message: "it is Pending", Detail: WhyPending(pod)}
	case pod.Spec.RestartPolicy != corev1.RestartPolicyAlways: // A Job's pod is not Ready once one of its containers is done.
		return Fault{}
	}
	return Fault{Reason: notReady, Message: "it is not Ready", Detail: ready.Message}
}

// whyFailed leaves out a container's last words, which are its log.
func whyFailed(pod *corev1.Pod) Fault {
	for _, c := range Containers(pod) {
		if end := c.State.Terminated; end != nil && end.ExitCode != 0 {
			message := fmt.Sprintf("container %s has ended with exit code %d", c.Name, end.ExitCode)
			return Fault{Reason: podFailed, Message: WithDetail(message, end.Reason), Remedy: logs(pod, c)}
		}
	}
	return Fault{Reason: podFailed, Message: WithDetail("it has failed", pod.Status.Reason), Detail: pod.Status.Message}
}
