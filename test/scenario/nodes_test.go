package scenario

import (
	"sync/atomic"
	"testing"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/host/hosttask"
	"github.com/shturval-updater/shturval-updater/test/sandbox"
)

// fault applies an outcome to one action on one node, until the test sets another.
type fault struct {
	node   string
	action hosttask.Action
	sandbox.Outcome
}

func (c cluster) faults() *atomic.Pointer[fault] {
	var current atomic.Pointer[fault]
	c.OnHostTask(func(node string, task hosttask.Task) sandbox.Outcome {
		if f := current.Load(); f != nil && f.node == node && f.action == task.Action {
			return f.Outcome
		}
		return sandbox.Outcome{}
	})
	return &current
}

func TestNodesThatFail(t *testing.T) {
	c := start(t, sandbox.Options{})
	current := c.faults()
	c.load("2.14.2", "2.15.0")

	t.Log("A node that is down keeps the update from starting.")
	c.setReady("worker-2", false)
	c.contains(c.sh("stm update start 2.15.0 --yes --when-ready"), v1.ReasonNodeNotReady, "worker-2")

	t.Log("A node that cannot be prepared stops it before any node is changed.")
	current.Store(&fault{"worker-2", hosttask.Prepare, sandbox.Outcome{Fail: "no space left on device"}})
	c.must(c.SetReady(t.Context(), "worker-2", true))
	c.label()
	c.awaitUpdate(v1.PhaseFailed, v1.ReasonHostTaskFailed, "worker-2", "no space left on device")
	c.equal("work on hosts", c.work(), "")

	t.Log("That is tried again by itself. So is a snapshot of etcd, without which no control plane is touched.")
	current.Store(&fault{"control-plane-1", hosttask.Snapshot, sandbox.Outcome{Fail: "etcd does not answer"}})
	c.awaitUpdate(v1.PhaseFailed, v1.ReasonHostTaskFailed, "No snapshot of etcd", "etcd does not answer")
	c.equal("work on hosts", c.work(), "")

	t.Log("A failure of kubeadm is not tried again.")
	current.Store(&fault{"control-plane-1", hosttask.ControlPlane, sandbox.Outcome{Fail: "etcd did not come up"}})
	c.awaitUpdate(v1.PhaseFailed, v1.ReasonHostTaskFailed, "etcd did not come up", "stm update retry")
	c.equal("work on hosts", c.work(), "control-plane:control-plane-1")

	t.Log("A pod that reports success while the kubelet stays the same fails at the deadline.")
	current.Store(&fault{"worker-1", hosttask.Kubelet, sandbox.Outcome{Pretend: true}})
	c.sh("stm update retry")
	c.awaitUpdate(v1.PhaseUpdating, v1.ReasonProgressing, "Checking node worker-1")
	c.patchUpdate(`{"nodes":{"timeout":"3s"}}`)
	u := c.awaitUpdate(v1.PhaseFailed, v1.ReasonNodeTimedOut, "worker-1 should be on 1.34.3, and reports 1.33.4")
	c.equal("stages", stages(u), "Updater=Completed RemoveServices=Completed NodeConfig=Completed Kubernetes=Failed Services=NotStarted")
	const workSoFar = "control-plane:control-plane-1 control-plane:control-plane-1 kubelet:control-plane-1 kubelet:worker-1"
	c.equal("work on hosts", c.work(), workSoFar)
	c.equal("nodes", c.nodes(), "control-plane-1=v1.34.3 worker-1=v1.33.4! worker-2=v1.33.4")

	t.Log("Halfway through the hop, there is no way back to a version above the installed one.")
	c.refused(versionCommand("2.14.2"), "2.14.2 is below 2.15.0")
	c.recreate("2.14.2")
	u = c.awaitUpdate(v1.PhaseBlocked, v1.ReasonDowngradeRefused, "2.14.2 is below 2.15.0")
	c.equal("versions", u.Status.CurrentVersion+" "+u.Status.Floor, "2.14.0 2.15.0")
	c.equal("nodes", c.nodes(), "control-plane-1=v1.34.3 worker-1=v1.33.4! worker-2=v1.33.4")
	c.equal("work on hosts", c.work(), workSoFar)

	t.Log("The update goes on where it stopped, once the task is run again.")
	current.Store(nil)
	c.ask("2.15.0")
	c.patchUpdate(`{"nodes":{"timeout":"3s"}}`)
	c.awaitUpdate(v1.PhaseFailed, v1.ReasonNodeTimedOut, "worker-1")
	c.sh("kubectl -n shturval-update-system delete shturvalnodeoperation worker-1")
	c.patchUpdate(`{"nodes":{"timeout":"30m"}}`)
	u = c.awaitUpdate(v1.PhaseIdle, v1.ReasonUpToDate, "2.15.0")
	c.equal("history", history(u), "2.14.0>2.15.0:Completed")
	c.equal("work on hosts", c.work(), workSoFar+" kubelet:worker-1 kubelet:worker-2")
	c.awaitNoLeftovers()
}

