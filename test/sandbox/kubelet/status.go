package kubelet

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// state is that of a pod's first container. The others are reported to be in the same.
type state struct {
	container, previous corev1.ContainerState
	imageID             string
	ready               bool
	restarts            int32
	// stuck has, by name, the containers that cannot be made, each with its own cause.
	stuck map[string]corev1.ContainerState
}

// now has the precision that the API server stores, so that a status equals its stored copy.
func now() metav1.Time {
	return metav1.Now().Rfc3339Copy()
}

func waiting(reason, message string) corev1.ContainerState {
	return corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: message}}
}

func (s *state) start() {
	s.container = corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: now()}}
}

func (s *state) exit(code int, message string) {
	end := &corev1.ContainerStateTerminated{ExitCode: int32(code & 0xff), Reason: "Error", Message: message, FinishedAt: now()}
	if code == 0 {
		end.Reason = "Completed"
	}
	if s.container.Running != nil {
		end.StartedAt = s.container.Running.StartedAt
	}
	s.container, s.ready = corev1.ContainerState{Terminated: end}, false
}

// crash is an exit that a restart will follow.
func (s *state) crash(code int) {
	s.exit(code, "")
	s.previous, s.container = s.container, waiting("CrashLoopBackOff", "back-off restarting failed container")
	s.restarts++
}

func (s *state) of(container string) corev1.ContainerState {
	if own, stuck := s.stuck[container]; stuck && s.container.Waiting != nil {
		return own
	}
	return s.container
}

func (s *state) phase() corev1.PodPhase {
	switch end := s.container.Terminated; {
	case end != nil && end.ExitCode == 0:
		return corev1.PodSucceeded
	case end != nil:
		return corev1.PodFailed
	case s.container.Running != nil || s.restarts > 0:
		return corev1.PodRunning
	}
	return corev1.PodPending
}

func podStatus(pod *corev1.Pod, s *state, ip string) corev1.PodStatus {
	status := *pod.Status.DeepCopy()
	status.Phase, status.StartTime = s.phase(), &pod.CreationTimestamp
	status.PodIP, status.PodIPs = ip, []corev1.PodIP{{IP: ip}}
	setCondition(&status, corev1.PodScheduled, true)
	setCondition(&status, corev1.PodInitialized, true)
	setCondition(&status, corev1.ContainersReady, s.ready)
	setCondition(&status, corev1.PodReady, s.ready)
	status.ContainerStatuses = nil
	for _, container := range pod.Spec.Containers {
		status.ContainerStatuses = append(status.ContainerStatuses, corev1.ContainerStatus{
			Name:                 container.Name,
			Image:                container.Image,
			ImageID:              s.imageID,
			State:                s.of(container.Name),
			LastTerminationState: s.previous,
			Ready:                s.ready,
			Started:              new(s.container.Running != nil),
			RestartCount:         s.restarts,
		})
	}
	return status
}

func setCondition(status *corev1.PodStatus, kind corev1.PodConditionType, value bool) {
	condition := corev1.PodCondition{Type: kind, Status: conditionStatus(value), LastTransitionTime: now()}
	i := slices.IndexFunc(status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind })
	if i < 0 {
		status.Conditions = append(status.Conditions, condition)
	} else if status.Conditions[i].Status != condition.Status {
		status.Conditions[i] = condition
	}
}

func conditionStatus(value bool) corev1.ConditionStatus {
	if value {
		return corev1.ConditionTrue
	}
	return corev1.ConditionFalse
}
