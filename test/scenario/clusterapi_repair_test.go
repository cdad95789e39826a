//go:build clusterapi

package scenario

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/test/clusterapi"
	"github.com/shturval-updater/shturval-updater/test/sandbox"
)

const (
	both        = "Node Machine"
	attachments = "kubectl get volumeattachments -o name"
)

// awaitRepairs waits until a pool's repairs are these, oldest first, as CAUSE:STATE.
func (f managed) awaitRepairs(pool, want string) {
	f.t.Helper()
	f.eventually(func(ctx context.Context) error {
		u := &v1.ShturvalUpdate{}
		if err := f.ours.Get(ctx, singleton, u); err != nil {
			return err
		}
		var got []string
		for _, r := range slices.Backward(u.Status.Repairs.Recent) {
			if strings.HasPrefix(r.Machine, pool+"-") {
				got = append(got, r.Cause+":"+string(r.State))
			}
		}
		if strings.Join(got, " ") != want {
			return fmt.Errorf("the repairs of %s are %v, want %s: %+v", pool, got, want, u.Status.Repairs)
		}
		return nil
	})
}

func TestClusterAPIRepairsEachCondition(t *testing.T) {
	f := startManaged(t, sandbox.Options{}, clusterapi.Options{})
	first := map[string]string{}
	for pool, times := range map[string]string{
		"disk": "diskPressure: 2s, forceDrainAfter: 4s", "cloud": "machineUnavailable: 2s", "lost": "nodeMissing: 10s", "slow": "machineNotStarted: 10s",
	} {
		f.addPool(pool, 1, clusterapi.PoolOptions{}, "autoRepair: {"+times+"}")
		first[pool] = f.machines(pool)[0]
	}
	f.rig.AddPool("dead", 3, clusterapi.PoolOptions{})
	f.rig.AddPool("spare", 8, clusterapi.PoolOptions{})

	t.Log("One dead node of three, in no pool, is repaired when it is due. Its volume stays attached until the machine is off.")
	dead := f.machines("dead")[0]
	f.sh(`kubectl create -f - <<EOF
{"apiVersion": "storage.k8s.io/v1", "kind": "VolumeAttachment", "metadata": {"name": "data"},
 "spec": {"attacher": "example.com", "nodeName": "%s", "source": {"persistentVolumeName": "data"}}}
EOF`, dead)
	f.sh(pinnedDatabase, dead)
	f.patchUpdate(`{"autoRepair":{"notReady":"3s","forceDrainAfter":"4s"}}`)
	release := f.rig.HoldTeardown()
	f.kill(dead)
	f.awaitEvent(both, dead, v1.ReasonRepairStarted, "is not Ready since")
	f.awaitOutput("True", fmt.Sprintf(`kubectl -n fleet get machine %s -o 'jsonpath={.status.conditions[?(@.reason=="WaitingForInfrastructureDeletion")].status}'`, dead))
	f.equal("attachments", f.sh(attachments), "volumeattachment.storage.k8s.io/data")
	f.contains(f.sh("kubectl get pods --field-selector spec.nodeName=%s", dead), "Terminating")
	f.refused("stm node drain "+dead, "is being repaired")
	release()
	f.awaitEvent(both, dead, v1.ReasonRepairCompleted, "is replaced by dead-")
	f.equal("what the node held", f.sh(attachments+"; kubectl get pods -o name --field-selector spec.nodeName=%s", dead), "")
	f.awaitRepairs("dead", "NotReady:Completed")

	t.Log("The other four conditions. A drain that a budget blocks is forced.")
	f.sh("kubectl delete deployment,pdb database")
	f.sh(pinnedDatabase, first["disk"])
	f.must(f.SetDiskPressure(t.Context(), first["disk"], true))
	f.rig.SetMachineReady(first["cloud"], false)
	f.sh("kubectl delete node %s", first["lost"])
	f.rig.SetFault("slow", clusterapi.TemplateSpec{ProvisionError: "the image is still being copied"})
	release = f.rig.HoldTeardown() // The replacement must come after the fault has ended.
	f.manage("scale machinedeployment slow --replicas 2")
	f.awaitOutput("1", "kubectl -n fleet get machines -o yaml | grep -m1 -c 'still being copied'")
	f.rig.SetFault("slow", clusterapi.TemplateSpec{})
	release()
	for pool, cause := range map[string]string{"disk": v1.CauseDiskPressure, "cloud": v1.CauseMachineUnavailable, "lost": v1.CauseNodeMissing, "slow": v1.CauseMachineNotStarted} {
		f.awaitRepairs(pool, cause+":Completed")
		f.awaitOutput(cause, fmt.Sprintf("kubectl -n shturval-update-system get updatepool %s -o 'jsonpath={.status.repairs.recent[*].cause}'", pool))
	}
	f.contains(f.sh("kubectl get events --field-selector reason=Forced"), "Drain of node "+first["disk"])
	f.sh("kubectl delete deployment,pdb database")

	t.Log("A node without a Machine is reported, and stays.")
	f.kill("worker-2")
	f.awaitEvent("Node", "worker-2", v1.ReasonNoMachine)
	f.refused("stm node repair worker-2", "no Cluster API machine")
	f.refused("stm diagnose", "Machines")
	f.setReady("worker-2", true)
	f.checkRepairStandsBack()
	f.checkRepairByHand()
}

