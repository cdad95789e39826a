package nodeoperation

import (
	"context"
	"fmt"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/nodes/operation"
	"github.com/shturval-updater/shturval-updater/internal/nodes/workload"
)

// watchWorkloads stands at both ends of a disruption, whatever its reason. The note is stored
// with the step that disrupts, and the operation completes only once nothing is left of it.
func (s snapshot) watchWorkloads(d decision) decision {
	d.note, d.machine = s.note, s.machine
	begins, ends := s.note == nil && (d.step == v1.StepDraining || d.step == v1.StepUpgradingControlPlane), d.step == v1.StepCompleted && !s.note.Empty()
	switch {
	case begins && s.workloads == nil:
		return decision{needs: workloadsBefore}
	case ends && s.workloads == nil:
		return decision{needs: workloadsAfter}
	case begins:
		if d.note = workload.Note(*s.workloads); d.step == v1.StepDraining && s.reason == v1.OperationUpdate {
			d.note = workload.Inherit(d.note, operation.Owed(s.node))
		}
	case ends:
		if d.note = workload.Left(s.note, *s.workloads); !d.note.Empty() {
			wait := s.awaitWorkloads(d.note, s.cordoned, workload.KeepsCordon(d.note, *s.workloads))
			wait.task, wait.unfinished, wait.note, wait.machine = d.task, d.unfinished, d.note, d.machine
			return wait
		}
	}
	return d
}

func (o observer) workloads(ctx context.Context, op *v1.ShturvalNodeOperation, s snapshot, which need) (seen *workload.Snapshot, err error) {
	seen = &workload.Snapshot{Node: op.Name, Now: s.now, Soak: s.soak, Timeout: s.timeout}
	if which == workloadsBefore {
		// What a node that is down has run is lost already, though its pods may still pass for Ready.
		if s.node.Ready {
			seen.States, err = workload.Before(ctx, o.direct, op.Name, s.now)
			seen.Peers, _ = o.peers(ctx, op)
		}
	} else {
		if s.machine != nil {
			seen.Node = s.machine.Successor
		} else if s.gone {
			seen.Node = ""
		}
		if s.step == v1.StepAwaitingWorkloads {
			seen.Waited = s.now.Sub(s.stepStart)
		}
		// A cache that shows our own wait shows each that has begun earlier. So no two nodes leave a pod to each other.
		if peers, own := o.peers(ctx, op); own == v1.StepAwaitingWorkloads {
			seen.Peers = peers
		}
		seen.States, err = workload.After(ctx, o.direct, s.note, seen.Node, s.now, s.soak)
	}
	if err != nil {
		return nil, fmt.Errorf("read the workloads of node %s: %w", op.Name, err)
	}
	return seen, nil
}

// peers returns the notes of the other nodes, and the operation's own step as the cache has it. Nobody may change them.
func (o observer) peers(ctx context.Context, op *v1.ShturvalNodeOperation) (peers []workload.Peer, own v1.Step) {
	var list v1.ShturvalNodeOperationList
	_ = o.cache.List(ctx, &list, client.UnsafeDisableDeepCopy) // Without them, a node only waits for more.
	for i := range list.Items {
		switch other := &list.Items[i]; {
		case other.UID == op.UID:
			own = other.Status.Step
		case other.Status.Step.Admitted() && slices.ContainsFunc(other.Status.Workloads.List(), moves):
			peers = append(peers, workload.Peer{Note: other.Status.Workloads, Out: other.Status.Step != v1.StepAwaitingWorkloads})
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
