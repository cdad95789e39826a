// Package operation is how an update, a cycle and a repair ask for work on a node, and end it.
package operation

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/nodes/budget"
	"github.com/shturval-updater/shturval-updater/internal/nodes/clusterapi"
)

// Finalizer keeps an operation until its node is back in service.
const Finalizer = "update.shturval.dev/undo"

// New returns an operation that is yet to be created.
func New(n kubeadm.Node, reason v1.OperationReason) *v1.ShturvalNodeOperation {
	return &v1.ShturvalNodeOperation{
		ObjectMeta: metav1.ObjectMeta{Namespace: v1.Namespace, Name: n.Name},
		Spec:       v1.ShturvalNodeOperationSpec{NodeName: n.Name, NodeUID: n.UID, Reason: reason},
	}
}

// Start creates an operation, unless its node has one. It spares the operation's controller the write of the finalizer.
func Start(ctx context.Context, c client.Client, op *v1.ShturvalNodeOperation) error {
	op.Finalizers = []string{Finalizer}
	if err := c.Create(ctx, op); client.IgnoreAlreadyExists(err) != nil {
		return fmt.Errorf("create the operation of node %s: %w", op.Name, err)
	}
	return nil
}

// End deletes an operation, unless that has changed since it was read: it may just have reached its host. The change brings the next look.
func End(ctx context.Context, c client.Client, op *v1.ShturvalNodeOperation) error {
	if op.DeletionTimestamp != nil {
		return nil
	}
	err := c.Delete(ctx, op, client.Preconditions{ResourceVersion: &op.ResourceVersion})
	if client.IgnoreNotFound(err) != nil && !apierrors.IsConflict(err) {
		return fmt.Errorf("end the work on node %s: %w", op.Name, err)
	}
	return nil
}

// Finish is End for a cycle or a repair. The operation of a machine that is gone returns to its own controller, which
// waits for the workloads. successor is the node on which its DaemonSets must be ready, or "".
func Finish(ctx context.Context, c client.Client, op *v1.ShturvalNodeOperation, successor string, now time.Time) error {
	if op.DeletionTimestamp != nil || !op.Status.Step.RemovesMachine() || op.Status.Workloads.Empty() {
		return End(ctx, c, op)
	}
	op.Status.Machine.Successor = successor
	return client.IgnoreNotFound(Enter(ctx, c, op, v1.StepAwaitingWorkloads, report.Working(string(v1.StepAwaitingWorkloads), fmt.Sprintf("Node %s waits for its workloads", op.Name)), now))
}

// Drained is true while an operation's node is empty and may be given up.
func Drained(op *v1.ShturvalNodeOperation) bool {
	return op != nil && op.DeletionTimestamp == nil && op.Status.Step == v1.StepDrained
}

// GiveUp puts on record that a machine's drained node will not return, which comes before the machine is deleted.
// From then on the operation's controller leaves it to the caller. It fails if the operation has changed since it was read,
// and does nothing for a machine without a node, or whose node is given up already.
func GiveUp(ctx context.Context, c client.Client, view *budget.View, b *budget.Budget, m *clusterapi.Machine, now time.Time) error {
	if m.Node == nil {
		return nil
	}
	op := view.Operation(m.Node.Name)
	if !Drained(op) {
		return nil
	}
	op.Status.Machine = &v1.ReplacedMachine{Name: m.Name, UID: m.UID, Owner: m.Owner.String(), Pools: b.PoolsOf(op.Name), ControlPlane: m.Node.ControlPlane}
	return Enter(ctx, c, op, v1.StepDeletingMachine, report.Working(string(v1.StepDeletingMachine), fmt.Sprintf("Deleting machine %s of node %s", m.Name, op.Name)), now)
}

// Spare takes GiveUp back, so that the operation's end returns the node to service.
func Spare(ctx context.Context, c client.Client, op *v1.ShturvalNodeOperation, now time.Time) error {
	op.Status.Machine = nil
	return Enter(ctx, c, op, v1.StepDrained, report.Working(v1.ReasonDrained, fmt.Sprintf("The machine of node %s stays", op.Name)), now)
}

// Enter writes the step and the outcome of an operation whose node is given up.
func Enter(ctx context.Context, c client.Client, op *v1.ShturvalNodeOperation, step v1.Step, outcome report.Outcome, now time.Time) error {
	if op.Status.Step != step {
		op.Status.Step, op.Status.StepStartTime = step, new(metav1.NewTime(now))
	} else if report.Of(op.Status.Conditions) == outcome {
		return nil
	}
	outcome.Set(&op.Status.Conditions, op.Generation, metav1.NewTime(now))
	if err := c.Status().Update(ctx, op); err != nil {
		return fmt.Errorf("write the step of node %s: %w", op.Name, err)
	}
	return nil
}