// localVolume is bound to a claim, and has its data on the node that is given.
const localVolume = `kubectl create -f - <<EOF
{"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": "on-%[1]s"}, "spec": {"accessModes": ["ReadWriteOnce"], "capacity": {"storage": "1Ti"},
 "claimRef": {"namespace": "default", "name": "data"}, "local": {"path": "/data"},
 "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": ["%[1]s"]}]}]}}}}
EOF`

func (f managed) checkRepairStandsBack() {
	f.t.Log("A machine with the only copy of a volume stays in service, until a person gives the data up.")
	node := f.machines("disk")[0]
	f.sh(localVolume, node)
	f.must(f.SetDiskPressure(f.t.Context(), node, true))
	f.awaitEvent(both, node, v1.ReasonLocalVolumes, "PersistentVolume on-"+node+" (claim default/data)", v1.AllowVolumeLossAnnotation+"=true")
	f.refused("stm node repair "+node, "only copy of PersistentVolume on-"+node)
	f.equal("cordon", f.sh("kubectl get node %s -o 'jsonpath={.spec.unschedulable}'", node), "")

	f.t.Log("It is then left to a MachineHealthCheck that covers it, unless a person asks.")
	f.sh(`kubectl -n fleet create -f - <<EOF
{"apiVersion": "cluster.x-k8s.io/v1beta2", "kind": "MachineHealthCheck", "metadata": {"name": "disk"},
 "spec": {"clusterName": "prod", "selector": {"matchLabels": {"cluster.x-k8s.io/deployment-name": "disk"}}}}
EOF`)
	f.awaitEvent(both, node, v1.ReasonMachineHealthCheck, "MachineHealthCheck disk")
	f.contains(f.sh("stm node repair %s --allow-volume-loss --wait", node), "is replaced by disk-")
}

func (f managed) repairAndWait(node string) string {
	release := f.rig.HoldJoins()
	defer release()
	repair := f.follow("stm node repair %s --wait", node)
	repair.awaitSaid("Waiting for the replacement")
	release()
	return repair.end(true)
}

func (f managed) checkRepairByHand() {
	f.t.Log("By hand it works with automatic repair off, and a Machine that is annotated and then deleted gets one drained replacement.")
	f.patchUpdate(`{"autoRepair":{"enabled":false}}`)
	f.addApp("shop", "spare", 8)
	film, before := f.record(), f.machines("spare")
	f.contains(f.repairAndWait(f.nodeOf("default", "app=shop")), "Waiting for the replacement", "is replaced by spare-")
	f.equal("pods", film.fewestPods("shop"), "8")
	node := f.nodeOf("default", "app=shop")
	f.manage("annotate machine %s %s=true", node, v1.RepairAnnotation)
	f.awaitEvent(both, node, v1.ReasonRepairStarted, "is asked for")
	f.manage("delete machine %s --ignore-not-found", node)
	f.awaitRepairs("spare", "Requested:Completed Requested:Completed")
	f.equal("machines", film.extremes("spare"), "most 8, fewest 7, in all 10")

	f.t.Log("That holds too where the deletion comes before the updater can answer.")
	f.sh("kubectl delete pdb shop")
	quick := slices.DeleteFunc(f.machines("spare"), func(name string) bool { return !slices.Contains(before, name) })[0]
	release := f.rig.HoldTeardown()
	f.sh("kubectl -n fleet annotate machine %s %s=true; kubectl -n fleet delete machine %[1]s --wait=false", quick, v1.RepairAnnotation)
	f.awaitEvent("Machine", quick, v1.ReasonRepairStarted)
	release()
	f.awaitRepairs("spare", "Requested:Completed Requested:Completed Requested:Completed")
	f.equal("machines", film.extremes("spare"), "most 8, fewest 7, in all 11")
	f.awaitNoLeftovers()
	f.awaitNoHooks()
}

