// Package workload tells which workload a pod belongs to, notes how a node's workloads stand before
// the node is disrupted, and decides when they are back. The decisions read no client and no clock.
package workload

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/operands"
	"github.com/shturval-updater/shturval-updater/internal/kube/readiness"
)

const (
	// A container that has restarted this often, last after a short run, is in a crash loop until it has outlived that run by the margin.
	loopRestarts = 3
	shortRun     = 5 * time.Minute
	loopMargin   = 10 * time.Second
	// flapWindow is how lately a pod that flaps was Ready.
	flapWindow = time.Minute
)

// Snapshot is all that the decisions on a node's workloads depend on.
type Snapshot struct {
	// Node is the disrupted one or, for its DaemonSets, the one that has taken its place.
	Node string
	Now  time.Time
	// Waited is how long ago the work on the node ended, of Timeout at most.
	Soak, Waited, Timeout time.Duration

	States map[operands.Ref]State
	Peers  []Peer
}

// Peer is another node that has a note.
type Peer struct {
	Note *v1.WorkloadNote
	// Out is true until its own wait has begun. Until then it answers for the pods that it has taken.
	Out bool
}

// State is how a workload stands.
type State struct {
	// Gone is true if it is deleted. A DaemonSet is gone from a node that it does not select.
	Gone, OptedOut bool
	// Replicas is nil for a kind that we do not know.
	Replicas     *int
	FirstOrdinal int
	MinReady     time.Duration
	// Generation is that of such a kind, and 0 if it cannot be read.
	Generation int64
	// Pods has, of a DaemonSet, only those on the node.
	Pods []Pod
}

// Pod is one pod of a workload.
type Pod struct {
	Name, Node string
	Created    time.Time
	// Ready is false between two crashes too.
	Ready      bool
	ReadySince time.Time
	// Isolated is true if a drain has started its replacement.
	Leaving, Isolated bool
	// Flapping is true if it is not Ready, but has been a moment ago, and still runs.
	Flapping bool
	// Cause says why it is not Ready. Failing is true if that is more than a slow start.
	Cause   string
	Failing bool
}

// PodOf keeps what the decisions need of a pod.
func PodOf(pod *corev1.Pod, now time.Time) Pod {
	m := Pod{Name: pod.Name, Node: pod.Spec.NodeName, Created: pod.CreationTimestamp.Time, Leaving: pod.DeletionTimestamp != nil}
	ready, fault := readiness.Condition(pod, corev1.PodReady), readiness.Failing(pod, now)
	_, m.Isolated = pod.Labels[IsolatedLabel]
	m.Isolated = m.Isolated && len(pod.OwnerReferences) == 0
	changed := ready.LastTransitionTime.Time
	switch looping := slices.IndexFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool { return betweenCrashes(c, now) }); {
	case m.Leaving:
		m.Cause = "it is shutting down"
	case ready.Status == corev1.ConditionTrue && looping < 0:
		m.Ready, m.ReadySince = true, changed
	// The fault's detail can quote a chart's values.
	case fault.Reason != "":
		m.Cause, m.Failing = fault.Message+"; "+fault.Remedy, true
	case looping >= 0:
		m.Cause, m.Failing = fmt.Sprintf("container %s keeps restarting", pod.Status.ContainerStatuses[looping].Name), true
	case m.Node == "":
		why, _, _ := strings.Cut(readiness.Condition(pod, corev1.PodScheduled).Message, ". ")
		m.Cause = readiness.WithDetail("it has no node", why)
	case pod.Status.Phase != corev1.PodRunning:
		m.Cause = fmt.Sprintf("it has not started; see: kubectl -n %s describe pod %s", pod.Namespace, pod.Name)
	default:
		m.Cause = readiness.WithDetail("it is not Ready", ready.Message)
		m.Flapping = now.Sub(changed).Abs() < flapWindow && runningSinceBefore(pod, changed.Add(-time.Second))
	}
	return m
}

// betweenCrashes sees through a container without a readiness probe, which is Ready for as long as it runs.
func betweenCrashes(c corev1.ContainerStatus, now time.Time) bool {
	last := c.LastTerminationState.Terminated
	// A reboot ends a run for an unknown reason.
	if c.RestartCount < loopRestarts || c.State.Running == nil || last == nil || last.Reason == "Unknown" {
		return false
	}
	lasted := last.FinishedAt.Sub(last.StartedAt.Time)
	return lasted < shortRun && now.Sub(c.State.Running.StartedAt.Time).Abs() < lasted+loopMargin
}

func runningSinceBefore(pod *corev1.Pod, moment time.Time) bool {
	return len(pod.Status.ContainerStatuses) > 0 && !slices.ContainsFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool {
		return c.State.Running == nil || !c.State.Running.StartedAt.Time.Before(moment)
	})
}

// readyFor does not wait for a node's clock that is ahead.
func (m Pod) readyFor(d time.Duration, now time.Time) bool {
	return m.Ready && (now.Sub(m.ReadySince) >= d || m.ReadySince.After(now))
}

func (m Pod) String() string {
	if m.Node == "" {
		return "pod " + m.Name
	}
	return fmt.Sprintf("pod %s on node %s", m.Name, m.Node)
}

// staying returns the pods that are not shutting down.
func (s State) staying() []Pod {
	return slices.DeleteFunc(slices.Clone(s.Pods), func(m Pod) bool { return m.Leaving })
}

func named(pods []Pod, name string) (Pod, bool) {
	if i := slices.IndexFunc(pods, func(m Pod) bool { return m.Name == name }); i >= 0 {
		return pods[i], true
	}
	return Pod{}, false
}

// RefOf names the workload of an entry in a note.
func RefOf(w v1.NotedWorkload) operands.Ref {
	ref := operands.Ref{Namespace: w.Namespace, Name: w.Name}
	ref.Group, ref.Kind = w.Group, w.Kind
	return ref
}

func (p Peer) entry(ref operands.Ref) v1.NotedWorkload {
	for _, w := range p.Note.List() {
		if RefOf(w) == ref {
			return w
		}
	}
	return v1.NotedWorkload{}
}

// IsolatedLabel is on a pod that a drain has taken out of its ReplicaSet. The annotation of the same name holds the drain's mark.
const IsolatedLabel = "update.shturval.dev/isolated"

// Of returns the workload that keeps a pod running: a Deployment for the pods of all its ReplicaSets and for
// those that are isolated, and otherwise the pod's owner, of whatever kind. It reads nothing but the pod.
// There is none for a pod that has no owner, is static, has finished or runs to completion.
func Of(pod *corev1.Pod) (ref operands.Ref, is bool) {
	_, static := pod.Annotations[corev1.MirrorPodAnnotationKey]
	ends := pod.Spec.RestartPolicy == corev1.RestartPolicyNever || pod.Spec.RestartPolicy == corev1.RestartPolicyOnFailure
	if static || ends || pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
		return operands.Ref{}, false
	}
	if ref = operands.OwnerOf(&pod.ObjectMeta); ref.Name != "" {
		return ref, true
	}
	// The prefix of its name is "DEPLOYMENT-HASH-".
	set := strings.TrimSuffix(pod.GenerateName, "-")
	if _, isolated := pod.Labels[IsolatedLabel]; isolated && strings.Contains(set, "-") {
		return operands.Ref{GroupKind: operands.Deployment, Namespace: pod.Namespace, Name: set[:strings.LastIndex(set, "-")]}, true
	}
	return operands.Ref{}, false
}

// PerNode is true for a DaemonSet, also of another API group. Its pods do not move.
func PerNode(ref operands.Ref) bool { return ref.Kind == operands.DaemonSet.Kind }
