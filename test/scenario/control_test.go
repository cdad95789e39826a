package scenario

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"
	kubeletconfig "k8s.io/kubelet/config/v1beta1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/host/hosttask"
	"github.com/shturval-updater/shturval-updater/test/samples"
	"github.com/shturval-updater/shturval-updater/test/sandbox"
)

const (
	requested       = ours + "get shturvalupdate shturval-update -o 'jsonpath={.spec.version}{.spec.waive}'"
	adoptedEntry    = `{version: 2.14.1, kubernetes: 1.33.4, from: "2.14.0"}`
	databaseService = "services: [{name: db, namespace: default, chart: ./note}]"
)

// TestNoFailureIsForgotten follows one cluster from its adoption through an update in which all goes wrong.
func TestNoFailureIsForgotten(t *testing.T) {
	t.Parallel()
	c := cluster{t: t, Sandbox: sandbox.Start(t, sandbox.Options{Ordinary: true, ControlPlanes: 1, Workers: 2})}
	kinds := runtime.NewScheme()
	c.must(v1.AddToScheme(kinds))
	var err error
	c.ours, err = client.New(c.Config, client.Options{Scheme: kinds})
	c.must(err)

	c.checkAdoption()
	c.checkBlockedStarts()
	c.checkFailedNode()
}

func (c cluster) publishWithDatabase(version, chart, more, versions string) {
	files := map[string]string{"host.sh": "#!/bin/sh\n"}
	smallChart(files, "note", chart, note)
	c.publish(samples.Release{Version: version, Files: files, VersionsYAML: versions,
		ReleaseYAML: strings.TrimSuffix(samples.KubernetesOnly, "}") + ", " + databaseService + more + "}"})
}

func (c cluster) checkAdoption() {
	c.t.Log("Adoption names a chart that is not the release's, and makes no node late for the release's script and reboot.")
	c.installSmallChart("db", "1.0.0", note)
	c.publishWithDatabase("2.14.1", "3.0.0", `, host: {script: host.sh, reboot: true}, updater: {chart: ./charts/shturval-update},
  images: [{ref: "registry.invalid/shturval/updater:2.14.1", from: "oci:./images/updater:2.14.1"}]`, versionMap(6, adoptedEntry))
	c.contains(c.sh("stm install -y --from $MIRROR --plain-http --version 2.14.1 --set update.nodes.soak=1s --key %s 2>&1", c.Samples.PublicKey),
		"default/db is on chart 1.0.0, and release 2.14.1 has 3.0.0", "taken to have the release's host changes")
	c.awaitOutput("", ours+"get configmap shturval-update-record -o 'jsonpath={.data.progress}' | grep -q adoptedUpTo")
	c.must(c.Join(c.t.Context(), sandbox.NodeSpec{Name: "newcomer", Version: "1.33.4"}))
	c.awaitOutput(`["newcomer"]`, lateNodes)
	c.SwitchOff("newcomer")
	c.sh("kubectl delete node newcomer")
	c.awaitOutput("", lateNodes)
}

func (c cluster) checkBlockedStarts() {
	c.t.Log("No service skips the adopted chart, and a start that is blocked leaves nothing.")
	c.publishWithDatabase("2.15.0", "4.0.0", "", versionMap(7, adoptedEntry))
	c.refused("stm update start 2.15.0 --yes --waive Drains", v1.ReasonChartBehind, "bring it to chart 3.0.0", "nothing was changed", "--when-ready")
	c.equal("the request", c.sh("%s", requested), "")
	c.awaitUpdate(v1.PhaseIdle, v1.ReasonUpToDate)
	c.sh("helm upgrade db %s", c.smallChartDir("3.0.0", note))

	c.t.Log("A check that has failed stays so while its node gives no answer, also for a new request and a new updater.")
	var pods int32
	c.must(c.EditKubelet("worker-1", func(k *kubeletconfig.KubeletConfiguration) { pods, k.MaxPods = k.MaxPods, 250 }))
	c.refused("stm update start 2.15.0 --yes --wait", v1.ReasonKubeletEdited)
	c.equal("the request", c.sh("%s", requested), "")
	c.must(c.SetKubeletReachable("worker-1", false))
	c.KillUpdater()
	c.contains(c.sh("stm update start 2.15.0 --yes --when-ready"), "stays requested", v1.ReasonKubeletEdited, "found earlier")
	c.equal("the plan", checksThatAre(v1.CheckFailed, c.plan("2.15.0").Checks), "KubeletSettings")
	c.must(c.EditKubelet("worker-1", func(k *kubeletconfig.KubeletConfiguration) { k.MaxPods = pods }))
}

