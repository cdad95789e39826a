package nodeoperation

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"k8s.io/utils/ptr"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/nodes/budget"
)

// admit takes a place in the budget, or says why there is none.
func (a *actor) admit(ctx context.Context, op *v1.ShturvalNodeOperation, excused []string) (*budget.Wait, error) {
	wait, err := a.admissions.join(budget.Claim{Operation: op, Excused: excused}, func(claims []budget.Claim) ([]budget.Wait, error) {
		current := a.nodes.Current()
		view, err := budget.ReadBeside(ctx, a.live, a.cache)
		// A watch of the nodes that may have been cut off counts only while every answer is no.
		if err == nil && !current && slices.ContainsFunc(claims, func(c budget.Claim) bool { return view.Wait(c.Operation, c.Excused).Why == "" }) {
			view, err = budget.Read(ctx, a.direct)
		}
		if err != nil {
			return nil, err
		}
		return view.Admit(ctx, a.live, claims...)
	})
	return &wait, err
}

// unchecked is true for an outdated node until it has passed the checks. A hop has run them on its own nodes.
func (s snapshot) unchecked() bool { return s.outdated && !s.checks.IsReady() }

func (s snapshot) admit() decision {
	work, blocker := kubeadm.KubeletWork, ptr.Deref(s.admission, budget.Wait{})
	if !s.onlyDrains() {
		work, blocker = s.rollout.Work(s.node), cmp.Or(budget.Wait{Why: s.rollout.Blocker(s.node)}, blocker)
	}
	switch {
	case work == kubeadm.NoWork:
		return s.enter(v1.StepCompleted)
	case s.unchecked():
		return decision{step: v1.StepPending, outcome: cmp.Or(s.checks, report.Working(v1.ReasonChecking, "Running the checks on node "+s.node.Name))}
	case blocker.Why != "":
		outcome := report.Working(v1.ReasonWaiting, fmt.Sprintf("Node %s waits, because %s", s.node.Name, blocker.Why))
		// Other work has deadlines of its own.
		if !blocker.Passing && s.overdue(s.timeout) {
			outcome = report.Stalled(v1.ReasonNodeNotReady, outcome.Message+"; bring that node back or remove it, and the work goes on")
		}
		return decision{step: v1.StepPending, outcome: outcome}
	case s.admission == nil:
		return decision{needs: admission}
	case work == kubeadm.ControlPlaneWork:
		return s.enter(v1.StepSavingSnapshot)
	case s.outdated:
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

// admissions gathers the claims that arrive while a decision is made, so that the next one serves them all.
// Taking turns only spares conflicts. What makes admission safe is the budget's ledger.
type admissions struct {
	deciding, gathering sync.Mutex
	open                *batch
}

type batch struct {
	claims  []budget.Claim
	decided func() ([]budget.Wait, error)
}

// join answers from a call of decide that has begun after it. The first claim of a batch brings the decide that is used.
func (a *admissions) join(claim budget.Claim, decide func([]budget.Claim) ([]budget.Wait, error)) (budget.Wait, error) {
	a.gathering.Lock()
	if a.open == nil {
		a.open = &batch{decided: sync.OnceValues(func() ([]budget.Wait, error) {
			a.deciding.Lock()
			defer a.deciding.Unlock()
			return decide(a.close())
		})}
	}
	b, place := a.open, len(a.open.claims)
	b.claims = append(b.claims, claim)
	a.gathering.Unlock()
	waits, err := b.decided()
	if err != nil {
		return budget.Wait{}, err
	}
	return waits[place], nil
}

func (a *admissions) close() []budget.Claim {
	a.gathering.Lock()
	defer a.gathering.Unlock()
	claims := a.open.claims
	a.open = nil
	return claims
}
