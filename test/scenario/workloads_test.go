package scenario

import (
	"context"
	"fmt"
	"strings"
	"testing"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/host/hosttask"
	"github.com/shturval-updater/shturval-updater/test/samples"
	"github.com/shturval-updater/shturval-updater/test/sandbox"
	"github.com/shturval-updater/shturval-updater/test/sandbox/kubelet"
)

// onePerWorker makes the workload x in a namespace of its own. A member can run only on the worker that it has left.
func (c cluster) onePerWorker(namespace, kind, spec string) {
	c.t.Helper()
	c.sh(`kubectl create namespace %[1]s; kubectl -n %[1]s create -f - <<EOF
{apiVersion: apps/v1, kind: %[2]s, metadata: {name: x}, spec: {%[3]s selector: {matchLabels: {app: x}}, template: {metadata: {labels: {app: x}}, spec: {
  affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: x}}}]}},
  containers: [{name: x, image: "$MIRROR/samples/web:2.14.0"}]}}}}
EOF`, namespace, kind, spec)
}

func (c cluster) awaitReadyPods(namespace string, want int) {
	c.t.Helper()
	c.awaitOutput(fmt.Sprint(want), "kubectl -n "+namespace+` get pods -o 'jsonpath={.items[*].status.conditions[?(@.type=="Ready")].status}' | tr ' ' '\n' | grep -c True || true`)
}

func TestANodeKeepsItsPlaceUntilItsWorkloadsAreBack(t *testing.T) {
	c := start(t, sandbox.Options{Workers: 3})
	c.onePerWorker("db", "StatefulSet", "replicas: 3, podManagementPolicy: Parallel,")
	c.onePerWorker("storage", "DaemonSet", "")
	c.onePerWorker("shop", "Deployment", "replicas: 3, strategy: {type: Recreate},")
	for _, namespace := range []string{"db", "storage", "shop"} {
		c.awaitReadyPods(namespace, 3)
	}
	c.sh("kubectl create namespace broken")
	c.SetStartup("broken", kubelet.Crashing)
	c.sh(`kubectl -n broken create deployment x --image "$MIRROR/samples/web:2.14.0" --replicas 3`)
	c.publish(samples.Release{Version: "2.15.0", ReleaseYAML: samples.KubernetesOnly})

	t.Log("After maintenance, the next node waits until the member has caught up, also across a restart.")
	c.SetStartup("db", kubelet.Slow)
	c.sh("stm node drain worker-3")
	c.contains(c.sh("stm node uncordon worker-3"), "is in service", "keeps its place in the node budget while it waits for", "StatefulSet db/x")
	c.KillUpdater()
	drain := c.follow("stm node drain worker-2")
	drain.awaitSaid("node worker-3 waits for StatefulSet db/x")
	c.equal("nodes", fmt.Sprint(strings.Count(c.nodes(), "!"), " cordoned"), "0 cordoned")
	c.SetStartup("db", kubelet.Quick)
	c.contains(drain.end(true), "is drained")
	c.sh("kubectl uncordon worker-2")
	c.awaitNoLeftovers()

	t.Log("In an update, the agent crashes on an updated host, and the members return slowly or crash.")
	c.SetStartup("db", kubelet.Slow)
	c.SetStartup("shop", kubelet.Crashing)
	c.SetStartup("storage", kubelet.Crashing)
	c.OnHostTask(func(node string, task hosttask.Task) sandbox.Outcome {
		if task.Action == hosttask.Kubelet {
			if _, err := c.Run(context.WithoutCancel(t.Context()), "kubectl", "-n", "storage", "delete", "pods", "--wait=false", "--field-selector", "spec.nodeName="+node); err != nil {
				t.Error(err)
			}
		}
		return sandbox.Outcome{}
	})
	c.ask("2.15.0")
	c.awaitUpdate(v1.PhaseUpdating, v1.ReasonProgressing, "Node worker-1 waits for DaemonSet storage/x", "StatefulSet db/x", "Deployment shop/x")
	c.patchUpdate(`{"nodes":{"timeout":"1s"}}`)
	stopsAt := func(words ...string) {
		t.Helper()
		c.awaitUpdate(v1.PhaseFailed, v1.ReasonWorkloadsNotBack, words...)
		c.equal("nodes", c.nodes(), "control-plane-1=v1.34.3 worker-1=v1.34.3 worker-2=v1.33.4 worker-3=v1.33.4")
	}
	stopsAt("for DaemonSet storage/x", "on node worker-1: container x keeps crashing")
	c.contains(strings.Join(strings.Fields(c.sh("stm update status || true")), " "), "DaemonSet storage/x", "keeps crashing")
	for _, namespace := range []string{"db", "storage", "shop"} {
		c.awaitReadyPods(namespace, 2)
	}

	t.Log("A later release takes that node first, and then waits for the same workloads.")
	c.publish(samples.Release{
		Version: "2.15.1", Files: map[string]string{"host.sh": "#!/bin/sh\n"}, VersionsYAML: versionMap(6, `{version: 2.15.1, kubernetes: 1.34.3, from: ">=2.14.0 <2.15.1"}`),
		ReleaseYAML: strings.TrimSuffix(samples.KubernetesOnly, "}") + ", host: {script: host.sh}}",
	})
	work := c.work() + " kubelet:worker-1"
	c.sh("stm update refresh; stm update start 2.15.1 --yes")
	c.eventually(func(context.Context) error {
		if got := c.work(); got != work {
			return fmt.Errorf("the work on hosts is %q, want %q", got, work)
		}
		return nil
	})
	stopsAt("for DaemonSet storage/x", "StatefulSet db/x", "Deployment shop/x")
	c.equal("work on hosts", c.work(), work)
	c.SetStartup("storage", kubelet.Quick)
	stopsAt("for StatefulSet db/x", "on node worker-1: it is not Ready")
	c.SetStartup("db", kubelet.Quick)
	stopsAt("for Deployment shop/x: 2 of 3 pods are back", "keeps crashing")

	t.Log("It goes on by itself once the last of them is no longer wanted.")
	c.patchUpdate(`{"nodes":{"timeout":"30m"}}`)
	c.sh("kubectl -n shop scale deployment x --replicas 0")
	c.awaitUpdate(v1.PhaseIdle, v1.ReasonUpToDate, "2.15.1")
	c.awaitReadyPods("db", 3)

	t.Log("A drained node that is removed keeps its place too.")
	c.sh("stm node drain worker-3")
	c.SwitchOff("worker-3")
	c.sh("kubectl delete node worker-3")
	drain = c.follow("stm node drain worker-2")
	drain.awaitSaid("node worker-3 waits for StatefulSet db/x")
	c.sh("kubectl -n db scale statefulset x --replicas 0")
	c.contains(drain.end(true), "is drained")
	c.sh("kubectl uncordon worker-2; kubectl annotate nodes --all %s-", v1.HostAnnotation)
	c.awaitNoLeftovers()
}
