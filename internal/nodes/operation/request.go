package operation

import (
	"context"
	"encoding/json"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/nodes/budget"
	"github.com/shturval-updater/shturval-updater/internal/nodes/clusterapi"
)

// requestAnnotation holds the latest Request. Only the operation's own controller writes its status.
const requestAnnotation = "update.shturval.dev/request"

// Request is the step that a cycle or a repair asks for, once the node is drained.
type Request struct {
	Step    v1.Step             `json:"step"`
	Outcome report.Outcome      `json:"outcome"`
	Machine *v1.ReplacedMachine `json:"machine,omitempty"`
	// From and Since are the step in which it was asked for. It lapses with that step.
	From  v1.Step     `json:"from"`
	Since metav1.Time `json:"since"`
}

func (r Request) met(op *v1.ShturvalNodeOperation) bool {
	return op.Status.Step == r.Step && report.Of(op.Status.Conditions) == r.Outcome
}

// Requested returns the request that an operation has yet to answer, or nil.
func Requested(op *v1.ShturvalNodeOperation) *Request {
	r, s := &Request{}, op.Status
	if json.Unmarshal([]byte(op.Annotations[requestAnnotation]), r) != nil || r.From != s.Step || !r.Since.Equal(s.StepStartTime) || r.met(op) {
		return nil
	}
	replaces := op.Spec.Reason == v1.OperationReplace || op.Spec.Reason == v1.OperationRepair
	if !replaces || s.Step != v1.StepDrained && !s.Step.RemovesMachine() || (r.Machine == nil) != (r.Step == v1.StepDrained) {
		return nil
	}
	return r
}

// ask fails if the operation has changed since it was read.
func ask(ctx context.Context, c client.Client, op *v1.ShturvalNodeOperation, r Request) error {
	r.From, r.Since, r.Outcome.Message = op.Status.Step, ptr.Deref(op.Status.StepStartTime, metav1.Time{}), report.Clip(r.Outcome.Message)
	text, err := json.Marshal(r)
	if err != nil || op.Annotations[requestAnnotation] == string(text) || r.met(op) && Requested(op) == nil {
		return err
	}
	patch := client.MergeFromWithOptions(op.DeepCopy(), client.MergeFromWithOptimisticLock{})
	metav1.SetMetaDataAnnotation(&op.ObjectMeta, requestAnnotation, string(text))
	if err := c.Patch(ctx, op, patch); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("ask for the step %s of node %s: %w", r.Step, op.Name, err)
	}
	return nil
}

// GiveUp asks to put on record that a machine's drained node will not return. The machine may be deleted only once
// that is done, as the operation's end would otherwise return the node to service. The view must be live.
func GiveUp(ctx context.Context, c client.Client, view *budget.View, b *budget.Budget, m *clusterapi.Machine) (done bool, err error) {
	if m.Node == nil {
		return true, nil
	}
	op := view.Operation(m.Node.Name)
	if !Drained(op) {
		// A node that was returned to service meanwhile is being drained again.
		return op == nil || op.Status.Step != v1.StepDraining, nil
	}
	return false, ask(ctx, c, op, Request{
		Step:    v1.StepDeletingMachine,
		Outcome: report.Working(string(v1.StepDeletingMachine), fmt.Sprintf("Deleting machine %s of node %s", m.Name, m.Node.Name)),
		Machine: &v1.ReplacedMachine{Name: m.Name, UID: m.UID, Owner: m.Owner.String(), Pools: b.PoolsOf(m.Node.Name), ControlPlane: m.Node.ControlPlane},
	})
}

// Spare asks to take GiveUp back, so that the operation's end returns the node to service.
func Spare(ctx context.Context, c client.Client, op *v1.ShturvalNodeOperation) error {
	return ask(ctx, c, op, Request{Step: v1.StepDrained, Outcome: report.Working(v1.ReasonDrained, fmt.Sprintf("The machine of node %s stays", op.Name))})
}

// Enter asks for a step and an outcome of an operation whose node is given up.
func Enter(ctx context.Context, c client.Client, op *v1.ShturvalNodeOperation, step v1.Step, outcome report.Outcome) error {
	return ask(ctx, c, op, Request{Step: step, Outcome: outcome, Machine: op.Status.Machine})
}

// Finish is End for a cycle or a repair. The operation of a machine that is gone first waits for
// the workloads. successor is the node on which its DaemonSets must be ready, or "".
func Finish(ctx context.Context, c client.Client, op *v1.ShturvalNodeOperation, successor string) error {
	if op.DeletionTimestamp != nil || !op.Status.Step.RemovesMachine() || op.Status.Workloads.Empty() {
		return End(ctx, c, op)
	}
	machine := op.Status.Machine.DeepCopy()
	machine.Successor = successor
	outcome := report.Working(string(v1.StepAwaitingWorkloads), fmt.Sprintf("Node %s waits for its workloads", op.Name))
	return ask(ctx, c, op, Request{Step: v1.StepAwaitingWorkloads, Outcome: outcome, Machine: machine})
}
