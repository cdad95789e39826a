package kubeadm

import (
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/version"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/bundle"
)

// Work is what a node needs next.
type Work int

const (
	// NoWork means that the node is at the target or past it.
	NoWork Work = iota
	// ControlPlaneWork is "kubeadm upgrade" for the node's static pods.
	ControlPlaneWork
	// KubeletWork is a drain, and then a new kubelet, the release's host changes, or both.
	KubeletWork
)

// Rollout is a cluster on its way to a Kubernetes version.
type Rollout struct {
	*Cluster
	Target *version.Version
	// Host is what else the nodes must have. It may be nil.
	Host HostState
}

// To returns the cluster's way to a version.
func (c *Cluster) To(target string) (Rollout, error) {
	v, err := version.ParseSemantic(target)
	if err != nil {
		return Rollout{}, fmt.Errorf("read the release's Kubernetes version: %w", err)
	}
	return Rollout{Cluster: c, Target: v}, nil
}

// Toward returns the cluster's way to a release's Kubernetes and host changes.
func (c *Cluster) Toward(k *bundle.Kubernetes) (Rollout, error) {
	r, err := c.To(k.Version)
	r.Host = HostOf(k.Host)
	return r, err
}

// Work tells what a node needs next. Nothing is ever lowered.
func (r Rollout) Work(n Node) Work {
	switch {
	case r.controlPlaneBehind(n):
		return ControlPlaneWork
	case r.needsDrain(n):
		return KubeletWork
	default:
		return NoWork
	}
}

// Pending lists the nodes that need work, in the order of the rollout: every control plane before any kubelet.
func (r Rollout) Pending() []Node {
	pending := slices.Grow([]Node(nil), r.Left())
	for _, work := range []Work{ControlPlaneWork, KubeletWork} {
		for i := range r.Nodes {
			if r.Work(r.Nodes[i]) == work {
				pending = append(pending, r.Nodes[i])
			}
		}
	}
	return pending
}

// Left counts the nodes that need work.
func (r Rollout) Left() (n int) {
	for i := range r.Nodes {
		if r.Work(r.Nodes[i]) != NoWork {
			n++
		}
	}
	return n
}

// Order names the nodes whose control plane is upgraded, and those that are then drained for their kubelet or their host.
func (r Rollout) Order() (controlPlanes, kubelets []string) {
	controlPlanes, kubelets = []string{}, []string{}
	for _, n := range r.Nodes {
		if r.controlPlaneBehind(n) {
			controlPlanes = append(controlPlanes, n.Name)
		}
		if r.needsDrain(n) {
			kubelets = append(kubelets, n.Name)
		}
	}
	return controlPlanes, kubelets
}

// Oldest is the lowest version of the control planes or, if they are done, of the kubelets, or "".
func (r Rollout) Oldest() string {
	var lowest *version.Version
	controlPlanes, _ := r.Order()
	for _, n := range r.Nodes {
		oldest, _ := n.versions()
		if len(controlPlanes) == 0 {
			oldest = n.Kubelet
		}
		if oldest != nil && (lowest == nil || oldest.LessThan(lowest)) {
			lowest = oldest
		}
	}
	if lowest == nil {
		return ""
	}
	return lowest.String()
}

// First is true until "kubeadm upgrade apply" has moved the cluster's configuration to the target.
func (r Rollout) First() bool { return r.behind(parseVersion(r.Config.KubernetesVersion)) }

// Blocker says why the skew policy keeps work on a node from starting now, or returns "".
func (r Rollout) Blocker(n Node) string {
	if r.Work(n) != KubeletWork {
		return ""
	}
	// kubeadm does not guard this: it lets a kubelet get ahead of the API servers.
	for _, other := range r.Nodes {
		if other.ControlPlane && !r.controlPlaneSeenAtTarget(other) {
			return fmt.Sprintf("the control plane of node %s is not on %s yet", other.Name, r.Target)
		}
	}
	return ""
}

