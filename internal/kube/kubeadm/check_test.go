package kubeadm

import (
	"strings"
	"testing"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/bundle"
)

func worker(name, kubelet string) Node {
	return Node{Name: name, Platform: "linux/amd64", Ready: true, Kubelet: parseVersion(kubelet)}
}

func controlPlane(name, version string) Node {
	n := worker(name, version)
	n.ControlPlane, n.Pods = true, map[string]StaticPod{"etcd": {Version: parseVersion("3.5.21-0"), Ready: true}}
	for _, component := range Components {
		n.Pods[component] = StaticPod{Version: n.Kubelet, Ready: true}
	}
	return n
}

func clusterOn(version string) *Cluster {
	return &Cluster{Config: Config{KubernetesVersion: "v" + version}, Nodes: []Node{controlPlane("cp", version), worker("worker", version)}}
}

func route(versions ...string) []*bundle.Kubernetes {
	var route []*bundle.Kubernetes
	for _, version := range versions {
		route = append(route, &bundle.Kubernetes{Version: version, Programs: map[string]bundle.Artifact{"linux/amd64": {}}})
	}
	return route
}

func TestCheck(t *testing.T) {
	asItIs := func(*Cluster) {}
	kubelet := func(version string) func(*Cluster) {
		return func(c *Cluster) { c.Nodes[1].Kubelet = parseVersion(version) }
	}
	for _, tt := range []struct {
		name          string
		change        func(*Cluster)
		route         string
		reason, words string
	}{
		{"minor by minor", asItIs, "1.34.3 1.35.0 1.36.1 1.37.0", "", ""},
		{"a skipped minor", asItIs, "1.35.0", v1.ReasonVersionSkew, "cp is on 1.33.4, and going to 1.35.0 would skip"},
		{"a minor skipped later", asItIs, "1.34.3 1.36.0", v1.ReasonVersionSkew, "on 1.34.3, and going to 1.36.0"},
		{"another major", asItIs, "2.0.0", v1.ReasonVersionSkew, "2.0.0"},
		{"a kubelet three minors behind", kubelet("1.31.0"), "1.34.3", "", ""},
		{"a kubelet four minors behind", kubelet("1.30.9"), "1.34.3", v1.ReasonVersionSkew, "worker is on 1.30.9"},
		{"a kubelet without a version", kubelet(""), "1.34.3", v1.ReasonVersionSkew, "worker reports no kubelet version"},
		{"a node is down", func(c *Cluster) { c.Nodes[1].Ready = false }, "1.34.3", v1.ReasonNodeNotReady, "worker"},
		{"down, with nothing to do", func(c *Cluster) { c.Nodes[1].Ready = false }, "1.33.1 1.33.4", "", ""},
		{"etcd is down", func(c *Cluster) { c.Nodes[0].Pods["etcd"] = StaticPod{} }, "1.34.3", v1.ReasonNodeNotReady, "etcd on node cp"},
		{"no scheduler", func(c *Cluster) { delete(c.Nodes[0].Pods, "kube-scheduler") }, "1.34.3", v1.ReasonNodeNotReady, "kube-scheduler"},
		{"an image without a version", func(c *Cluster) { c.Nodes[0].Pods["kube-scheduler"] = StaticPod{Ready: true} }, "1.34.3", v1.ReasonVersionSkew, "restore the tag"},
		{"a later upgrade was begun by hand", func(c *Cluster) { c.Config.KubernetesVersion = "v1.34.5" }, "1.34.3", v1.ReasonVersionSkew, "by hand"},
		{"a hosted control plane", func(c *Cluster) { c.Nodes = c.Nodes[1:] }, "1.34.3", v1.ReasonNotKubeadm, "no node runs a control plane"},
		{"another platform", func(c *Cluster) { c.Nodes[1].Platform = "linux/arm64" }, "1.34.3", v1.ReasonPlatformMissing, "worker is linux/arm64"},
	} {
		c := clusterOn("1.33.4")
		tt.change(c)
		legs, err := c.Walk(route(strings.Fields(tt.route)...))
		found := Check(legs)
		if err != nil || (len(found) == 0) != (tt.reason == "") || len(found) > 0 && (found[0].Reason != tt.reason || !strings.Contains(found[0].Message+found[0].Remedy, tt.words)) {
			t.Errorf("%s: got %+v and error %v, want the reason %q with %q", tt.name, found, err, tt.reason, tt.words)
		}
	}
}

func TestCheckNamesEachNodeOnceForEachCheck(t *testing.T) {
	c := clusterOn("1.33.4")
	c.Nodes[0].Ready = false
	c.Nodes = append(c.Nodes, Node{Name: "old", Platform: "linux/arm64", Kubelet: parseVersion("1.31.0")})
	legs, _ := c.Walk(route("1.34.3", "1.35.0"))
	var got []string
	for _, f := range Check(legs) {
		got = append(got, string(f.Check)+" "+f.Object)
	}
	// A node that is left out falls further behind with each hop.
	if want := "ControlPlaneReady Node cp, NodesReady Node old, Platforms Node old, VersionSkew Node old"; strings.Join(got, ", ") != want {
		t.Errorf("got %q, want %s", got, want)
	}
}
