// Package nodeoperation admits ShturvalNodeOperations within the node budget, and takes each node through its steps.
package nodeoperation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/nodes/operation"
	"github.com/shturval-updater/shturval-updater/internal/operator/manager"
)

const (
	workers = 32

	poll        = time.Second
	stalledPoll = 5 * time.Second
	// watchedPoll is a safeguard, where the watches of the node, its pod and the settings bring every change.
	watchedPoll = time.Minute
)

type reconciler struct {
	observer observer
	actor    actor
	events   events.EventRecorder
}

// Setup adds the controller to a manager.
func Setup(m *manager.Manager) error {
	r := &reconciler{
		observer{live: m.Live, direct: m.Direct, cache: m.Cache, self: m.Self, clock: m.Clock, release: m.Releases.Of},
		actor{live: m.Live, direct: m.Direct, cache: m.Cache, nodes: m.NodeLister, clock: m.Clock, drainer: m.Drainer, events: m.Events},
		m.Events,
	}
	options := manager.RetryWithin(stalledPoll)
	options.MaxConcurrentReconciles = workers
	return ctrl.NewControllerManagedBy(m).WithOptions(options).
		For(&v1.ShturvalNodeOperation{}, builder.WithPredicates(predicate.Or[client.Object](manager.SpecChanged, predicate.AnnotationChangedPredicate{}))).
		Owns(&corev1.Pod{}).
		Watches(&corev1.Node{}, handler.EnqueueRequestsFromMapFunc(r.observer.operationOf), builder.WithPredicates(manager.NodeHealthChanged)).
		Watches(&v1.ShturvalUpdate{}, handler.EnqueueRequestsFromMapFunc(r.observer.operations), builder.WithPredicates(manager.UpdateChanged)).
		Complete(reconcile.AsReconciler(m.Direct, r))
}

func (o observer) operationOf(ctx context.Context, node client.Object) []ctrl.Request {
	key := client.ObjectKey{Namespace: v1.Namespace, Name: node.GetName()}
	if o.cache.Get(ctx, key, &v1.ShturvalNodeOperation{}) != nil {
		return nil
	}
	return []ctrl.Request{{NamespacedName: key}}
}

func (o observer) operations(ctx context.Context, _ client.Object) (all []ctrl.Request) {
	var list v1.ShturvalNodeOperationList
	_ = o.cache.List(ctx, &list, client.UnsafeDisableDeepCopy) // Each is polled too.
	for i := range list.Items {
		all = append(all, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(&list.Items[i])})
	}
	return all
}

func (r *reconciler) Reconcile(ctx context.Context, op *v1.ShturvalNodeOperation) (ctrl.Result, error) {
	switch step := op.Status.Step; {
	case op.DeletionTimestamp != nil:
		return r.actor.release(ctx, op)
	// The update removes its own operations, once it has seen them complete.
	case step == v1.StepCompleted && op.Spec.Reason != v1.OperationUpdate:
		return ctrl.Result{}, client.IgnoreNotFound(r.actor.live.Delete(ctx, op, client.Preconditions{UID: &op.UID}))
	// Once a node is given up, the cycle or the repair that asked for it leads.
	case step == v1.StepCompleted, step.RemovesMachine() && operation.Requested(op) == nil:
		return ctrl.Result{}, nil
	case controllerutil.AddFinalizer(op, operation.Finalizer):
		if err := r.actor.live.Update(ctx, op); err != nil {
			return ctrl.Result{}, fmt.Errorf("add the finalizer: %w", err)
		}
	}
	waited := !op.Status.Step.Admitted()
	again, err := r.step(ctx, op)
	// A place in the budget is idle until the drain has begun.
	if err == nil && waited && op.Status.Step == v1.StepDraining {
		again, err = r.step(ctx, op)
	}
	if err != nil {
		return ctrl.Result{}, err
	}
	return ctrl.Result{RequeueAfter: again}, nil
}

