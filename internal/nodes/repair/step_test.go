package repair

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/nodes/clusterapi"
)

var now = time.Date(2026, time.March, 1, 12, 0, 0, 0, time.UTC)

func ago(d time.Duration) metav1.Time { return metav1.NewTime(now.Add(-d)) }

// ward is a pool of healthy nodes, named n0, n1 and so on like their machines.
type ward struct {
	clusterapi.Objects
	Snapshot
	nodes   []kubeadm.Node
	blocker string
	// volumes and healthCheck are those of the first machine.
	volumes     []string
	healthCheck string
}

func newWard(size int) *ward {
	w := &ward{Snapshot: Snapshot{Now: now, Pools: []v1.ShturvalNodePool{{ObjectMeta: metav1.ObjectMeta{Name: "web"}}}}}
	owned := func(name string) metav1.ObjectMeta {
		return metav1.ObjectMeta{Name: name, UID: types.UID(name), CreationTimestamp: ago(24 * time.Hour), OwnerReferences: []metav1.OwnerReference{{UID: "web", Controller: new(true)}}}
	}
	w.Cluster, w.Deployments = &clusterv1.Cluster{}, []clusterv1.MachineDeployment{{ObjectMeta: owned("web"), Spec: clusterv1.MachineDeploymentSpec{Replicas: new(int32(size))}}}
	for i := range size {
		m := clusterv1.Machine{ObjectMeta: owned(fmt.Sprint("n", i))}
		m.Spec.ProviderID, m.Spec.Bootstrap.DataSecretName, m.Status.Initialization.InfrastructureProvisioned = m.Name, new("data"), new(true)
		w.Machines, w.nodes = append(w.Machines, m), append(w.nodes, kubeadm.Node{Name: m.Name, UID: m.UID, ProviderID: m.Name, Ready: true, Labels: map[string]string{}})
		w.condition(i, clusterv1.MachineInfrastructureReadyCondition, metav1.ConditionTrue, 24*time.Hour)
		w.condition(i, clusterv1.MachineAvailableCondition, metav1.ConditionTrue, 24*time.Hour)
	}
	return w
}

func (w *ward) condition(i int, kind string, status metav1.ConditionStatus, since time.Duration) {
	s := &w.Machines[i].Status
	s.Conditions = append([]metav1.Condition{{Type: kind, Status: status, LastTransitionTime: ago(since)}}, s.Conditions...)
}

func (w *ward) down(since time.Duration, nodes ...int) {
	for _, i := range nodes {
		w.nodes[i].Ready, w.nodes[i].ReadyChanged = false, now.Add(-since)
	}
}

// ask and repairing are about the first node.
func (w *ward) ask() { w.nodes[0].Annotations = map[string]string{v1.RepairAnnotation: "true"} }

func (w *ward) work(i int, reason v1.OperationReason, step v1.Step, since time.Duration) {
	op := v1.ShturvalNodeOperation{ObjectMeta: metav1.ObjectMeta{Name: w.nodes[i].Name, CreationTimestamp: ago(since)}}
	op.Spec.Reason, op.Spec.NodeUID, op.Status.Step = reason, w.nodes[i].UID, step
	w.Operations = append(w.Operations, op)
}

func (w *ward) repairing(cause string, step v1.Step) {
	name := w.nodes[0].Name
	w.work(0, v1.OperationRepair, step, time.Minute)
	w.Entries = append(w.Entries, Entry{
		Repair:     v1.Repair{Machine: name, Node: name, Cause: cause, State: v1.RepairRunning, StartTime: ago(time.Minute)},
		MachineUID: types.UID(name), NodeUID: types.UID(name), Owner: "MachineDeployment web", Group: "pool web",
	})
}

func (w *ward) past(state v1.RepairState, ages ...time.Duration) {
	for _, age := range ages {
		w.Entries = append(w.Entries, Entry{
			Repair: v1.Repair{State: state, StartTime: ago(age)}, Owner: "MachineDeployment web", Group: "pool web", GivenUp: ago(age), NewestSibling: ago(time.Hour),
		})
	}
}

func (w *ward) controlPlane() {
	w.Cluster.Spec.ControlPlaneRef.Kind = clusterapi.KindControlPlane
	w.ControlPlane, w.Deployments = &controlplanev1.KubeadmControlPlane{ObjectMeta: w.Deployments[0].ObjectMeta}, nil
}