func TestDrainsThatAreBlocked(t *testing.T) {
	c := start(t, sandbox.Options{UpdaterArgs: []string{"--set", "update.drain.timeout=2s"}})
	current := c.faults()
	c.sh(`kubectl run debug --image "$MIRROR/samples/web:2.14.0" --overrides '{"spec":{"nodeName":"worker-1"}}'`)
	c.sh(`kubectl create -f - <<EOF
{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "stubborn"}, "spec": {"selector": {"matchLabels": {"app": "stubborn"}},
 "template": {"metadata": {"labels": {"app": "stubborn"}},
  "spec": {"nodeSelector": {"kubernetes.io/hostname": "worker-1"}, "tolerations": [{"operator": "Exists"}], "containers": [{"name": "app", "image": "$MIRROR/samples/web:2.14.0"}]}}}}
EOF`)
	c.sh(pinnedDatabase, "worker-2")
	c.refused("kubectl rollout status deployment stubborn; stm node drain worker-1 --dry-run >&2", "Deployment default/stubborn: it will be down for a moment")
	c.load("2.14.2", "2.15.0")
	c.ask("2.15.0")
	c.awaitUpdate(v1.PhaseBlocked, v1.ReasonBudgetExhausted, "default/database", "isolation cannot help")
	c.contains(c.sh("stm update status"), "Pod default/debug (NoController)")
	c.patchUpdate(`{"waive":[{"check":"Drains","version":"2.15.0"}]}`)

	c.awaitUpdate(v1.PhaseFailed, v1.ReasonDrainBlocked, "worker-1", "pod default/debug has no controller")
	c.equal("work on hosts", c.work(), "control-plane:control-plane-1 kubelet:control-plane-1")
	c.sh("kubectl delete pod debug")

	c.awaitUpdate(v1.PhaseFailed, v1.ReasonDrainBlocked, "worker-2", "pod default/database-", "disruption budget database needs 1 healthy pods")
	c.contains(c.sh("kubectl -n shturval-update-system get shturvalnodeoperation worker-2 -o 'jsonpath={.status.blockers[0].name}'"), "database-")
	c.equal("the pod under the budget", c.sh("kubectl get pods -l app=database -o 'jsonpath={..phase}{..deletionTimestamp}'"), "Running")
	c.awaitMetrics(`blocked_drains 1`, `node_operations{reason="Update",step="Draining"} 1`, `phase{phase="Failed"} 1`, `phase{phase="Idle"} 0`,
		`version_info{current="2.14.0",floor="2.15.0",target="2.15.0",`, `stage_state{stage="Kubernetes",state="Failed"} 1`, `nodes{state="Pending"} 1`,
		`condition{condition="Stalled",kind="ShturvalUpdate",name="shturval-update",reason="DrainBlocked"} 1`)

	c.checkControls()

	t.Log("When the request is withdrawn, a host that is being changed finishes, and its node returns to service.")
	hold := make(chan struct{})
	current.Store(&fault{"worker-2", hosttask.Kubelet, sandbox.Outcome{Hold: hold}})
	c.sh("kubectl delete pdb database")
	c.awaitHostPod(hosttask.Kubelet, "worker-2")
	c.patchUpdate(`{"version":null}`)
	c.awaitUpdate(v1.PhaseBlocked, v1.ReasonUpdateUnfinished, "from 2.14.0 to 2.15.0")
	c.equal("nodes", c.nodes(), "control-plane-1=v1.34.3 worker-1=v1.34.3 worker-2=v1.33.4!")
	close(hold)
	c.awaitNoLeftovers()
	c.equal("nodes", c.nodes(), "control-plane-1=v1.34.3 worker-1=v1.34.3 worker-2=v1.34.3")

	c.ask("2.15.0")
	c.equal("stages", stages(c.awaitUpdate(v1.PhaseIdle, v1.ReasonUpToDate, "2.15.0")), allCompleted)
	c.equal("work on hosts", c.work(), "control-plane:control-plane-1 kubelet:control-plane-1 kubelet:worker-1 kubelet:worker-2")
	c.awaitMetrics(`blocked_drains 0`, `phase{phase="Idle"} 1`, `version_info{current="2.15.0",floor="2.15.0",target="",`, `nodes{state="Updated"} 3`,
		`stage_duration_seconds{stage="Services"} `, `channel_age_seconds `, `channel_available_versions 0`)
	c.checkJournal()
	c.checkStandby()
}

// checkControls stops an update that is blocked at the drain of worker-2 in each way, and takes it up again.
func (c cluster) checkControls() {
	const half = "Half done: Kubernetes (every control plane and 2 of 3 kubelets are on 1.34.3"
	stopped := func() {
		c.awaitNoLeftovers()
		c.equal("nodes", c.nodes(), "control-plane-1=v1.34.3 worker-1=v1.34.3 worker-2=v1.33.4")
	}
	draining := func() { c.awaitOutput("true", "kubectl get node worker-2 -o 'jsonpath={.spec.unschedulable}'") }

	c.contains(c.sh("stm update pause"), "is paused", "Done: Updater, RemoveServices, NodeConfig", half, "Not started: Services")
	c.refused("stm update status --watch", v1.ReasonPaused)
	stopped()
	c.sh("stm update resume")
	draining()

	c.t.Log("After a cancel halfway to 2.15.0, no schedule installs 2.14.2, or anything else.")
	c.contains(c.sh("stm update cancel"), "2.15.0 is cancelled", half)
	c.contains(c.sh(`stm schedule add patches --cron "* * * * *"; stm schedule add minors --cron "* * * * *" --allow-minor`), "nothing to install", "only by hand")
	c.refused("stm update resume", "stm update start 2.15.0")
	c.awaitUpdate(v1.PhaseCancelled, v1.ReasonCancelled)
	stopped()
	c.sh("stm update start 2.15.0 --yes || true")
	draining()

	c.sh("kubectl -n shturval-update-system delete shturvalupdate shturval-update")
	c.awaitUpdate(v1.PhaseBlocked, v1.ReasonUpdateUnfinished, half)
	stopped()

	c.t.Log("A hop that is taken up again is checked again.")
	c.ask("2.15.0")
	c.awaitUpdate(v1.PhaseBlocked, v1.ReasonBudgetExhausted)
	c.sh("stm update start 2.15.0 --yes --waive Drains || true")
	draining()
}
