package kubeadm

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/version"
	"pgregory.net/rapid"
)

func drawVersion(t *rapid.T, minor int) string {
	return fmt.Sprintf("1.%d.%d", minor, rapid.SampledFrom([]int{4, 0, 10}).Draw(t, "patch"))
}

// drawCluster draws one that keeps the skew policy. Some of its control planes may have been upgraded by hand.
func drawCluster(t *rapid.T) *Cluster {
	base := drawVersion(t, 33)
	c := &Cluster{Config: Config{KubernetesVersion: rapid.SampledFrom([]string{base, base, "1.33.11", "1.34.4"}).Draw(t, "configured")}}
	for i := range rapid.IntRange(1, 3).Draw(t, "control planes") {
		n := controlPlane(fmt.Sprint("cp", i), rapid.SampledFrom([]string{c.Config.KubernetesVersion, base}).Draw(t, "pods"))
		n.Kubelet = parseVersion(base)
		c.Nodes = append(c.Nodes, n)
	}
	for i := range rapid.IntRange(0, 3).Draw(t, "workers") {
		c.Nodes = append(c.Nodes, worker(fmt.Sprint("worker", i), drawVersion(t, 33-rapid.IntRange(0, 2).Draw(t, "lag"))))
	}
	return c
}

// brokenSkew is Kubernetes' version skew policy, written apart from the package's own rules.
func brokenSkew(c *Cluster) string {
	for _, server := range c.Nodes {
		if !server.ControlPlane {
			continue
		}
		api := int(server.Pods["kube-apiserver"].Version.Minor())
		for _, n := range c.Nodes {
			if lag := api - int(n.Kubelet.Minor()); lag < 0 || lag > 3 {
				return fmt.Sprintf("%s has kubelet %s, and %s serves 1.%d", n.Name, n.Kubelet, server.Name, api)
			}
			if n.ControlPlane && api-int(n.Pods["kube-apiserver"].Version.Minor()) > 1 {
				return fmt.Sprintf("the API servers of %s and %s are two minors apart", n.Name, server.Name)
			}
		}
	}
	return ""
}

func move(t *rapid.T, what string, from, to *version.Version) *version.Version {
	if to.LessThan(from) {
		t.Fatalf("%s is lowered from %s to %s", what, from, to)
	}
	return to
}

// upgradeControlPlane does as kubeadm: "upgrade apply" installs the target and then stores it, and
// "upgrade node" installs what is stored. It is cut off after the given number of changes.
func upgradeControlPlane(t *rapid.T, r Rollout, n Node, changes int) {
	stored := parseVersion(r.Config.KubernetesVersion)
	to := stored
	if r.First() {
		to = r.Target
	}
	if to.GreaterThan(r.Target) {
		t.Fatalf("%s gets %s, whose images the release of %s does not hold", n.Name, to, r.Target)
	}
	for _, name := range Components[:min(changes, len(Components))] {
		if from := n.Pods[name].Version; to.Minor() > from.Minor()+1 {
			t.Fatalf("%s on %s skips a minor from %s to %s", name, n.Name, from, to)
		}
		n.Pods[name] = StaticPod{Version: move(t, name, n.Pods[name].Version, to), Ready: true}
	}
	if changes > len(Components) {
		r.Config.KubernetesVersion = move(t, "kubeadm-config", stored, to).String()
	}
}

// roll works on any node that is free to start, as whoever may create an operation can ask for any.
func roll(t *rapid.T, r Rollout) {
	const whole = 4
	interruptions := 2
	for steps := 2*len(r.Nodes) + interruptions; len(r.Pending()) > 0; steps-- {
		if first := r.Pending()[0]; steps == 0 || r.Blocker(first) != "" {
			t.Fatalf("the rollout to %s does not end: %s is next, with the blocker %q", r.Target, first.Name, r.Blocker(first))
		}
		free := slices.DeleteFunc(r.Pending(), func(n Node) bool { return r.Blocker(n) != "" })
		name := free[rapid.IntRange(0, len(free)-1).Draw(t, "node")].Name
		n := &r.Nodes[slices.IndexFunc(r.Nodes, func(n Node) bool { return n.Name == name })]
		work, changes := r.Work(*n), whole
		if work == KubeletWork {
			if slices.ContainsFunc(r.Nodes, func(n Node) bool { return n.ControlPlane && n.Pods["kube-scheduler"].Version.LessThan(r.Target) }) {
				t.Fatalf("the kubelet of %s goes before a control plane", name)
			}
			n.Kubelet = move(t, "the kubelet of "+name, n.Kubelet, r.Target)
		} else {
			if interruptions > 0 {
				changes, interruptions = whole-rapid.IntRange(0, whole).Draw(t, "left undone"), interruptions-1
			}
			upgradeControlPlane(t, r, *n, changes)
		}
		if lack := r.Lacks(*n, work); changes == whole && lack != "" {
			t.Fatalf("the work is done, and %s", lack)
		}
		if broken := brokenSkew(r.Cluster); broken != "" {
			t.Fatalf("after the work on %s, %s", name, broken)
		}
	}
}

func TestARouteThatPassesTheCheckIsWalkedSafely(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c, minor := drawCluster(t), 33
		var targets []string
		for range rapid.IntRange(1, 3).Draw(t, "hops") {
			minor += rapid.SampledFrom([]int{1, 0, 1, 2}).Draw(t, "minors")
			targets = append(targets, drawVersion(t, minor))
		}
		legs, err := c.Walk(route(targets...))
		if err != nil {
			t.Fatal(err)
		}
		if found := Check(legs); len(found) > 0 {
			if why := found[0].Message; !strings.Contains(why, "skip a minor") && !strings.Contains(why, "by hand") && !strings.Contains(why, "minors behind") {
				t.Fatalf("a healthy cluster is refused: %v", why)
			}
			return
		}
		for i, target := range targets {
			r, err := c.To(target)
			legs, walkErr := c.Walk(route(targets[i:]...))
			if err := errors.Join(err, walkErr); err != nil || len(Check(legs)) > 0 {
				t.Fatalf("the route is refused halfway, before %s: %v, %v", target, err, Check(legs))
			}
			roll(t, r)
			for _, n := range c.Nodes {
				if n.Kubelet.LessThan(r.Target) || n.ControlPlane && slices.ContainsFunc(Components, func(name string) bool { return n.Pods[name].Version.LessThan(r.Target) }) {
					t.Fatalf("the rollout to %s leaves %+v", target, n)
				}
			}
		}
	})
}

func TestAControlPlaneThatIsNotSeenHoldsTheKubelets(t *testing.T) {
	c := clusterOn("1.34.3")
	c.Nodes[1].Kubelet, c.Nodes[0].Pods["kube-apiserver"] = parseVersion("1.33.4"), StaticPod{Ready: true}
	r, err := c.To("1.34.3")
	ok(t, err)
	if got := r.Blocker(c.Nodes[1]); !strings.Contains(got, "cp is not on 1.34.3") {
		t.Errorf("Blocker() = %q", got)
	}
}
