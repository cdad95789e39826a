package budget

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
)

// ledgerName is the ConfigMap that lists the admitted operations: each one's UID, by node. Every admission rewrites it
// under an optimistic lock, so of two that were decided on the same view, by one process or by two leaders, only one holds.
const ledgerName = "shturval-update-admitted"

// View is what an admission is decided on.
type View struct {
	Ledger     corev1.ConfigMap
	Operations []v1.ShturvalNodeOperation
	Pools      []v1.ShturvalNodePool
	Nodes      []kubeadm.Node
}

// admitted also believes the operation's own step, should the ledger have been deleted.
func (v *View) admitted(op v1.ShturvalNodeOperation) bool {
	uid, listed := v.Ledger.Data[op.Name]
	return op.Status.Step != v1.StepCompleted && (op.Status.Step.Admitted() || listed && uid == string(op.UID))
}

// Budget counts the admitted operations, and the nodes that are down. Excused workers count for neither.
func (v *View) Budget(excused []string) *Budget {
	b := New(v.Pools, v.Nodes, excused)
	for _, op := range v.Operations {
		awaiting := op.Status.Step == v1.StepAwaitingWorkloads
		if op.Status.Machine != nil {
			b.miss(op.Name, op.Status.Machine, awaiting)
		} else if _, present := b.poolsOf[op.Name]; awaiting && !present {
			// Somebody else has removed the node, and its labels with it.
			b.poolsOf[op.Name] = append(slices.Clone(b.Pools), b.rest)
		}
		switch {
		case op.Spec.Reason == v1.OperationMaintenance && slices.Contains(excused, op.Name):
		case awaiting:
			b.take(op.Name, absence{why: Awaiting(&op), passing: !report.Of(op.Status.Conditions).IsStalled()})
		case op.Status.Machine != nil && report.Of(op.Status.Conditions).IsStalled():
			b.take(op.Name, absence{why: "the repair of node " + op.Name + " has failed"})
		case v.admitted(op):
			b.Take(op.Name, op.Spec.Reason)
		}
	}
	return b
}

// Awaiting says which workload keeps a node's place.
func Awaiting(op *v1.ShturvalNodeOperation) string {
	what := "its workloads"
	if left := op.Status.Workloads.List(); len(left) > 0 {
		what = fmt.Sprintf("%s %s/%s", left[0].Kind, left[0].Namespace, left[0].Name)
	}
	return "node " + op.Name + " waits for " + what
}

// Wait says why an operation cannot be admitted now. It is zero if it can, or has been.
func (v *View) Wait(op *v1.ShturvalNodeOperation, excused []string) Wait {
	if !slices.ContainsFunc(v.Nodes, func(n kubeadm.Node) bool { return n.Name == op.Name }) {
		return Wait{Why: "node " + op.Name + " is not in the cluster"}
	} else if v.admitted(*op) {
		return Wait{}
	}
	b := v.Budget(excused)
	// Work on a single node that has room goes before a rollout, which would otherwise take each place as it frees.
	for _, other := range v.Operations {
		waits := other.Status.Step != v1.StepCompleted && !v.admitted(other)
		if waits && rollsOut(op.Spec.Reason) && !rollsOut(other.Spec.Reason) && b.Fits(other.Name, other.Spec.Reason) {
			b.Take(other.Name, other.Spec.Reason)
		}
	}
	return b.Blocker(op.Name, op.Spec.Reason)
}

func rollsOut(reason v1.OperationReason) bool {
	return reason == v1.OperationUpdate || reason == v1.OperationReplace
}

// Operation returns the one of a node, or nil.
func (v *View) Operation(node string) *v1.ShturvalNodeOperation {
	if i := slices.IndexFunc(v.Operations, func(op v1.ShturvalNodeOperation) bool { return op.Name == node }); i >= 0 {
		return &v.Operations[i]
	}
	return nil
}

// Enter returns the ledger with an operation in it, and without those that are over.
func (v *View) Enter(op *v1.ShturvalNodeOperation) *corev1.ConfigMap {
	ledger := v.Ledger.DeepCopy()
	ledger.Data = map[string]string{op.Name: string(op.UID)}
	for _, other := range v.Operations {
		if other.Name != op.Name && v.admitted(other) {
			ledger.Data[other.Name] = string(other.UID)
		}
	}
	return ledger
}

// Claim is an operation that asks for a place, and the workers that its waiver excuses.
type Claim struct {
	Operation *v1.ShturvalNodeOperation
	Excused   []string
}

// Admit decides on each claim in turn, and puts those that need not wait on record with one write.
// It fails if the ledger has changed since the view was read. The view is used up.
func (v *View) Admit(ctx context.Context, c client.Writer, claims ...Claim) (waits []Wait, err error) {
	for _, claim := range claims {
		op := claim.Operation
		wait := v.Wait(op, claim.Excused)
		if waits = append(waits, wait); wait.Why == "" {
			v.Ledger = *v.Enter(op)
			v.Operations = append(slices.DeleteFunc(v.Operations, func(other v1.ShturvalNodeOperation) bool { return other.Name == op.Name }), *op)
		}
	}
	switch {
	case !slices.Contains(waits, Wait{}):
		return waits, nil
	case v.Ledger.ResourceVersion == "":
		err = c.Create(ctx, &v.Ledger)
	default:
		err = c.Update(ctx, &v.Ledger)
	}
	if err != nil {
		return nil, fmt.Errorf("admit node %s: %w", claims[slices.Index(waits, Wait{})].Operation.Name, err)
	}
	return waits, nil
}