func TestClusterAPIRepairLimits(t *testing.T) {
	f := startManaged(t, sandbox.Options{}, clusterapi.Options{})
	f.addPool("web", 12, clusterapi.PoolOptions{Zones: []string{"a", "b", "c", "d"}}, "autoRepair: {enabled: false}")
	f.addPool("db", 3, clusterapi.PoolOptions{}, "autoRepair: {machineNotStarted: 6s}")
	f.patchUpdate(`{"autoRepair":{"notReady":"4s"}}`)
	zone := func(name string) []string {
		return strings.Fields(f.sh("kubectl get nodes -l topology.kubernetes.io/zone=%s -o 'jsonpath={..metadata.name}'", name))
	}

	t.Log("Repair is off for a pool, and holds while much of a pool or a zone has failed.")
	a, db := zone("a"), f.machines("db")
	f.kill(a[0], a[1], db[0], db[1])
	f.awaitEvent(both, a[0], v1.ReasonRepairDisabled, "off for pool web")
	f.awaitEvent(both, db[0], v1.ReasonTooManyUnhealthy, "2 of the 3 nodes of pool db")
	f.sh("kubectl -n shturval-update-system wait updatepool/db --for condition=Stalled")
	f.patchPool("web", `{"autoRepair":null}`)
	f.awaitEvent(both, a[0], v1.ReasonTooManyUnhealthy, "2 of the 3 nodes of zone a")

	t.Log("It stops when replacements keep failing.")
	f.rig.SetFault("db", clusterapi.TemplateSpec{ProvisionError: "no spare IP address"})
	f.setReady(db[1], true)
	f.awaitRepairs("db", "NotReady:Failed MachineNotStarted:Failed")
	stuck := f.machines("db")[2]
	f.awaitEvent("Machine", stuck, v1.ReasonReplacementsFailing, "the last 2 replacements in pool db have failed", "no spare IP address")
	f.contains(f.sh("stm node drain %s --dry-run", db[1]), "would wait", "the repair of node "+db[0]+" has failed")
	f.rig.SetFault("db", clusterapi.TemplateSpec{})
	f.patchPool("db", `{"autoRepair":null}`)
	f.manage("annotate machine %s %s=true", stuck, v1.RepairAnnotation)
	f.awaitRepairs("db", "NotReady:Completed MachineNotStarted:Completed Requested:Completed")

	t.Log("Repairs go one at a time, and three in an hour, also across a restart.")
	film, others := f.record(), []string{zone("b")[0], zone("c")[0], zone("d")[0]}
	f.setReady(a[1], true)
	f.kill(others...)
	f.awaitRepairs("web", "NotReady:Completed NotReady:Completed NotReady:Completed")
	held := "kubectl -n shturval-update-system get updatepool web -o 'jsonpath={.status.repairs.held[*].reason}'"
	f.awaitOutput(v1.ReasonRepairLimitReached, held)
	last := f.sh("kubectl -n shturval-update-system get updatepool web -o 'jsonpath={.status.repairs.held[0].name}'")
	f.awaitEvent(both, last, v1.ReasonRepairQueued)
	f.KillUpdater()
	f.awaitOutput("2", fmt.Sprintf("kubectl get events -o name --field-selector involvedObject.name=%s,reason=%s | wc -l", last, v1.ReasonRepairLimitReached))
	film.play(func(now frame) {
		if n := now.count("web", func(name string) bool { return now.machines[name].DeletionTimestamp == nil }); n < 11 {
			t.Fatalf("the pool had only %d machines that were not being deleted", n)
		}
	})
	f.sh("stm node repair %s --wait", last)
	f.rig.AwaitMachines("web", 12)
	f.awaitNoLeftovers()
}
