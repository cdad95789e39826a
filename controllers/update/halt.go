package update

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/operation"
	"github.com/shturval-updater/shturval-updater/internal/record"
	"github.com/shturval-updater/shturval-updater/internal/report"
)

// halted is what goes on after a halt.
type halted struct {
	// busy names the work that has yet to end.
	busy []string
	// failure is that of a node which was spared.
	failure report.Outcome
}

// stop halts, and adds to the request's state what is left half-updated.
func (r *reconciler) stop(ctx context.Context, rec *record.Record, req request) (state, error) {
	h, err := r.halt(ctx, rec, req.action)
	if err != nil {
		return state{}, err
	}
	now := req.state
	if h.failure.IsStalled() {
		return state{v1.PhaseFailed, report.Stalled(h.failure.Reason, h.failure.Message+". "+now.Message)}, nil
	}
	if len(h.busy) > 0 {
		now.Message += fmt.Sprintf(". The work on %s is being finished", report.Names(h.busy))
	}
	if _, unfinished := rec.Hop(); unfinished {
		now.Message += ". " + halfway(rec, r.countNodes(ctx, rec))
	}
	return now, nil
}

// halt calls off the work on nodes. It undoes no change: there is no way back. In a pause, a node whose
// host is being changed keeps its operation, so that it is checked before it returns to service, and a failure shows.
func (r *reconciler) halt(ctx context.Context, rec *record.Record, how action) (h halted, err error) {
	_, unfinished := rec.Hop()
	if unfinished {
		rec.Stopped = true
		if stage := rec.Stage(); stage != nil && stage.State == v1.StageRunning {
			stage.Message = "Stopped halfway"
		}
	}
	var operations v1.ShturvalNodeOperationList
	if err := r.client.List(ctx, &operations, client.InNamespace(v1.Namespace)); err != nil {
		return h, fmt.Errorf("list node operations: %w", err)
	}
	noteSnapshots(rec, operations.Items)
	for _, op := range operations.Items {
		if !ours(op) || !unfinished && between(op) {
			continue
		}
		h.busy = append(h.busy, "node "+op.Name)
		outcome, spared := report.Of(op.Status.Conditions), how != standStill && op.Status.Step.ChangesHost()
		if stage := rec.Stage(); stage != nil && outcome.IsStalled() {
			stage.State, stage.Message = v1.StageFailed, outcome.Message
		}
		switch {
		case op.DeletionTimestamp != nil, spared && !outcome.IsStalled():
		case spared && how == awaitWindow:
			h.failure = outcome
		default:
			if err := operation.End(ctx, r.client, &op); err != nil {
				return h, err
			}
		}
	}
	h.busy = slices.Concat(h.busy, r.jobs.Running())
	return h, errors.Join(r.deletePreparePods(ctx), r.Drainer.SteerBack(ctx, nil))
}

// countNodes counts afresh, as a host may have finished since the halt, and words the result.
func (r *reconciler) countNodes(ctx context.Context, rec *record.Record) string {
	if stage := rec.Stage(); stage == nil || stage.Name != v1.StageKubernetes || rec.Nodes == nil {
		return ""
	}
	controlPlanes := ""
	if cluster, err := kubeadm.Observe(ctx, r.client); err == nil {
		if rollout, err := cluster.To(rec.Kubernetes); err == nil {
			rec.Nodes = count(rollout)
			controlPlanes = "every control plane and "
			if behind, _ := rollout.Order(); len(behind) > 0 {
				return fmt.Sprintf("the control plane of %s is not on %s yet", report.Names(behind), rec.Kubernetes)
			}
		}
	}
	return fmt.Sprintf("%s%d of %d kubelets are on %s", controlPlanes, rec.Nodes.Updated, rec.Nodes.Total, rec.Kubernetes)
}

// halfway says plainly how much of the unfinished hop is installed.
func halfway(rec *record.Record, nodes string) string {
	var done, begun, waiting []string
	for _, s := range rec.Stages {
		switch s.State {
		case v1.StageCompleted:
			done = append(done, string(s.Name))
		case v1.StageNotStarted:
			waiting = append(waiting, string(s.Name))
		case v1.StageRunning, v1.StageFailed:
			details := []string{nodes}
			if cause, _, _ := strings.Cut(s.Message, "\n"); s.State == v1.StageFailed {
				details = append(details, "it had failed: "+cause)
			}
			begun = append(begun, strings.TrimSuffix(fmt.Sprintf("%s (%s)", s.Name, strings.Trim(strings.Join(details, "; "), "; ")), " ()"))
		}
	}
	text := fmt.Sprintf("The cluster is between %s and %s", rec.Current, rec.Floor())
	for i, stages := range [][]string{done, begun, waiting} {
		if len(stages) > 0 {
			text += fmt.Sprintf(". %s: %s", []string{"Done", "Half done", "Not started"}[i], strings.Join(stages, ", "))
		}
	}
	return text
}