func (w *ward) next() Step {
	w.Inventory = clusterapi.NewInventory(w.Objects, w.nodes)
	w.Candidates, w.Blockers = Examine(w.Inventory, w.Pools, w.Settings), map[*clusterapi.Owner]string{}
	for _, owner := range w.AtStake() {
		w.Blockers[owner] = w.blocker
	}
	if len(w.Inventory.Machines) > 0 && len(w.AtStake()) > 0 {
		w.Inventory.Machines[0].Volumes, w.Inventory.Machines[0].HealthCheck = w.volumes, w.healthCheck
	}
	return Next(w.Snapshot)
}

// decisions gives what is new in a step.
func (w *ward) decisions() string {
	var words []string
	step := w.next()
	for i, e := range step.Entries {
		if old := i - len(step.Entries) + len(w.Entries); old < 0 {
			words = append(words, e.Machine+":"+e.Cause)
		} else if e.State != w.Entries[old].State {
			words = append(words, e.Machine+":"+string(e.State))
		}
	}
	for _, h := range step.Held {
		words = append(words, h.Name()+":"+h.Reason)
	}
	for _, r := range step.Remove {
		words = append(words, fmt.Sprintf("delete %s%+v", r.Name(), r.How))
	}
	for _, op := range step.Spare {
		words = append(words, "spare "+op.Name)
	}
	for _, i := range step.ForceDelete {
		words = append(words, "force-delete "+step.Entries[i].Node)
	}
	return strings.Join(words, " ")
}

func TestEachConditionIsActedOnWhenItIsDue(t *testing.T) {
	for cause, tt := range map[string]struct {
		limit time.Duration
		spoil func(*ward, time.Duration)
	}{
		v1.CauseNotReady:     {10 * time.Minute, func(w *ward, d time.Duration) { w.down(d, 0) }},
		v1.CauseDiskPressure: {30 * time.Minute, func(w *ward, d time.Duration) { w.nodes[0].DiskPressure = now.Add(-d) }},
		v1.CauseMachineUnavailable: {10 * time.Minute, func(w *ward, d time.Duration) {
			w.condition(0, clusterv1.MachineInfrastructureReadyCondition, metav1.ConditionFalse, d)
		}},
		v1.CauseMachineNotStarted: {30 * time.Minute, func(w *ward, d time.Duration) {
			w.nodes, w.Machines[0].Status.Initialization.InfrastructureProvisioned = w.nodes[1:], nil
			w.condition(0, clusterv1.MachineBootstrapConfigReadyCondition, metav1.ConditionTrue, d)
		}},
		v1.CauseNodeMissing: {10 * time.Minute, func(w *ward, d time.Duration) {
			w.nodes = w.nodes[1:]
			w.condition(0, clusterv1.MachineNodeReadyCondition, metav1.ConditionFalse, d)
		}},
	} {
		w := newWard(3)
		tt.spoil(w, tt.limit-time.Second)
		if got, recheck := w.decisions(), w.next().Recheck; got != "" || !recheck.Equal(now.Add(time.Second)) {
			t.Errorf("a second before %s is due: %q, with the recheck at %s", cause, got, recheck)
		}
		if w.Now = now.Add(time.Second); w.decisions() != "n0:"+cause {
			t.Errorf("when %s is due: %q", cause, w.decisions())
		}
	}
}

