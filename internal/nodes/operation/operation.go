// Package operation is how an update, a cycle and a repair ask for work on a node, and end it.
package operation

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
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

// End deletes an operation, unless that has changed since it was read: it may just have reached its host. The change brings the next reconcile.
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

// Drained is true while an operation's node is empty and may be given up.
func Drained(op *v1.ShturvalNodeOperation) bool {
	return op != nil && op.DeletionTimestamp == nil && op.Status.Step == v1.StepDrained
}

// Checks returns the verdict on an outdated node: Ready, Stalled, or zero while there is none.
func Checks(op *v1.ShturvalNodeOperation) report.Outcome {
	text := op.Annotations[v1.ChecksAnnotation]
	if text == string(v1.CheckPassed) {
		return report.Ready(text, "")
	} else if reason, message, blocked := strings.Cut(text, ": "); blocked {
		return report.Stalled(reason, message)
	}
	return report.Outcome{}
}

// Waives reports whether an outdated node's operation lifts a check.
func Waives(op *v1.ShturvalNodeOperation, check v1.CheckName) bool {
	return slices.ContainsFunc(strings.Split(op.Annotations[v1.WaiveAnnotation], ","), func(name string) bool { return strings.TrimSpace(name) == string(check) })
}

// Verdict is the value of v1.ChecksAnnotation. blocker is nil for a node that has passed.
func Verdict(blocker *report.Problem) string {
	if blocker == nil {
		return string(v1.CheckPassed)
	}
	return blocker.Reason + ": " + report.Clip(blocker.Message)
}
