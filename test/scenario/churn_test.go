package scenario

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/host/hosttask"
	"github.com/shturval-updater/shturval-updater/test/samples"
	"github.com/shturval-updater/shturval-updater/test/sandbox"
)

func TestNodesJoinLeaveAndComeBackInAnUpdate(t *testing.T) {
	c := start(t, sandbox.Options{Workers: 5})
	c.sh(shop)
	c.publish(samples.Release{Version: "2.15.0", ReleaseYAML: samples.KubernetesOnly})
	// The first task of these never ends.
	var hanging sync.Map
	for _, task := range []string{"prepare worker-5", "kubelet worker-2", "kubelet worker-3"} {
		hanging.Store(task, true)
	}
	// The second worker-1 holds the update until worker-2 is back.
	cordoned, second := make(chan struct{}), atomic.Bool{}
	c.OnHostTask(func(node string, task hosttask.Task) sandbox.Outcome {
		if node == "worker-1" && task.Action == hosttask.Kubelet && second.Swap(true) {
			return sandbox.Outcome{Hold: cordoned}
		}
		if _, hangs := hanging.LoadAndDelete(fmt.Sprint(task.Action, " ", node)); hangs {
			return sandbox.Outcome{Hold: make(chan struct{})}
		}
		return sandbox.Outcome{}
	})
	leave := func(node string) {
		c.SwitchOff(node)
		c.sh("kubectl delete node %s; kubectl delete pods -A --field-selector spec.nodeName=%[1]s --force", node)
	}
	join := func(node, version string) {
		c.must(c.Join(t.Context(), sandbox.NodeSpec{Name: node, Version: version, Again: true}))
	}
	c.ask("2.15.0")

	t.Log("A node leaves while it is staged.")
	c.awaitHostPod(hosttask.Prepare, "worker-5")
	leave("worker-5")

	t.Log("While worker-2 is drained, a node that is done comes back on the old version, and one joins on each version.")
	c.awaitHostPod(hosttask.Kubelet, "worker-2")
	leave("worker-1")
	join("worker-1", "1.33.4")
	join("worker-6", "1.33.4")
	join("worker-7", "1.34.3")

	t.Log("It comes back itself in the middle of its task, and its administrator has cordoned the new machine.")
	leave("worker-2")
	join("worker-2", "1.33.4")
	c.sh("kubectl cordon worker-2")
	close(cordoned)

	t.Log("A node leaves for good in the middle of its task.")
	c.awaitHostPod(hosttask.Kubelet, "worker-3")
	leave("worker-3")

	c.awaitUpdate(v1.PhaseIdle, v1.ReasonUpToDate, "2.15.0")
	c.equal("nodes", c.nodes(), "control-plane-1=v1.34.3 worker-1=v1.34.3 worker-2=v1.34.3! worker-4=v1.34.3 worker-6=v1.34.3 worker-7=v1.34.3")
	c.equal("work", c.work(), "control-plane:control-plane-1 kubelet:control-plane-1 kubelet:worker-1 kubelet:worker-2 "+
		"kubelet:worker-1 kubelet:worker-2 kubelet:worker-3 kubelet:worker-4 kubelet:worker-6")
	for _, task := range c.HostTasks() {
		if task.Action == hosttask.Kubelet && !task.Cordoned {
			t.Errorf("%s was not cordoned for its task", task.Node)
		}
	}
	c.awaitNoLeftovers()
}