func TestDecisions(t *testing.T) {
	const long = time.Hour
	off, data, allowed := v1.AutoRepair{Enabled: new(false)}, []string{"data"}, map[string]string{v1.AllowVolumeLossAnnotation: "true"}
	for _, tt := range []struct {
		name  string
		size  int
		setUp func(*ward)
		want  string
	}{
		{"the only node", 1, func(w *ward) { w.down(long, 0) }, "n0:NotReady"},
		{"a third goes one at a time", 6, func(w *ward) { w.down(long, 0, 1) }, "n0:NotReady n1:RepairQueued"},
		{"more than a third, though not yet due", 5, func(w *ward) { w.down(long, 0); w.down(0, 1) }, "n0:TooManyUnhealthy"},
		{"much of a zone", 9, func(w *ward) {
			w.down(long, 0, 1)
			w.nodes[0].Labels[corev1.LabelTopologyZone], w.Machines[1].Spec.FailureDomain = "a", "a"
		}, "n0:TooManyUnhealthy n1:TooManyUnhealthy"},
		{"machines that are starting are no outage", 3, func(w *ward) {
			w.down(long, 0)
			w.nodes, w.Machines[2].Status, w.Machines[2].CreationTimestamp = w.nodes[:2], clusterv1.MachineStatus{}, ago(0)
		}, "n0:NotReady"},
		{"off for the pool", 3, func(w *ward) { w.down(long, 0); w.Pools[0].Spec.AutoRepair = off }, "n0:RepairDisabled"},
		{"off for the cluster, on for the pool", 3, func(w *ward) { w.down(long, 0); w.Settings, w.Pools[0].Spec.AutoRepair.Enabled = off, new(true) }, "n0:RepairDisabled"},
		{"off for a pool that has lost its only node", 1, func(w *ward) {
			w.nodes, w.Pools[0].Spec.AutoRepair, w.Pools[0].Status.Owners = nil, off, []string{"MachineDeployment web"}
		}, "n0:RepairDisabled"},
		{"by hand past every limit", 3, func(w *ward) {
			w.down(0, 0, 1)
			w.ask()
			w.past(v1.RepairCompleted, 0, 0, 0)
			w.Settings = off
		}, "n0:Requested"},
		{"an annotation from the template", 1, func(w *ward) {
			w.Machines[0].Annotations = map[string]string{v1.RepairAnnotation: "true"}
			w.Deployments[0].Spec.Template.Annotations = w.Machines[0].Annotations
		}, ""},
		{"three in the hour", 39, func(w *ward) { w.down(long, 0); w.past(v1.RepairCompleted, 0, 0, time.Hour-time.Second) }, "n0:RepairLimitReached"},
		{"the hour has passed", 39, func(w *ward) { w.down(long, 0); w.past(v1.RepairCompleted, 0, 0, time.Hour) }, "n0:NotReady"},
		{"a tenth of a large pool", 40, func(w *ward) { w.down(long, 0); w.past(v1.RepairCompleted, 0, 0, 0) }, "n0:NotReady"},
		{"and no more", 40, func(w *ward) { w.down(long, 0); w.past(v1.RepairCompleted, 0, 0, 0, 0) }, "n0:RepairLimitReached"},
		{"two replacements have failed", 5, func(w *ward) {
			w.down(long, 0)
			w.past(v1.RepairFailed, 2*long, 3*long)
			w.Machines, w.nodes = w.Machines[:4], w.nodes[:4]
		}, "n0:ReplacementsFailing"},
		{"down for the update", 3, func(w *ward) { w.down(long, 0); w.work(0, v1.OperationUpdate, v1.StepUpdatingKubelet, 2*long) }, "n0:NodeBusy"},
		{"down before the update", 3, func(w *ward) { w.down(long, 0); w.work(0, v1.OperationUpdate, v1.StepUpdatingKubelet, time.Minute) }, "n0:NotReady"},
		{"by hand after its update has failed", 3, func(w *ward) {
			w.ask()
			w.work(0, v1.OperationUpdate, v1.StepUpdatingKubelet, long)
			report.Stalled(v1.ReasonHostTaskFailed, "").Set(&w.Operations[0].Status.Conditions, 0, ago(0))
		}, "n0:Requested"},
		{"in maintenance, and no part of an outage", 3, func(w *ward) { w.down(long, 0, 1); w.work(0, v1.OperationMaintenance, v1.StepDrained, 2*long) }, "n1:NotReady n0:NodeBusy"},
		{"no machine", 3, func(w *ward) { w.down(long, 0); w.Machines = w.Machines[1:] }, "n0:NoMachine"},
		{"no owner", 3, func(w *ward) { w.down(long, 0); w.Machines[0].OwnerReferences = nil }, "n0:NotReplaceable"},
		{"no machine could be created", 3, func(w *ward) { w.ask(); w.blocker = "kubeadm's skew" }, "n0:NotReplaceable"},
		{"Ready, with a local volume", 3, func(w *ward) { w.nodes[0].DiskPressure, w.volumes = now.Add(-long), data }, "n0:LocalVolumes"},
		{"down, with a local volume", 3, func(w *ward) { w.down(long, 0); w.volumes = data }, "n0:LocalVolumes"},
		{"by hand, with a local volume", 3, func(w *ward) { w.ask(); w.volumes = data }, "n0:LocalVolumes"},
		{"a local volume holds no other node", 6, func(w *ward) { w.down(long, 0, 1); w.volumes = data }, "n1:NotReady n0:LocalVolumes"},
		{"its loss is allowed on the node", 3, func(w *ward) { w.down(long, 0); w.volumes, w.nodes[0].Annotations = data, allowed }, "n0:NotReady"},
		{"its loss is allowed on the Machine", 3, func(w *ward) { w.down(long, 0); w.volumes, w.Machines[0].Annotations = data, allowed }, "n0:NotReady"},
		{"a local volume has come during the drain", 3, func(w *ward) { w.repairing(v1.CauseDiskPressure, v1.StepDrained); w.volumes = data }, "n0:CalledOff"},
		{"the volumes cannot be read", 3, func(w *ward) { w.down(long, 0); w.Unread = errors.New("no answer") }, "n0:NotReplaceable"},
		{"under a MachineHealthCheck", 3, func(w *ward) { w.down(long, 0); w.healthCheck = "MachineHealthCheck web" }, "n0:MachineHealthCheck"},
		{"by hand under a MachineHealthCheck", 3, func(w *ward) { w.ask(); w.healthCheck = "MachineHealthCheck web" }, "n0:Requested"},
		{"a MachineHealthCheck has come during the drain", 3, func(w *ward) {
			w.repairing(v1.CauseDiskPressure, v1.StepDrained)
			w.healthCheck = "MachineHealthCheck web"
		}, "n0:CalledOff"},
		{"one control plane of three", 3, func(w *ward) { w.controlPlane(); w.down(long, 0) }, "n0:NotReady"},
		{"one of two", 2, func(w *ward) { w.controlPlane(); w.ask() }, "n0:QuorumAtRisk"},
		{"beside an unhealthy etcd member", 3, func(w *ward) {
			w.controlPlane()
			w.ask()
			w.condition(1, controlplanev1.KubeadmControlPlaneMachineEtcdMemberHealthyCondition, metav1.ConditionFalse, 0)
		}, "n0:QuorumAtRisk"},
		{"drained and dead", 3, func(w *ward) { w.down(long, 0); w.repairing(v1.CauseNotReady, v1.StepDrained) }, "delete n0{Drained:true KeepVolumes:true}"},
		{"drained, which has ended the DiskPressure", 3, func(w *ward) { w.repairing(v1.CauseDiskPressure, v1.StepDrained) }, "delete n0{Drained:true KeepVolumes:false}"},
		{"drained, and an outage has begun", 3, func(w *ward) { w.down(long, 0); w.down(0, 1); w.repairing(v1.CauseNotReady, v1.StepDrained) }, "n0:CalledOff"},
		{"the last of an outage", 9, func(w *ward) { w.down(long, 0); w.Outages = Outages{"pool web": {}} }, "n0:OutageEnding"},
		{"its time after an outage", 9, func(w *ward) { w.down(long, 0); w.Outages = Outages{"pool web": ago(10 * time.Minute)} }, "n0:NotReady"},
		{"a kubelet whose clock is behind", 3, func(w *ward) { w.down(long, 0); w.nodes[0].Tainted = now }, ""},
		{"no node while Cluster API cannot see any", 3, func(w *ward) {
			w.nodes = w.nodes[1:]
			w.condition(0, clusterv1.MachineNodeReadyCondition, metav1.ConditionUnknown, long)
			w.Machines[0].Status.Conditions[0].Reason = clusterv1.MachineNodeConnectionDownReason
		}, ""},
		{"beside a control plane in maintenance", 3, func(w *ward) { w.controlPlane(); w.ask(); w.work(1, v1.OperationMaintenance, v1.StepDrained, 0) }, "n0:QuorumAtRisk"},
		{"the Machine is gone, and the node dead", 3, func(w *ward) {
			w.down(long, 0)
			w.repairing(v1.CauseNotReady, v1.StepDrained)
			w.Machines = w.Machines[1:]
		}, "force-delete n0"},
		{"the Machine is gone, and the node Ready", 3, func(w *ward) { w.repairing(v1.CauseRequested, v1.StepDrained); w.Machines = w.Machines[1:] }, ""},
		{"the Machine is being moved", 3, func(w *ward) {
			w.down(long, 0)
			w.repairing(v1.CauseNotReady, v1.StepDrained)
			w.Machines, w.Cluster.Spec.Paused = w.Machines[1:], new(true)
		}, ""},
		{"the Machine is restored", 3, func(w *ward) {
			w.down(long, 0)
			w.repairing(v1.CauseNotReady, v1.StepDrained)
			w.Machines[0].UID = "restored"
		}, "n0:CalledOff"},
		{"recovered after a deletion that failed", 3, func(w *ward) {
			w.repairing(v1.CauseNotReady, v1.StepDeletingMachine)
			w.Entries[0].GivenUp = ago(long)
		}, "n0:CalledOff spare n0"},
		{"recovered while the machines cannot be seen", 3, func(w *ward) {
			w.repairing(v1.CauseNotReady, v1.StepDraining)
			w.Objects, w.Unseen = clusterapi.Objects{}, errors.New("no answer")
		}, "n0:CalledOff"},
		{"recovered, with a symptom that is new", 3, func(w *ward) { w.repairing(v1.CauseNotReady, v1.StepDrained); w.nodes[0].DiskPressure = now }, "n0:CalledOff"},
		{"recovered meanwhile", 3, func(w *ward) { w.repairing(v1.CauseNotReady, v1.StepDrained) }, "n0:CalledOff"},
		{"turned off meanwhile", 3, func(w *ward) { w.down(long, 0); w.repairing(v1.CauseNotReady, v1.StepDraining); w.Settings = off }, "n0:CalledOff"},
		{"waiting for the room that a dead node takes", 9, func(w *ward) { w.ask(); w.repairing(v1.CauseRequested, v1.StepPending); w.down(long, 1) }, "n1:NotReady n0:CalledOff"},
	} {
		w := newWard(tt.size)
		if tt.setUp(w); w.decisions() != tt.want {
			t.Errorf("%s: got %q, want %q", tt.name, w.decisions(), tt.want)
		}
	}
}