// Lacks says how a node falls short of having the given work done, or returns "".
func (r Rollout) Lacks(n Node, work Work) string {
	if work == KubeletWork && r.behind(n.Kubelet) {
		return fmt.Sprintf("the kubelet of node %s should be on %s, and reports %s", n.Name, r.Target, show(n.Kubelet))
	}
	if lacks := n.lacks(r.Host); work == KubeletWork && len(lacks) > 0 {
		return fmt.Sprintf("the host of node %s should have %s, and has %s", n.Name, lacks, n.has(lacks))
	}
	if work == ControlPlaneWork {
		for _, name := range Components {
			if pod, seen := n.Pods[name]; seen && r.behind(pod.Version) {
				return fmt.Sprintf("%s on node %s should be on %s, and runs %s", name, n.Name, r.Target, show(pod.Version))
			}
		}
		if r.First() {
			return fmt.Sprintf("kubeadm-config should name %s, and names %s", r.Target, r.Config.KubernetesVersion)
		}
	}
	return n.Trouble()
}

// Trouble says why a node, or its control plane, is not in service, or returns "".
func (n Node) Trouble() string {
	if !n.Ready {
		return fmt.Sprintf("node %s is not Ready", n.Name)
	}
	if !n.ControlPlane {
		return ""
	}
	for _, name := range slices.Concat(Components, slices.Sorted(maps.Keys(n.Pods))) {
		if !n.Pods[name].Ready {
			return fmt.Sprintf("%s on node %s is not Ready", name, n.Name)
		}
	}
	return ""
}

// KubeletBehind is false for a node that needs at most its host changed. A kubelet that a failed task has left on the target proves nothing.
func (r Rollout) KubeletBehind(n Node) bool {
	return r.behind(n.Kubelet) || n.Unfinished == v1.UnfinishedKubelet && !n.Kubelet.GreaterThan(r.Target)
}

// Reports is true if a node has the kubelet and the host changes by its own word, whether it is Ready or not.
func (r Rollout) Reports(n Node) bool { return !r.behind(n.Kubelet) && len(r.HostLacks(n)) == 0 }

// HostLacks returns the host changes that a node has yet to get.
func (r Rollout) HostLacks(n Node) HostState { return n.lacks(r.Host) }

// Failed reports whether a task of the given work has failed on the node, and none has succeeded since.
func (n Node) Failed(work Work) bool {
	controlPlane := n.Unfinished == v1.UnfinishedControlPlane || n.Unfinished == v1.UnfinishedFirstControlPlane
	return n.Unfinished != "" && !n.Replaced && controlPlane == (work == ControlPlaneWork)
}

func (r Rollout) needsDrain(n Node) bool { return !r.Reports(n) || n.Failed(KubeletWork) }

func (r Rollout) behind(v *version.Version) bool { return v == nil || v.LessThan(r.Target) }

// controlPlaneBehind also holds for a control plane whose pods are at the target while the configuration
// is not, which is what an interrupted "kubeadm upgrade apply" leaves.
func (r Rollout) controlPlaneBehind(n Node) bool {
	if !n.ControlPlane {
		return false
	}
	oldest, newest := n.versions()
	return oldest != nil && oldest.LessThan(r.Target) || (r.First() || n.Failed(ControlPlaneWork)) && (newest == nil || !newest.GreaterThan(r.Target))
}

func (r Rollout) controlPlaneSeenAtTarget(n Node) bool {
	return !r.controlPlaneBehind(n) && !slices.ContainsFunc(Components, func(name string) bool { return r.behind(n.Pods[name].Version) })
}

// versions returns the range of the components' versions, or nil if none is seen.
func (n Node) versions() (oldest, newest *version.Version) {
	for _, name := range Components {
		v := n.Pods[name].Version
		if v == nil {
			continue
		}
		if oldest == nil || v.LessThan(oldest) {
			oldest = v
		}
		if newest == nil || v.GreaterThan(newest) {
			newest = v
		}
	}
	return oldest, newest
}

func show(v *version.Version) string {
	if v == nil {
		return "no version"
	}
	return v.String()
}
