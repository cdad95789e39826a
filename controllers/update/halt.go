package update

import (
	"fmt"
	"strings"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/platform/record"
)

// halted is what goes on after a halt.
type halted struct {
	// busy names the work that has yet to end.
	busy []string
	// failed has the operations that have stalled with their host changed.
	failed []v1.ShturvalNodeOperation
	// end has the operations that are called off, and stall is what the last one that has stalled says.
	end   []v1.ShturvalNodeOperation
	stall string
}

// stop halts, and adds to the request's state what is left half-updated.
func (p *planner) stop(req request) state {
	h, now := p.halt(), req.state
	if len(h.failed) > 0 {
		failure := report.Of(h.failed[0].Status.Conditions)
		if req.action == awaitWindow {
			return state{v1.PhaseFailed, report.Stalled(failure.Reason, failure.Message+". "+now.Message)}
		}
		now.Message += fmt.Sprintf(". The work on %s has failed and stays as it is, and no other node begins until it is fixed", report.Names(nodesOf(h.failed)))
	}
	if len(h.busy) > 0 {
		now.Message += fmt.Sprintf(". The work on %s is being finished", report.Names(h.busy))
	}
	if _, unfinished := p.record.Hop(); unfinished {
		now.Message += ". " + halfway(p.record, p.countNodes())
	}
	return now
}

func nodesOf(operations []v1.ShturvalNodeOperation) (names []string) {
	for _, op := range operations {
		names = append(names, "node "+op.Name)
	}
	return names
}

// ifHalted spares a node whose host is being changed, so that it is checked before it returns to service, and a failure is not forgotten.
func (s snapshot) ifHalted() (h halted) {
	_, unfinished := s.record.Hop()
	for _, op := range s.view.Operations {
		if !ours(op) || !unfinished && between(op) {
			continue
		}
		// An operation that has lost its hop, as to a correction of the record, would never end.
		outcome, spared := report.Of(op.Status.Conditions), op.Status.Step.ChangesHost() && (needsNoHop(op) || s.record.UpdatingNodes(op.Status.Step))
		if outcome.IsStalled() {
			h.stall = outcome.Message
		}
		if spared && outcome.IsStalled() && op.DeletionTimestamp == nil {
			h.failed = append(h.failed, op)
		} else if h.busy = append(h.busy, "node "+op.Name); !spared {
			h.end = append(h.end, op)
		}
	}
	h.busy = append(h.busy, s.helmRunning...)
	return h
}

// halt calls off the work on nodes. It undoes no change: there is no way back.
func (p *planner) halt() halted {
	h, stage := p.ifHalted(), p.record.Stage()
	if _, unfinished := p.record.Hop(); unfinished {
		if p.record.Stopped = true; stage != nil && stage.State == v1.StageRunning {
			stage.Message = "Stopped halfway"
		}
	}
	if stage != nil && h.stall != "" {
		stage.State, stage.Message = v1.StageFailed, h.stall
	}
	noteSnapshots(p.record, p.view.Operations)
	p.d.end = append(p.d.end, h.end...)
	return h
}

// countNodes counts afresh, as a host may have finished since the halt, and words the result.
func (p *planner) countNodes() string {
	rec, controlPlanes := p.record, ""
	if stage := rec.Stage(); stage == nil || stage.Name != v1.StageKubernetes || rec.Nodes == nil {
		return ""
	}
	if rollout, err := p.cluster().To(rec.Kubernetes); err == nil && p.notKubeadm == nil {
		rec.Nodes, controlPlanes = count(rollout), "every control plane and "
		if behind, _ := rollout.Order(); len(behind) > 0 {
			return fmt.Sprintf("the control plane of %s is not on %s yet", report.Names(behind), rec.Kubernetes)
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

// needsNoHop is true for work that outlasts a hop. Only its operation knows which workloads a node waits for.
func needsNoHop(op v1.ShturvalNodeOperation) bool {
	return op.Status.Late || op.Status.Step == v1.StepAwaitingWorkloads
}