func TestADrainIsForcedAfterAnHour(t *testing.T) {
	if got := PolicyOf(v1.AutoRepair{}, nil).ForceDrainAfter; got != time.Hour {
		t.Errorf("ForceDrainAfter = %s", got)
	}
}

func TestAFailedRepairPassesItsPlaceToThatOfItsReplacement(t *testing.T) {
	w := newWard(3)
	w.down(time.Hour, 0)
	w.nodes[0].Created, w.Machines[0].CreationTimestamp = now.Add(-time.Hour), ago(time.Hour)
	w.work(0, v1.OperationRepair, v1.StepAwaitingReplacement, 2*time.Hour)
	w.past(v1.RepairFailed, 2*time.Hour)
	w.Operations[0].Name, w.Operations[0].Spec.NodeUID = "gone", "gone"
	w.Entries[0].Node, w.Entries[0].NodeUID, w.Entries[0].ForceDeleted, w.Entries[0].NewestSibling = "gone", "gone", true, ago(24*time.Hour)
	if step := w.next(); w.decisions() != "n0:NotReady" || len(step.End) != 1 {
		t.Errorf("%q, and %d operations end", w.decisions(), len(step.End))
	}
}

func TestAReplacementMayTakeTheHostOfAnEarlierOne(t *testing.T) {
	w := newWard(3)
	w.past(v1.RepairRunning, time.Minute)
	w.Machines[1].CreationTimestamp, w.Machines[2].CreationTimestamp = ago(40*time.Second), ago(20*time.Second)
	w.Machines[1].Spec.ProviderID, w.nodes = "n2", []kubeadm.Node{w.nodes[0], w.nodes[2]}
	if e := w.next().Entries[0]; e.State != v1.RepairCompleted || !strings.HasSuffix(e.Message, "replaced by n2") {
		t.Errorf("the repair is %s: %s", e.State, e.Message)
	}
}