// step makes one decision. An error shows in the status too. A Problem is a decision: a person must act.
func (r *reconciler) step(ctx context.Context, op *v1.ShturvalNodeOperation) (again time.Duration, err error) {
	before := op.Status.DeepCopy()
	if op.Status.Step == "" || op.Status.StepStartTime == nil {
		op.Status.Step, op.Status.StepStartTime = v1.StepPending, new(metav1.NewTime(r.observer.clock.Now()))
	}
	s, d, err := r.resolve(ctx, op)
	if err == nil {
		err = r.actor.act(ctx, op, s, d)
	}
	if err != nil && op.Status.Step == before.Step {
		d = decision{outcome: afterError(report.Of(before.Conditions), err)}
	} else if err != nil {
		d = decision{outcome: report.AsOutcome(err)}
	}
	if report.IsProblem(err) {
		err = nil
	}
	return r.again(op, before.Step, d), errors.Join(err, r.report(ctx, op, before, d.outcome))
}

// afterError lifts no stall, as other nodes would then begin.
func afterError(before report.Outcome, err error) report.Outcome {
	const since = " (it cannot be checked again: "
	if stall, _, _ := strings.Cut(before.Message, since); before.IsStalled() && !report.IsProblem(err) {
		return report.Stalled(before.Reason, stall+since+err.Error()+")")
	}
	return report.AsOutcome(err)
}

// resolve gives each decision what it needs, and has it made again, until one needs nothing.
// It begins with the cache for the update of a worker, and confirms on a live read whatever does more than wait.
func (r *reconciler) resolve(ctx context.Context, op *v1.ShturvalNodeOperation) (s snapshot, d decision, err error) {
	cached := op.Spec.Reason == v1.OperationUpdate
	if cached {
		s, err = r.observer.observe(ctx, op, r.observer.cache)
		cached = err == nil && s.atWork() && !s.node.ControlPlane
	}
	if !cached {
		s, err = r.observer.observe(ctx, op, r.observer.live)
	}
	for err == nil {
		s.take(op)
		switch d = decide(s); {
		case d.needs == admission:
			s.admission, err = r.actor.admit(ctx, op, s.leftOut)
		case d.needs == drainPass:
			s.drained, err = r.actor.drain(ctx, op, s)
		case cached && !d.waits(s):
			done := s.results
			s, err = r.observer.observe(ctx, op, r.observer.live)
			s.results, cached = done, false
		case d.needs != nothing:
			s.workloads, err = r.observer.workloads(ctx, op, s, d.needs)
		default:
			return s, d, nil
		}
	}
	return s, d, err
}

func (r *reconciler) again(op *v1.ShturvalNodeOperation, before v1.Step, d decision) time.Duration {
	switch {
	case op.Status.Step != before, d.anew:
		return time.Millisecond
	case d.outcome.IsStalled(), d.outcome.IsReady():
		return stalledPoll
	case op.Status.Step == v1.StepDraining, op.Status.Step == v1.StepAwaitingWorkloads:
		return drainPoll(r.observer.clock.Since(op.Status.StepStartTime.Time))
	}
	return cmp.Or(d.recheck, poll)
}

func (r *reconciler) report(ctx context.Context, op *v1.ShturvalNodeOperation, before *v1.ShturvalNodeOperationStatus, outcome report.Outcome) error {
	op.Status.ObservedGeneration = op.Generation
	outcome.Set(&op.Status.Conditions, op.Generation, metav1.NewTime(r.observer.clock.Now()))
	if equality.Semantic.DeepEqual(before, &op.Status) {
		return nil
	}
	// An update, and no apply: it must fail if a step has been called off or asked for since the operation was read.
	if err := r.actor.live.Status().Update(ctx, op); err != nil {
		return fmt.Errorf("write the status: %w", err)
	}
	outcome.Announce(r.events, op, report.Of(before.Conditions))
	return nil
}