func (c cluster) checkFailedNode() {
	c.t.Log("Once the check is seen to pass, the update begins. The new kubelet of worker-1 registers, and its task fails.")
	current, hold := c.faults(), make(chan struct{})
	current.Store(&fault{"worker-1", hosttask.Kubelet, sandbox.Outcome{Hold: hold, Fail: "it does not stay up"}})
	c.must(c.SetKubeletReachable("worker-1", true))
	c.label()
	c.awaitHosts("worker-1")
	c.must(c.SetKubeletVersion(c.t.Context(), "worker-1", "1.34.3"))
	c.patchUpdate(`{"nodes":{"timeout":"1s"}}`)
	c.awaitUpdate(v1.PhaseFailed, v1.ReasonNodeTimedOut, "worker-1", "stm update retry")
	c.contains(c.sh("stm update pause"), "node worker-1 has failed")
	c.equal("nodes", c.nodes(), "control-plane-1=v1.34.3 worker-1=v1.34.3! worker-2=v1.33.4")
	c.sh("stm update resume")
	c.awaitUpdate(v1.PhaseFailed, v1.ReasonNodeTimedOut, "worker-1")
	close(hold)
	c.patchUpdate(`{"nodes":{"timeout":"30m"}}`)
	work := "control-plane:control-plane-1 kubelet:control-plane-1 kubelet:worker-1"
	stands := func() {
		c.t.Helper()
		c.awaitUpdate(v1.PhaseFailed, v1.ReasonHostTaskFailed, "worker-1", "it does not stay up")
		c.equal("nodes", c.nodes(), "control-plane-1=v1.34.3 worker-1=v1.34.3! worker-2=v1.33.4")
		c.equal("work on hosts", c.work(), work)
	}
	stands()

	c.t.Log("That outlasts a pause, a cancel and a deleted update, which comes back paused.")
	c.contains(c.sh("stm update pause"), "node worker-1 has failed")
	c.sh(ours + "delete shturvalupdate shturval-update")
	c.awaitOutput("true", ours+"get shturvalupdate shturval-update -o 'jsonpath={.spec.paused}'")
	c.ask("2.15.0")
	c.sh("stm update resume")
	stands()
	c.contains(c.sh("stm update cancel"), "node worker-1 has failed")
	c.recreate("2.15.0")
	stands()

	c.t.Log("Deleting the operation runs the task again, though the node reports the version.")
	hold = make(chan struct{})
	current.Store(&fault{"worker-1", hosttask.Kubelet, sandbox.Outcome{Hold: hold, Fail: "it does not stay up"}})
	c.sh(ours + "delete nodeoperation worker-1")
	c.awaitHosts("worker-1")
	c.awaitUpdate(v1.PhaseUpdating, v1.ReasonProgressing, "worker-1")
	close(hold)
	work += " kubelet:worker-1"
	stands()

	c.t.Log("So does a retry. The release is withdrawn meanwhile: the node finishes, and no other begins.")
	hold = make(chan struct{})
	current.Store(&fault{"worker-1", hosttask.Kubelet, sandbox.Outcome{Hold: hold}})
	c.sh("stm update retry")
	c.awaitHosts("worker-1")
	fix := `{version: 2.15.1, kubernetes: 1.34.3, from: ">=2.14.0 <2.15.1"}`
	c.publishWithDatabase("2.15.1", "4.0.0", "", strings.Replace(versionMap(8, adoptedEntry, fix), `<2.15.0"`, `<2.15.0", withdrawn: "its kubelet crashes"`, 1))
	c.label()
	c.awaitUpdate(v1.PhaseBlocked, v1.ReasonReleaseWithdrawn, "its kubelet crashes", "stm update start 2.15.1", "--waive Withdrawal")
	close(hold)
	c.awaitOutput("", ours+"get nodeoperation -o name")
	work += " kubelet:worker-1"
	c.equal("work on hosts", c.work(), work)
	c.equal("nodes", c.nodes(), "control-plane-1=v1.34.3 worker-1=v1.34.3 worker-2=v1.33.4")

	c.t.Log("A waiver goes on with it, and the later release takes over from the node that then fails.")
	current.Store(&fault{"worker-2", hosttask.Kubelet, sandbox.Outcome{Fail: "it does not stay up"}})
	c.refused("stm update start 2.15.0 --yes --wait --waive Withdrawal", v1.ReasonHostTaskFailed, "worker-2")
	current.Store(nil)
	c.sh("stm update start 2.15.1 --yes --wait")
	c.equal("history", history(c.awaitUpdate(v1.PhaseIdle, v1.ReasonUpToDate)), "2.14.1>2.15.0:Superseded 2.14.1>2.15.1:Completed")
	c.equal("work on hosts", c.work(), work+" kubelet:worker-2 kubelet:worker-2")
	c.equal("nodes", c.nodes(), "control-plane-1=v1.34.3 worker-1=v1.34.3 worker-2=v1.34.3")
	c.equal("unfinished nodes", c.sh("kubectl get nodes -o yaml | grep %s || true", v1.UnfinishedAnnotation), "")
}
