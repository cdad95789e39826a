package scenario

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/host/hosttask"
	"github.com/shturval-updater/shturval-updater/test/samples"
	"github.com/shturval-updater/shturval-updater/test/sandbox"
	"github.com/shturval-updater/shturval-updater/test/sandbox/kubelet"
)

const (
	isolatedPods = "kubectl get pods -A -l update.shturval.dev/isolated -o name | wc -l"
	shop         = `kubectl create namespace shop; kubectl -n shop create deployment shop --image "$MIRROR/samples/web:2.14.0" --replicas 6
kubectl -n shop create pdb shop --selector app=shop --min-available 100%%; kubectl -n shop rollout status deployment shop`
)

func (c cluster) applyPool(name, spec string) {
	c.t.Helper()
	c.sh(`kubectl -n shturval-update-system apply -f - <<EOF
apiVersion: update.shturval.dev/v1
kind: ShturvalNodePool
metadata: {name: %s}
spec: {%s}
EOF`, name, spec)
}

func (c cluster) nodeOf(namespace, selector string) string {
	return c.sh("kubectl -n %s get pods -l %s -o 'jsonpath={.items[0].spec.nodeName}'", namespace, selector)
}

func TestMaintenanceAndAnUpdateShareAPool(t *testing.T) {
	c := start(t, sandbox.Options{Workers: 6})
	c.sh(shop)
	c.checkMaintenance()

	t.Log("A pool in another namespace is refused, and pools that overlap are reported.")
	c.refused(`echo '{"apiVersion": "update.shturval.dev/v1", "kind": "ShturvalNodePool", "metadata": {"name": "lost"}, "spec": {"nodeSelector": {}}}' | kubectl create -f -`,
		"only from the namespace shturval-update-system")
	c.applyPool("workers", `nodeSelector: {matchExpressions: [{key: node-role.kubernetes.io/control-plane, operator: DoesNotExist}]}, maxUnavailable: 34%`)
	c.applyPool("first", `nodeSelector: {matchLabels: {kubernetes.io/hostname: worker-1}}`)
	c.sh("kubectl -n shturval-update-system wait updatepool/workers updatepool/first --for condition=Stalled")
	c.contains(c.sh("stm pool list"), "0 of at most 3", "shares worker-1 with pool first", "shares worker-1 with pool workers")
	c.sh("kubectl -n shturval-update-system delete updatepool first")

	t.Log("Of the pool's three places, maintenance has one.")
	c.sh("stm node drain worker-6")
	c.publish(samples.Release{Version: "2.15.0", ReleaseYAML: samples.KubernetesOnly})
	c.contains(c.sh("stm update plan 2.15.0"), "workers: 3 of its 6 nodes", "shop/shop: it allows no disruption; isolation solves that", "worker-6: it is in maintenance")
	release := c.holdWorkers()
	c.sh("stm update start 2.15.0 --yes")
	c.awaitHosts("worker-1 worker-2")
	c.contains(c.sh("stm node drain worker-5 --dry-run"), "would wait", "pool workers allows 3 unavailable")
	c.refused("stm node drain worker-1", "stm update pause")

	t.Log("The next node starts as soon as one ends, and pods move to the one that is updated.")
	release("worker-2")
	c.awaitHosts("worker-1 worker-3")
	c.equal("outdated nodes", c.sh(`kubectl get nodes -o go-template='{{range $n := .items}}{{range .spec.taints}}{{if eq .key "update.shturval.dev/outdated"}}{{$n.metadata.name}} {{end}}{{end}}{{end}}'`),
		"worker-1 worker-3 worker-4 worker-5 worker-6")
	waiting := c.sh("kubectl -n shop get pods -o name --field-selector spec.nodeName=worker-4; kubectl -n shop get pods -o name --field-selector spec.nodeName=worker-5")
	updated := len(strings.Fields(c.sh("kubectl -n shop get pods -o name --field-selector spec.nodeName=worker-2")))
	if len(strings.Fields(waiting))+updated != 6 || updated == 0 {
		t.Errorf("worker-2 has %d of the pods, and these are yet to move: %s", updated, waiting)
	}

	t.Log("A node that fails takes a place too.")
	c.setReady("worker-2", false)
	release("worker-1")
	c.awaitOutput("worker-3 worker-6", "kubectl -n shturval-update-system get shturvalnodeoperations -o 'jsonpath={.items[*].metadata.name}'")
	c.awaitHosts("worker-3")
	c.setReady("worker-2", true)
	c.awaitHosts("worker-3 worker-4")
	release("worker-3", "worker-4", "worker-5", "worker-6")
	c.awaitUpdate(v1.PhaseUpdating, v1.ReasonProgressing, "worker-6 is in maintenance")
	c.sh("stm node uncordon worker-6")
	c.awaitUpdate(v1.PhaseIdle, v1.ReasonUpToDate, "2.15.0")
	c.awaitNoLeftovers()
}

