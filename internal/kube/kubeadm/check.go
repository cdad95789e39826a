package kubeadm

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
)

// MaxKubeletLag is how many minors a kubelet may be behind the API server.
const MaxKubeletLag = 3

// Leg is a rollout on paper, with the release's Kubernetes that it installs.
type Leg struct {
	Rollout
	Kubernetes *bundle.Kubernetes
}

// Walk takes the cluster through the Kubernetes versions of a route, on paper. It returns a leg for each.
func (c *Cluster) Walk(route []*bundle.Kubernetes) ([]Leg, error) {
	var legs []Leg
	for _, k := range route {
		r, err := c.Toward(k)
		if err != nil {
			return nil, err
		}
		legs, c = append(legs, Leg{r, k}), r.after()
	}
	return legs, nil
}

// Check finds what would break the skew policy on a real walk, or keep it from finishing.
// Of a Kubernetes without binaries, only the version is known.
func Check(legs []Leg) (found report.Findings) {
	type key struct {
		check v1.CheckName
		node  string
	}
	seen := map[key]bool{}
	for _, leg := range legs {
		if len(leg.Pending()) == 0 {
			continue
		}
		if !slices.ContainsFunc(leg.Nodes, func(n Node) bool { return n.ControlPlane }) {
			found.Add(v1.CheckVersionSkew, v1.ReasonNotKubeadm, "The cluster", "no node runs a control plane",
				"use releases without Kubernetes, as the updater upgrades it only where kubeadm runs it as static pods")
			return found
		}
		for _, n := range leg.Nodes {
			for _, f := range leg.checkNode(n) {
				if !seen[key{f.Check, n.Name}] {
					seen[key{f.Check, n.Name}], found = true, append(found, f)
				}
			}
		}
	}
	return found
}

func (l Leg) checkNode(n Node) (found report.Findings) {
	object, k := "Node "+n.Name, l.Kubernetes
	switch trouble := n.Trouble(); {
	case trouble != "" && n.ControlPlane:
		found.Add(v1.CheckControlPlaneReady, v1.ReasonNodeNotReady, object, trouble, "fix or remove the node")
	case trouble != "":
		found.Add(v1.CheckNodesReady, v1.ReasonNodeNotReady, object, trouble, "fix or remove the node; with a waiver, it is left on its version")
	}
	if skew, remedy := l.skew(n); skew != "" {
		found.Add(v1.CheckVersionSkew, v1.ReasonVersionSkew, object, skew, remedy)
	}
	if _, ok := k.Programs[n.Platform]; !ok && k.Programs != nil && l.Work(n) != NoWork {
		found.Add(v1.CheckPlatforms, v1.ReasonPlatformMissing, object, fmt.Sprintf("node %s is %s, and the release has Kubernetes %s only for %s",
			n.Name, n.Platform, k.Version, strings.Join(slices.Sorted(maps.Keys(k.Programs)), ", ")), "ask the publisher for a release with its binaries")
	}
	return found
}

func (r Rollout) skew(n Node) (problem, remedy string) {
	if n.Kubelet == nil {
		return fmt.Sprintf("node %s reports no kubelet version", n.Name), "fix or remove the node"
	}
	if n.Kubelet.Major() != r.Target.Major() || n.Kubelet.Minor()+MaxKubeletLag < r.Target.Minor() {
		return fmt.Sprintf("the kubelet of node %s is on %s, more than %d minors behind %s", n.Name, n.Kubelet, MaxKubeletLag, r.Target),
			"update or remove the node first"
	}
	if !n.ControlPlane {
		return "", ""
	}
	for _, name := range Components {
		if pod, seen := n.Pods[name]; seen && pod.Version == nil {
			return fmt.Sprintf("the image of %s on node %s has no version as its tag, so an upgrade could lower it", name, n.Name), "restore the tag"
		}
	}
	oldest, newest := n.versions()
	configured := parseVersion(r.Config.KubernetesVersion)
	switch {
	case r.Work(n) != ControlPlaneWork, oldest == nil:
	case oldest.Minor()+1 < r.Target.Minor():
		return fmt.Sprintf("the control plane of node %s is on %s, and going to %s would skip a minor", n.Name, oldest, r.Target),
			"check the platform version that the updater was told"
	case newest.GreaterThan(r.Target) || configured.GreaterThan(r.Target):
		return fmt.Sprintf("the control plane of node %s is partly on %s, while an upgrade past %s was begun by hand", n.Name, oldest, r.Target),
			"finish that with kubeadm"
	}
	return "", ""
}

// after returns the cluster as it will be when the rollout is done.
func (r Rollout) after() *Cluster {
	next := &Cluster{Config: r.Config, Nodes: slices.Clone(r.Nodes)}
	if r.First() {
		next.Config.KubernetesVersion = r.Target.String()
	}
	for i := range next.Nodes {
		n := &next.Nodes[i]
		// A worker that is down gets past the checks only to be left out.
		if n.Ready || n.ControlPlane {
			if r.behind(n.Kubelet) {
				n.Kubelet = r.Target
			}
			n.apply(r.Host)
			n.Unfinished = ""
		}
		n.Pods = maps.Clone(n.Pods)
		for _, name := range Components {
			if pod, ok := n.Pods[name]; ok && r.behind(pod.Version) {
				n.Pods[name] = StaticPod{Version: r.Target, Ready: pod.Ready}
			}
		}
	}
	return next
}
