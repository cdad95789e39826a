package nodeoperation

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/nodes/budget"
)

// claim takes a place in the budget, or says why there is none.
func (r *reconciler) claim(ctx context.Context, op *v1.ShturvalNodeOperation, s snapshot) (budget.Wait, error) {
	if !s.onlyDrains() {
		if blocker := s.rollout.Blocker(s.node); blocker != "" || s.rollout.Work(s.node) == kubeadm.NoWork || s.unchecked() {
			return budget.Wait{Why: blocker}, nil
		}
	}
	return r.admissions.join(budget.Claim{Operation: op, Excused: s.leftOut}, func(claims []budget.Claim) ([]budget.Wait, error) { return r.decide(ctx, claims) })
}

// decide goes by a watch of the nodes that may have been cut off only while every answer is no.
func (r *reconciler) decide(ctx context.Context, claims []budget.Claim) ([]budget.Wait, error) {
	current := r.nodes.Current()
	view, err := r.readCached(ctx, claims)
	if err == nil && !current && slices.ContainsFunc(claims, func(c budget.Claim) bool { return view.Wait(c.Operation, c.Excused).Why == "" }) {
		view, err = budget.Read(ctx, r.direct)
	}
	if err != nil {
		return nil, err
	}
	return r.ledger.Admit(ctx, r.client, view, claims...)
}

// readCached goes by shared reads only if every claim is routine.
func (r *reconciler) readCached(ctx context.Context, claims []budget.Claim) (*budget.View, error) {
	routine := func(known []kubeadm.Node) bool {
		return !slices.ContainsFunc(claims, func(c budget.Claim) bool { return !r.routine(ctx, c.Operation, known) })
	}
	if routine(nil) {
		if view, err := r.ledger.ReadCached(ctx, r.shared, r.cache); err != nil || routine(view.Nodes) {
			return view, err
		}
	}
	return r.ledger.ReadCached(ctx, r.client, r.cache)
}

// unchecked is true for an outdated node until it has passed the checks. A hop has run them on its own nodes.
func (s snapshot) unchecked() bool { return s.late && !s.checks.IsReady() }

func (s snapshot) admit() decision {
	work := kubeadm.KubeletWork
	if !s.onlyDrains() {
		work = s.rollout.Work(s.node)
	}
	switch {
	case work == kubeadm.NoWork:
		return s.enter(v1.StepCompleted)
	case s.unchecked():
		return decision{step: v1.StepPending, outcome: cmp.Or(s.checks, report.Working(v1.ReasonChecking, "Running the checks on node "+s.node.Name))}
	case s.blocker.Why != "":
		outcome := report.Working(v1.ReasonWaiting, fmt.Sprintf("Node %s waits, because %s", s.node.Name, s.blocker.Why))
		// Other work has deadlines of its own.
		if !s.blocker.Passing && s.overdue(s.timeout) {
			outcome = report.Stalled(v1.ReasonNodeNotReady, outcome.Message+"; bring that node back or remove it, and the work goes on")
		}
		return decision{step: v1.StepPending, outcome: outcome}
	case work == kubeadm.ControlPlaneWork:
		return s.enter(v1.StepSavingSnapshot)
	case s.late:
		return s.enter(v1.StepPreparing)
	default:
		return s.enter(v1.StepDraining)
	}
}

// hold keeps a drained node's place in the budget until somebody returns the node to service, or gives it up.
func (s snapshot) hold() decision {
	switch maintenance := s.reason == v1.OperationMaintenance; {
	case !s.node.Cordoned && maintenance:
		return s.enter(v1.StepCompleted)
	case !s.node.Cordoned:
		return s.enter(v1.StepDraining)
	case !maintenance:
		return decision{step: v1.StepDrained, outcome: report.Working(v1.ReasonDrained, fmt.Sprintf("Node %s is drained, and its machine is to be deleted", s.node.Name))}
	}
	return decision{step: v1.StepDrained, outcome: report.Ready(v1.ReasonDrained,
		fmt.Sprintf("Node %s is drained; to return it to service: stm node uncordon %[1]s", s.node.Name))}
}
