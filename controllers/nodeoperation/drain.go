package nodeoperation

import (
	"context"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/nodes/budget"
	"github.com/shturval-updater/shturval-updater/internal/nodes/drain"
	"github.com/shturval-updater/shturval-updater/internal/nodes/repair"
	"github.com/shturval-updater/shturval-updater/internal/nodes/workload"
)

const maxBlockers = 20 // the bound in the CRD

// drained is a pass of a drain, with its options.
type drained struct {
	drain.Result
	drain.Options
}

// callsOffOnUncordon is true once maintenance has cordoned its node. To cordon it again could undo an uncordon that has just come.
func (s snapshot) callsOffOnUncordon() bool { return s.reason == v1.OperationMaintenance && s.cordoned }

// drain cordons the node, and makes one pass.
func (a *actor) drain(ctx context.Context, op *v1.ShturvalNodeOperation, s snapshot) (d *drained, err error) {
	d, cordoned := &drained{}, drain.Earlier
	if !s.callsOffOnUncordon() {
		if cordoned, err = a.drainer.Cordon(ctx, op.Name); err != nil {
			return d, err
		}
	}
	// Pods that are newer than the step count as having ignored the cordon, so the step starts with the cordon.
	if cordoned == drain.Now || cordoned == drain.Earlier && !op.Status.Cordoned {
		op.Status.StepStartTime = new(metav1.NewTime(a.clock.Now()))
	}
	op.Status.Cordoned = cordoned != drain.ByAdministrator
	var pools v1.ShturvalNodePoolList
	if err := a.live.List(ctx, &pools, client.InNamespace(v1.Namespace)); err != nil {
		return d, fmt.Errorf("list the pools: %w", err)
	}
	b := budget.New(pools.Items, []kubeadm.Node{s.node}, nil)
	d.Options = drain.OptionsOf(s.drainSettings, b.Drain(op.Name))
	d.Settle = workload.Settle(s.soak)
	if s.reason == v1.OperationRepair {
		policy := repair.PolicyOf(s.repair, b.First(op.Name))
		d.Force, d.Timeout, d.SpareHostData, d.SpareServing = true, policy.ForceDrainAfter, true, !policy.ForcesServing
	}
	if s.onlyDrains() {
		nodes, err := kubeadm.NodeObjects(ctx, a.cache)
		if err != nil {
			return d, err
		}
		d.MoveUpdater = len(nodes) > 1
	}
	d.Result, err = a.drainer.Pass(ctx, drain.Job{
		Options: d.Options, Node: op.Name, ID: op.UID, Started: op.Status.StepStartTime.Time, Now: a.clock.Now(), Notes: op.Status.DrainNotes,
		// The operation is gone once its node is done, and an application's owner looks in the application's namespace.
		OnNote: func(pod *corev1.Pod, n v1.DrainNote) {
			report.Event(a.events, pod, corev1.EventTypeWarning, n.Reason, fmt.Sprintf("Drain of node %s, %s: %s", op.Name, n.Workload, n.Message))
		},
	})
	op.Status.Workloads = workload.Amend(op.Status.Workloads, d.Evicted)
	if op.Status.DrainNotes = d.Notes; err == nil {
		op.Status.Blockers = d.Blockers[:min(len(d.Blockers), maxBlockers)]
	}
	return d, err
}

// drainPoll grows as a drain goes on, since each pass reads every workload that is left.
func drainPoll(elapsed time.Duration) time.Duration { return min(max(elapsed/20, poll), stalledPoll) }

func (s snapshot) drain() decision {
	switch {
	case s.drained == nil:
		return decision{needs: drainPass}
	case len(s.drained.Blockers) == 0 && s.onlyDrains():
		return s.enter(v1.StepDrained)
	case len(s.drained.Blockers) == 0:
		return s.enter(v1.StepUpdatingKubelet)
	}
	first := s.drained.Blockers[0]
	blocker := fmt.Sprintf("pod %s/%s %s", first.Namespace, first.Name, strings.TrimSuffix(first.Cause, "."))
	if more := len(s.drained.Blockers) - 1; more > 0 {
		blocker += fmt.Sprintf(" (and %d more)", more)
	}
	switch {
	case s.drained.Kept:
		return s.stall(v1.ReasonReplacementFailed, fmt.Sprintf("Node %s is not drained: %s. The drain goes on once a replacement is available; "+
			"to go on without one, annotate the Deployment with %s=%s", s.node.Name, blocker, v1.WaitAnnotation, v1.WaitOff))
	case !s.overdue(s.drained.Timeout), !s.drained.Force && s.now.Sub(s.drained.Awaited) < s.drained.Timeout, s.drained.Force && s.drained.Leaving:
		return s.wait(blocker)
	case s.drained.Force:
		return s.stall(v1.ReasonDrainBlocked, fmt.Sprintf("Node %s is not drained even by force: %s", s.node.Name, blocker))
	}
	return s.stall(v1.ReasonDrainBlocked, fmt.Sprintf("Node %s is not drained after %s: %s. Nothing is forced; the drain goes on once the pods can leave",
		s.node.Name, s.drained.Timeout, blocker))
}
