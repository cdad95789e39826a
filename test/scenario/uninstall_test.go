package scenario

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/host/hosttask"
	"github.com/shturval-updater/shturval-updater/internal/nodes/nodepod"
	"github.com/shturval-updater/shturval-updater/internal/platform/uninstall"
	"github.com/shturval-updater/shturval-updater/test/samples"
	"github.com/shturval-updater/shturval-updater/test/sandbox"
	"github.com/shturval-updater/shturval-updater/test/sandbox/kubelet"
)

const (
	ours         = "kubectl -n shturval-update-system "
	helmOurs     = "helm -n shturval-update-system "
	isolatedShop = "kubectl -n shop get pods -l update.shturval.dev/isolated -o name | wc -l"
	readyShop    = "kubectl -n shop get pods -o 'jsonpath={range .items[?(@.status.containerStatuses[0].ready==true)]}{.metadata.name} {end}'"
)

// checkUninstalled waits for nothing, as all must be gone when the command returns.
func (c cluster) checkUninstalled() {
	c.t.Helper()
	c.equal("marks on nodes", c.sh("kubectl get nodes -o yaml | grep -E 'shturval.dev/(cordoned|outdated|draining|retried)' || true"), "")
	c.equal("isolated pods", c.sh(isolatedPods), "0")
	c.equal("the chart's objects", c.sh(ours+"get deployments,jobs,leases,serviceaccounts,clusterrolebindings,validatingadmissionpolicies,validatingadmissionpolicybindings "+
		"-l app.kubernetes.io/name=shturval-update -o name"), "")
	c.equal("node pods", c.sh(ours+"get pods -l app.kubernetes.io/component!=uninstall -o name"), "")
	c.equal("Secrets of stm install", c.sh(ours+"get secrets -o name -l "+nodepod.InstallLabel), "")
	c.equal("Helm's record", c.sh(ours+"get secrets -l owner=helm -o name"), "")
}

// checkShop wants the pods that served before, each with its ReplicaSet, and no others.
func (c cluster) checkShop(before string) {
	c.t.Helper()
	c.equal("pods that serve", c.sh("%s", readyShop), before)
	c.awaitOutput("6 6", "kubectl -n shop get deployment shop -o 'jsonpath={.status.replicas} {.status.readyReplicas}'")
	c.awaitOutput("6", "kubectl -n shop get pods -o name | wc -l")
}