// holdWorkers holds the task of each worker's kubelet until that is released.
func (c cluster) holdWorkers() (release func(nodes ...string)) {
	holds := map[string]chan struct{}{}
	for i := range 6 {
		holds[fmt.Sprint("worker-", i+1)] = make(chan struct{})
	}
	c.OnHostTask(func(node string, task hosttask.Task) sandbox.Outcome {
		if task.Action != hosttask.Kubelet {
			return sandbox.Outcome{}
		}
		return sandbox.Outcome{Hold: holds[node]}
	})
	return func(nodes ...string) {
		for _, node := range nodes {
			close(holds[node])
		}
	}
}

// awaitHosts waits until exactly these hosts are being changed.
func (c cluster) awaitHosts(want string) {
	c.t.Helper()
	c.eventually(func(context.Context) error {
		var busy []string
		for _, task := range c.HostTasks() {
			if task.Action == hosttask.Kubelet && !task.Finished {
				busy = append(busy, task.Node)
			}
		}
		if slices.Sort(busy); strings.Join(busy, " ") != want {
			return fmt.Errorf("the hosts %v are being changed, want %s", busy, want)
		}
		return nil
	})
}

func (c cluster) checkMaintenance() {
	node := c.nodeOf("shop", "app=shop")
	c.contains(strings.Join(strings.Fields(c.sh("stm node drain %s --dry-run", node)), " "), "Isolate its replacement starts first", "Stay it belongs to a DaemonSet", "Nothing was changed")
	c.refused("stm node drain worker-9", `no node "worker-9"`)

	c.t.Log("A drain that is called off, even across a crash, or that loses its finalizer, leaves no pod isolated.")
	c.SetStartup("shop", kubelet.Slow)
	for _, callOff := range []string{
		"stm node uncordon " + node,
		"kubectl uncordon " + node,
		`kubectl -n shturval-update-system patch shturvalnodeoperation ` + node + ` --type merge -p '{"metadata":{"finalizers":null}}' -o name | xargs kubectl -n shturval-update-system delete`,
	} {
		drain := c.follow("stm node drain %s", node)
		drain.awaitSaid("not available yet")
		c.KillUpdater()
		c.sh("%s", callOff)
		c.awaitOutput("0", isolatedPods)
		c.contains(drain.end(false), "is isolated", "called off")
		c.awaitOutput("", "kubectl -n shturval-update-system get shturvalnodeoperations -o name")
		c.awaitOutput("6", "kubectl -n shop get pods -o name | wc -l")
	}
	c.SetStartup("shop", kubelet.Quick)
	c.contains(c.sh("stm node drain %s", node), "is drained")
	c.equal("pods on the node", c.sh("kubectl -n shop get pods --field-selector spec.nodeName=%s -o name", node), "")
	c.sh("kubectl uncordon %s", node)
	c.awaitNoLeftovers()

	c.t.Log("The updater moves itself off a node that goes into maintenance.")
	node = c.nodeOf(v1.Namespace, "app.kubernetes.io/component=controller")
	c.sh("stm node drain %s", node)
	c.equal("updaters on the node", c.sh("kubectl -n shturval-update-system get pods --field-selector spec.nodeName=%s -o name", node), "")
	c.sh("stm node uncordon %s", node)
	c.awaitNoLeftovers()
}
