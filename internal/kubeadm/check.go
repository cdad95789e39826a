package kubeadm

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/internal/report"
)

const maxKubeletLag = 3 // minors behind the API server

// Check walks the cluster through the Kubernetes versions of a route, on paper,
// and returns a *report.Problem if a real walk would break the skew policy or could not finish.
func (c *Cluster) Check(route []*bundle.Kubernetes) error {
	for _, k := range route {
		r, err := c.To(k.Version)
		if err != nil {
			return err
		}
		if len(r.Pending()) == 0 {
			continue
		}
		if !slices.ContainsFunc(c.Nodes, func(n Node) bool { return n.ControlPlane }) {
			return &report.Problem{Reason: v1.ReasonNotKubeadm, Message: "no node runs a control plane; the updater upgrades Kubernetes only where kubeadm runs it as static pods"}
		}
		for _, n := range r.Nodes {
			if err := r.checkNode(n, k); err != nil {
				return err
			}
		}
		c = r.after()
	}
	return nil
}

func (r Rollout) checkNode(n Node, k *bundle.Kubernetes) error {
	if trouble := n.Trouble(); trouble != "" {
		return &report.Problem{Reason: v1.ReasonNodeNotReady, Message: trouble + "; mend or remove the node, and the update starts"}
	}
	if skew := r.skew(n); skew != "" {
		return &report.Problem{Reason: v1.ReasonVersionSkew, Message: skew}
	}
	if _, ok := k.Programs[n.Platform]; !ok && r.Work(n) != NoWork {
		return &report.Problem{Reason: v1.ReasonPlatformMissing, Message: fmt.Sprintf(
			"node %s is %s, and the release has Kubernetes %s only for %s; ask the publisher for a release with its programs",
			n.Name, n.Platform, k.Version, strings.Join(slices.Sorted(maps.Keys(k.Programs)), ", "))}
	}
	return nil
}

func (r Rollout) skew(n Node) string {
	const remedy = "check the platform version that the updater was told"
	if n.Kubelet == nil {
		return fmt.Sprintf("node %s reports no kubelet version; mend or remove the node", n.Name)
	}
	if n.Kubelet.Major() != r.Target.Major() || n.Kubelet.Minor()+maxKubeletLag < r.Target.Minor() {
		return fmt.Sprintf("the kubelet of node %s is on %s, more than %d minors behind %s; update or remove the node first",
			n.Name, n.Kubelet, maxKubeletLag, r.Target)
	}
	if !n.ControlPlane {
		return ""
	}
	for _, name := range components {
		if n.Pods[name].Version == nil {
			return fmt.Sprintf("the image of %s on node %s has no version as its tag, so an upgrade could lower it; restore the tag", name, n.Name)
		}
	}
	oldest, newest := n.versions()
	configured := parseVersion(r.Config.KubernetesVersion)
	switch {
	case r.Work(n) != ControlPlaneWork:
		return ""
	case oldest.Minor()+1 < r.Target.Minor():
		return fmt.Sprintf("the control plane of node %s is on %s, and going to %s would skip a minor; %s", n.Name, oldest, r.Target, remedy)
	case newest.GreaterThan(r.Target) || configured.GreaterThan(r.Target):
		return fmt.Sprintf("the control plane of node %s is partly on %s, while an upgrade past %s was begun by hand; finish that with kubeadm",
			n.Name, oldest, r.Target)
	}
	return ""
}

// after returns the cluster as it will be when the rollout is done.
func (r Rollout) after() *Cluster {
	next := &Cluster{Config: r.Config, Nodes: slices.Clone(r.Nodes)}
	if r.First() {
		next.Config.KubernetesVersion = r.Target.String()
	}
	for i := range next.Nodes {
		n := &next.Nodes[i]
		if r.behind(n.Kubelet) {
			n.Kubelet = r.Target
		}
		n.Pods = maps.Clone(n.Pods)
		for _, name := range components {
			if pod, ok := n.Pods[name]; ok && r.behind(pod.Version) {
				n.Pods[name] = StaticPod{Version: r.Target, Ready: pod.Ready}
			}
		}
	}
	return next
}