func TestUninstallInTheMiddleOfAnUpdate(t *testing.T) {
	c := start(t, sandbox.Options{Workers: 3})
	folder := t.TempDir()
	c.sh("kubectl drain worker-3 --ignore-daemonsets --delete-emptydir-data")
	c.sh(shop)
	c.sh(helmOurs+"get values shturval-update -o yaml > %s/values.yaml", folder)
	serving := c.sh("%s", readyShop)
	c.SetStartup("shop", kubelet.Slow)
	c.publish(samples.Release{Version: "2.15.0", ReleaseYAML: samples.KubernetesOnly})
	c.sh("stm update start 2.15.0 --yes")
	c.awaitOutput("2", isolatedShop)

	t.Log("helm uninstall ends a drain that has isolated pods. The administrator's cordon stays.")
	c.sh("kubectl annotate node worker-2 %s=earlier", hosttask.RetriedAnnotation)
	c.sh(ours+"create secret generic left; "+ours+"label secret left %s=%s", nodepod.InstallLabel, nodepod.InstallSetUp)
	c.sh(helmOurs + "uninstall shturval-update --wait")
	c.checkUninstalled()
	c.equal("nodes", c.nodes(), "control-plane-1=v1.34.3 worker-1=v1.33.4 worker-2=v1.33.4 worker-3=v1.33.4!")
	c.equal("operations", c.sh(ours+"get nodeoperation -o name"), "")
	c.checkShop(serving)

	t.Log("A new installation knows the floor, and goes on.")
	c.applyPool("workers", "nodeSelector: {matchExpressions: [{key: node-role.kubernetes.io/control-plane, operator: DoesNotExist}]}, maxUnavailable: 3")
	c.sh(ours + `patch updatepool workers --type merge -p '{"metadata":{"finalizers":["example.com/keep"]}}'`)
	hold := make(chan struct{})
	c.faults().Store(&fault{"worker-3", hosttask.Kubelet, sandbox.Outcome{Hold: hold}})
	c.sh(helmOurs+`install again "oci://$MIRROR/shturval/charts/shturval-update" --version 2.14.0 --plain-http -f %s/values.yaml`, folder)
	c.awaitOutput("2", isolatedShop)
	c.awaitHosts("worker-3")
	c.awaitOutput("true true true", "kubectl get nodes -o 'jsonpath={..unschedulable}'")
	c.equal("floor", c.awaitUpdate(v1.PhaseUpdating, v1.ReasonProgressing).Status.Floor, "2.15.0")

	t.Log("stm uninstall shows what it will do, and does not go past a host that is being changed.")
	c.refused("stm uninstall", "Wait for the hosts     worker-3", "Uncordon               worker-1", "Put back or evict", "shturval-update-system/again", "2.15.0 is unfinished", "--yes")
	c.equal("replicas", c.sh(ours+"get deployment shturval-update -o 'jsonpath={.spec.replicas}'"), "1")
	c.sh(ours + "scale deployment shturval-update --replicas 0; " + ours + "wait pods -l app.kubernetes.io/component=controller --for delete --timeout 4m")
	c.refused("stm uninstall --yes --timeout 1s", "the work on the host of worker-3 has not ended", "--force")
	c.equal("isolated pods", c.sh(isolatedShop), "2")

	t.Log("A second run carries on, although Helm's record is lost.")
	close(hold)
	c.sh(ours + "delete secrets -l owner=helm")
	var found uninstall.Plan
	c.must(json.Unmarshal([]byte(c.sh("stm uninstall --yes -o json")), &found))
	c.equal("found", fmt.Sprint(strings.Count(fmt.Sprint(found.Isolated), "shop/"), found.Cordoned), "2 [worker-1 worker-2]")
	c.checkUninstalled()
	c.equal("nodes", c.nodes(), "control-plane-1=v1.34.3 worker-1=v1.33.4 worker-2=v1.33.4 worker-3=v1.34.3!")
	c.checkShop(serving)

	t.Log("A purge names what holds it up, and can be repeated.")
	c.refused("stm uninstall --yes --purge --timeout 2s", "shturvalnodepools.update.shturval.dev", "finalizer")
	c.sh(ours + `patch updatepool workers --type merge -p '{"metadata":{"finalizers":null}}'`)
	for range 2 {
		c.contains(c.sh("stm uninstall --yes --purge"), "The updater is uninstalled")
	}
	c.equal("CRDs and namespaces", c.sh("kubectl get crds,namespaces -o name | grep shturval || true"), "")
}

func TestUninstallInTheMiddleOfAHelmUpgrade(t *testing.T) {
	c := start(t, sandbox.Options{})
	c.sh("stm node drain worker-2")
	c.load("2.14.2")
	c.SetStartup("web", kubelet.Slow)
	c.sh("stm update start 2.14.2 --yes")
	const status = "helm -n web list -o yaml | grep status:"
	c.awaitOutput("status: pending-upgrade", status)

	t.Log("stm needs no pod that can start, removes those that no scaling does, and unlocks the release.")
	for _, pod := range []string{"isolated", "evicted"} {
		c.sh(ours+`run %s --image none -l app.kubernetes.io/name=shturval-update,app.kubernetes.io/component=controller --overrides '{"spec":{"schedulerName":"none"}}'`, pod)
	}
	c.sh(ours + `patch pod evicted --subresource status -p '{"status":{"phase":"Failed"}}'`)
	c.sh(ours+`patch pod evicted -p '{"metadata":{"ownerReferences":[{"apiVersion":"apps/v1","kind":"ReplicaSet","controller":true,%s}]}}'`,
		c.sh("%s", ours+`get replicasets -o 'jsonpath="name":"{.items[0].metadata.name}","uid":"{.items[0].metadata.uid}"'`))
	c.sh(ours + "set image deployment/shturval-update updater=registry.invalid/updater")
	c.contains(c.sh("stm uninstall --yes 2>&1"), "Mark as failed", "helm -n web history web", "Node worker-2 stays cordoned, as it is drained for maintenance")
	c.equal("nodes", c.nodes(), "control-plane-1=v1.33.4 worker-1=v1.33.4 worker-2=v1.33.4!")
	c.checkUninstalled()
	c.equal("web", c.sh(status), "status: failed")
	c.equal("releases", fmt.Sprint(strings.Contains(c.releases(), "pending")), "false")
	c.sh("helm -n web rollback web; " + ours + "get configmap shturval-update-record")
}
