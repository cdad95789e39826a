package model

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
)

// shutdown is how long a deleted pod runs on, and still reports that it is ready.
const shutdown = 2 * time.Second

func condition(pod *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	if i := slices.IndexFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind }); i >= 0 {
		return pod.Status.Conditions[i]
	}
	return corev1.PodCondition{}
}

func setCondition(pod *corev1.Pod, want corev1.PodCondition) {
	if condition(pod, want.Type).Status != want.Status {
		want.LastTransitionTime = metav1.Now()
		pod.Status.Conditions = append(slices.DeleteFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == want.Type }), want)
	}
}

func serves(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && condition(pod, corev1.PodReady).Status == corev1.ConditionTrue
}

// schedule gives each pending pod any node that fits.
func (c *Cluster) schedule(w *running) {
	for _, pod := range all[*corev1.Pod](c, w.Name) {
		if pod.Spec.NodeName != "" {
			continue
		}
		nodes := slices.DeleteFunc(all[*corev1.Node](c, ""), func(node *corev1.Node) bool { return !c.fits(w, w.pods[pod.UID], node) })
		edit(c, pod, func(pod *corev1.Pod) {
			if len(nodes) == 0 {
				setCondition(pod, corev1.PodCondition{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable, Message: "no node is available"})
			} else {
				bind(pod, nodes[c.chance.IntN(len(nodes))].Name)
			}
		})
	}
}

func (c *Cluster) fits(w *running, pod instance, node *corev1.Node) bool {
	there := len(slices.DeleteFunc(all[*corev1.Pod](c, w.Name), func(other *corev1.Pod) bool { return other.Spec.NodeName != node.Name }))
	switch {
	case pod.fault == FitsNoNode, node.Spec.Unschedulable && w.Owner != DaemonSet:
		return false
	case w.Room == LocalVolumes, w.Owner == DaemonSet:
		return node.Name == w.Nodes[pod.member]
	case w.Room == Apart:
		return there == 0
	case w.Room == Full:
		return there < len(slices.DeleteFunc(append(slices.Clone(w.Nodes), w.Spare), func(name string) bool { return name != node.Name }))
	}
	return true
}

func bind(pod *corev1.Pod, node string) {
	pod.Spec.NodeName, pod.Status.StartTime = node, new(metav1.Now())
	setCondition(pod, corev1.PodCondition{Type: corev1.PodScheduled, Status: corev1.ConditionTrue})
	setCondition(pod, corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionFalse})
}

func (c *Cluster) runPods(w *running) {
	for _, pod := range all[*corev1.Pod](c, w.Name) {
		switch fault := w.pods[pod.UID].fault; {
		case pod.DeletionTimestamp != nil:
			if time.Since(pod.DeletionTimestamp.Add(-gracePeriod)) >= shutdown {
				c.remove(pod)
			}
		case pod.Spec.NodeName == "", serves(pod):
		case fault == NoFault && time.Since(pod.Status.StartTime.Time) < w.Startup:
			edit(c, pod, func(pod *corev1.Pod) { run(pod, Hangs) })
		default:
			edit(c, pod, func(pod *corev1.Pod) { run(pod, fault) })
		}
	}
}

// run reports what has become of the pod's container.
func run(pod *corev1.Pod, fault Fault) {
	status := corev1.ContainerStatus{Name: "app", Ready: fault == NoFault}
	switch pod.Status.Phase = corev1.PodRunning; fault {
	case Crashes:
		status.State.Waiting, status.RestartCount = &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}, 5
		status.LastTerminationState.Terminated = &corev1.ContainerStateTerminated{ExitCode: 1, Reason: "Error"}
	case CannotPull:
		status.State.Waiting, pod.Status.Phase = &corev1.ContainerStateWaiting{Reason: "ImagePullBackOff"}, corev1.PodPending
	default:
		status.State.Running = &corev1.ContainerStateRunning{StartedAt: *pod.Status.StartTime}
	}
	if pod.Status.ContainerStatuses = []corev1.ContainerStatus{status}; status.Ready {
		setCondition(pod, corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionTrue})
	}
}

// runNodePods has each of the updater's tasks succeed, and reboot its host.
func (c *Cluster) runNodePods() {
	for _, pod := range all[*corev1.Pod](c, v1.Namespace) {
		if pod.Status.Phase != corev1.PodSucceeded {
			edit(c, pod, func(pod *corev1.Pod) { pod.Status.Phase = corev1.PodSucceeded })
			edit(c, c.node(pod.Spec.NodeName), func(node *corev1.Node) { node.Status.NodeInfo.KubeletVersion = "v" + New })
			c.reboot(pod.Spec.NodeName)
		}
	}
}

func (c *Cluster) node(name string) *corev1.Node {
	return c.objects["nodes"][client.ObjectKey{Name: name}].(*corev1.Node)
}

// Reboot ends every workload's pod that is still on a node.
func (c *Cluster) Reboot(node string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.reboot(node)
}

func (c *Cluster) reboot(node string) {
	for _, pod := range all[*corev1.Pod](c, "") {
		if pod.Spec.NodeName == node && !pod.Spec.HostPID {
			c.remove(pod)
		}
	}
}
