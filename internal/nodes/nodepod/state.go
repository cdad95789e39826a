package nodepod

import (
	"cmp"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/shturval-updater/shturval-updater/internal/host/hosttask"
)

// Phase says how far a node pod is.
type Phase int

const (
	// Absent is the phase of a pod that does not exist.
	Absent Phase = iota
	// Running includes a pod that has yet to start.
	Running
	// Succeeded is the pod's own claim. Only the node's state proves it.
	Succeeded
	// Failed means that the task ran and failed.
	Failed
	// Lost means that the pod ended without a result, as when its host restarts. A new pod takes the task up.
	Lost
)

// State is what a node pod says of its task.
type State struct {
	Phase Phase
	// Message is the result, or what keeps the pod from starting.
	Message string
	// Stuck is true for a Running pod that the kubelet has tried and failed to start.
	Stuck   bool
	Created time.Time
	Ended   time.Time
}

// StateOf reads a pod, which may be nil.
func StateOf(pod *corev1.Pod) State {
	if pod == nil {
		return State{}
	}
	s := State{Phase: Running, Message: pod.Status.Message, Created: pod.CreationTimestamp.Time}
	var container corev1.ContainerState
	if len(pod.Status.ContainerStatuses) > 0 {
		container = pod.Status.ContainerStatuses[0].State
	}
	if waiting := container.Waiting; waiting != nil && waiting.Message != "" {
		s.Message, s.Stuck = waiting.Reason+": "+waiting.Message, true
	}
	ended := container.Terminated
	if ended != nil && pod.Status.Phase != corev1.PodRunning && pod.Status.Phase != corev1.PodPending {
		s.Message, s.Ended = cmp.Or(strings.TrimSpace(ended.Message), ended.Reason), ended.FinishedAt.Time
	}
	const killed = 128 // A higher code means a signal, or that the runtime lost track of the container.
	switch {
	case pod.DeletionTimestamp != nil:
	case pod.Status.Phase == corev1.PodSucceeded:
		s.Phase = Succeeded
	case pod.Status.Phase == corev1.PodFailed && ended != nil && ended.ExitCode <= killed:
		s.Phase = Failed
	case pod.Status.Phase == corev1.PodFailed:
		s.Phase = Lost
	}
	return s
}

// LacksImage is true for a pod that is stuck as its node cannot get the image.
func (s State) LacksImage() bool {
	reason, _, _ := strings.Cut(s.Message, ":")
	return s.Stuck && strings.Contains(reason, "Image")
}

// Untried names the new binaries that a Prepare task has succeeded without trying, and why.
func (s State) Untried() string {
	if untried, is := strings.CutPrefix(s.Message, hosttask.NotTried); is {
		return untried
	}
	return ""
}

// Advised is the Message, with the remedy for a node that cannot pull.
func (s State) Advised() string {
	if s.LacksImage() {
		return s.Message + "; " + hosttask.SetUpAdvice
	}
	return s.Message
}
