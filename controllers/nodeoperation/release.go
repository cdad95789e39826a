package nodeoperation

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/host/hosttask"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/nodes/nodepod"
	"github.com/shturval-updater/shturval-updater/internal/nodes/operation"
	"github.com/shturval-updater/shturval-updater/internal/operator/manager"
)

// release lets a deleted operation go. A host that is being changed finishes first, up to its deadline.
func (a *actor) release(ctx context.Context, op *v1.ShturvalNodeOperation) (ctrl.Result, error) {
	if !controllerutil.ContainsFinalizer(op, operation.Finalizer) {
		return ctrl.Result{}, nil
	}
	var unfinished bool
	// An update's work is undone before it is on record as completed.
	if op.Status.Step != v1.StepCompleted || op.Spec.Reason != v1.OperationUpdate {
		busy, err := a.hostBusy(ctx, op)
		if err == nil && !busy {
			if unfinished, err = a.leaveUnfinished(ctx, op); err == nil {
				err = a.undo(ctx, op, unfinished)
			}
		}
		if err != nil {
			return ctrl.Result{}, err
		} else if busy {
			return ctrl.Result{RequeueAfter: poll}, nil
		}
	}
	// A person goes on without the workloads, so the next node's drain must not wait for them either.
	if !unfinished && op.Status.Step == v1.StepAwaitingWorkloads && report.Of(op.Status.Conditions).IsStalled() {
		if err := a.drainer.ForgetTurns(ctx, op.Name); err != nil {
			return ctrl.Result{}, err
		}
	}
	controllerutil.RemoveFinalizer(op, operation.Finalizer)
	return ctrl.Result{}, client.IgnoreNotFound(a.live.Update(ctx, op))
}

func (a *actor) hostBusy(ctx context.Context, op *v1.ShturvalNodeOperation) (bool, error) {
	pod, err := podState(ctx, a.live, op)
	if err != nil || pod.Phase != nodepod.Running || pod.Stuck {
		return false, err
	}
	u := &v1.ShturvalUpdate{}
	if err := a.live.Get(ctx, manager.Singleton.NamespacedName, u); err != nil {
		// A deleted update is soon seeded again, with its timeout.
		return true, client.IgnoreNotFound(err)
	}
	return a.clock.Since(pod.Created) < u.Spec.Nodes.Timeout.Duration, nil
}

// undo removes our pods, ends our isolations, and lifts our cordon unless the node is given up or half changed.
func (a *actor) undo(ctx context.Context, op *v1.ShturvalNodeOperation, unfinished bool) error {
	if err := a.deletePod(ctx, op, actionOf(op)); err != nil {
		return err
	}
	if actionOf(op) == hosttask.ControlPlane {
		if err := a.deletePod(ctx, op, hosttask.Snapshot); err != nil {
			return err
		}
	}
	if err := a.drainer.Release(ctx, op.Name, a.clock.Now()); err != nil {
		return err
	}
	if unfinished || op.Status.Step.RemovesMachine() {
		return nil
	}
	if err := a.drainer.Uncordon(ctx, op.Spec.NodeName); err != nil {
		return err
	}
	op.Status.Cordoned = false
	return nil
}

func (a *actor) deletePod(ctx context.Context, op *v1.ShturvalNodeOperation, action hosttask.Action) error {
	key := podKey(op, action)
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}}
	if err := a.live.Delete(ctx, pod); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("delete the node pod: %w", err)
	}
	return nil
}
