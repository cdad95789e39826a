package nodeoperation

import (
	"context"
	"fmt"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/nodes/operation"
	"github.com/shturval-updater/shturval-updater/internal/nodes/workload"
)

// handedBack lets through an operation that a cycle or a repair is done with.
var handedBack = predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
	before, isBefore := e.ObjectOld.(*v1.ShturvalNodeOperation)
	after, isAfter := e.ObjectNew.(*v1.ShturvalNodeOperation)
	return isBefore && isAfter && before.Status.Step.RemovesMachine() && after.Status.Step == v1.StepAwaitingWorkloads
}}

// watchWorkloads stands at both ends of a disruption, whatever its reason. The note is stored
// with the step that disrupts, and the operation completes only once nothing is left of it.
func (r *reconciler) watchWorkloads(ctx context.Context, op *v1.ShturvalNodeOperation, s snapshot, d decision) (_ decision, err error) {
	look := workload.Look{Node: op.Name, Now: s.now, Soak: s.soak, Timeout: s.timeout}
	switch note := op.Status.Workloads; {
	case note == nil && (d.step == v1.StepDraining || d.step == v1.StepUpgradingControlPlane):
		// What a node that is down has run is lost already, though its pods may still pass for Ready.
		if s.node.Ready {
			if look.States, err = workload.Before(ctx, r.direct, op.Name, s.now); err != nil {
				return d, fmt.Errorf("note the workloads of node %s: %w", op.Name, err)
			}
			look.Peers, _ = r.peers(ctx, op)
		}
		op.Status.Workloads = workload.Note(look)
		if d.step == v1.StepDraining && s.reason == v1.OperationUpdate {
			op.Status.Workloads = workload.Inherit(op.Status.Workloads, operation.Owed(s.node))
		}
	case d.step == v1.StepCompleted && !note.Empty():
		if op.Status.Machine != nil {
			look.Node = op.Status.Machine.Successor
		} else if s.node.UID == "" {
			look.Node = ""
		}
		if s.step == v1.StepAwaitingWorkloads {
			look.Waited = s.now.Sub(s.stepStart)
		}
		// A cache that shows our own wait shows each that has begun earlier. So no two nodes leave a pod to each other.
		if peers, seen := r.peers(ctx, op); seen == v1.StepAwaitingWorkloads {
			look.Peers = peers
		}
		if look.States, err = workload.After(ctx, r.direct, note, look.Node, s.now, s.soak); err != nil {
			return d, fmt.Errorf("look at the workloads of node %s: %w", op.Name, err)
		}
		op.Status.Workloads = workload.Left(note, look)
		if left := op.Status.Workloads; !left.Empty() {
			op.Status.Blockers = nil
			wait := s.awaitWorkloads(left, op.Status.Cordoned, workload.KeepsCordon(left, look))
			wait.task, wait.unfinished = d.task, d.unfinished
			return wait, nil
		}
	}
	return d, nil
}

// peers returns the notes of the other nodes, and the operation's own step as the cache has it. Nobody may change them.
func (r *reconciler) peers(ctx context.Context, op *v1.ShturvalNodeOperation) (peers []workload.Peer, own v1.Step) {
	var list v1.ShturvalNodeOperationList
	_ = r.cache.List(ctx, &list, client.UnsafeDisableDeepCopy) // Without them, a node only waits for more.
	for i := range list.Items {
		switch other := &list.Items[i]; {
		case other.UID == op.UID:
			own = other.Status.Step
		case other.Status.Step.Admitted() && slices.ContainsFunc(other.Status.Workloads.List(), moves):
			peers = append(peers, workload.Peer{Node: other.Name, Note: other.Status.Workloads, Out: other.Status.Step != v1.StepAwaitingWorkloads})
		}
	}
	return peers, own
}

func moves(w v1.NotedWorkload) bool { return !workload.PerNode(workload.RefOf(w)) }

// awaitWorkloads keeps the place of a node whose own work is done. cordoned is true while our cordon is on record.
func (s snapshot) awaitWorkloads(left *v1.WorkloadNote, cordoned, keepCordon bool) decision {
	begins, what := s.step != v1.StepAwaitingWorkloads, workload.Explain(left)
	d := decision{step: v1.StepAwaitingWorkloads}
	d.backInService = begins && !cordoned || cordoned && (!keepCordon || s.reason == v1.OperationMaintenance)
	d.outcome = report.Working(string(d.step), fmt.Sprintf("Node %s waits for %s", s.node.Name, what))
	if limit := s.timeout + s.soak; !begins && s.overdue(limit) {
		if s.node.Cordoned && !cordoned {
			what += ". The node is cordoned by an administrator; if a pod needs it: kubectl uncordon " + s.node.Name
		}
		d.outcome = report.Stalled(v1.ReasonWorkloadsNotBack, fmt.Sprintf(
			"Node %s has waited %s for %s. The work goes on once that is back; to go on without it: kubectl -n %s delete shturvalnodeoperation %[1]s",
			s.node.Name, limit, what, v1.Namespace))
	}
	return d
}
