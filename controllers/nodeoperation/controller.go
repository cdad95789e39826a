// Package nodeoperation admits ShturvalNodeOperations within the disruption budget, and takes each node through its steps.
package nodeoperation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/nodes/budget"
	"github.com/shturval-updater/shturval-updater/internal/nodes/drain"
	"github.com/shturval-updater/shturval-updater/internal/nodes/nodepod"
	"github.com/shturval-updater/shturval-updater/internal/nodes/operation"
	"github.com/shturval-updater/shturval-updater/internal/operator/manager"
	"github.com/shturval-updater/shturval-updater/internal/platform/source"
)

const (
	workers = 32

	poll        = time.Second
	stalledPoll = 5 * time.Second
	// watchedPoll is a safeguard, where the watches of the node, its pod and the settings bring every change.
	watchedPoll = time.Minute
)

type reconciler struct {
	client   client.Client
	self     manager.Self
	clock    clock.PassiveClock
	events   events.EventRecorder
	cache    client.Reader
	direct   client.Client
	nodes    *kubeadm.NodeLister
	shared   *manager.Routine
	ledger   *budget.Keeper
	releases *source.Releases
	drainer  drain.Drainer

	admissions admissions
	settings   settings
}

// Setup adds the controller to a manager.
func Setup(m *manager.Manager) error {
	r := &reconciler{
		client: m.GetClient(), self: m.Self, clock: m.Clock, events: m.Events, cache: m.GetCache(),
		direct: m.Direct, nodes: m.NodeLister, shared: m.Routine, ledger: &m.Budget, releases: m.Releases,
		drainer: m.Drainer,
	}
	options := manager.RetryWithin(stalledPoll)
	options.MaxConcurrentReconciles = workers
	return ctrl.NewControllerManagedBy(m).WithOptions(options).
		For(&v1.ShturvalNodeOperation{}, builder.WithPredicates(predicate.Or[client.Object](predicate.GenerationChangedPredicate{}, handedBack))).
		Owns(&corev1.Pod{}).
		Watches(&corev1.Node{}, handler.EnqueueRequestsFromMapFunc(r.operationOf), builder.WithPredicates(manager.NodeHealthChanged)).
		Watches(&v1.ShturvalUpdate{}, handler.EnqueueRequestsFromMapFunc(r.operations), builder.WithPredicates(manager.UpdateChanged)).
		Complete(reconcile.AsReconciler(r.client, r))
}

func (r *reconciler) operationOf(ctx context.Context, node client.Object) []ctrl.Request {
	key := client.ObjectKey{Namespace: v1.Namespace, Name: node.GetName()}
	if r.cache.Get(ctx, key, &v1.ShturvalNodeOperation{}) != nil {
		return nil
	}
	return []ctrl.Request{{NamespacedName: key}}
}

// operations also drops the shared setting, which may be older than the change that has brought the call.
func (r *reconciler) operations(ctx context.Context, _ client.Object) (all []ctrl.Request) {
	r.settings.forget()
	var list v1.ShturvalNodeOperationList
	_ = r.cache.List(ctx, &list, client.UnsafeDisableDeepCopy) // Each is polled too.
	for i := range list.Items {
		all = append(all, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(&list.Items[i])})
	}
	return all
}

func (r *reconciler) Reconcile(ctx context.Context, op *v1.ShturvalNodeOperation) (ctrl.Result, error) {
	if op.DeletionTimestamp != nil {
		return r.release(ctx, op)
	}
	// The update removes its own operations, once it has seen them complete.
	if op.Status.Step == v1.StepCompleted && op.Spec.Reason != v1.OperationUpdate {
		return ctrl.Result{}, client.IgnoreNotFound(r.client.Delete(ctx, op, client.Preconditions{UID: &op.UID}))
	}
	// Once a node is given up, the cycle or the repair that asked for it sees to the rest.
	if op.Status.Step == v1.StepCompleted || op.Status.Step.RemovesMachine() {
		return ctrl.Result{}, nil
	}
	if controllerutil.AddFinalizer(op, operation.Finalizer) {
		if err := r.client.Update(ctx, op); err != nil {
			return ctrl.Result{}, fmt.Errorf("add the finalizer: %w", err)
		}
	}
	around, waited := r.setting(ctx, op), !op.Status.Step.Admitted()
	again, err := r.step(ctx, op, around)
	// A place in the budget is idle until the drain has begun.
	if err == nil && waited && op.Status.Step == v1.StepDraining {
		again, err = r.step(ctx, op, around)
	}
	if err != nil {
		return ctrl.Result{}, err
	}
	return ctrl.Result{RequeueAfter: again}, nil
}

// step makes one decision. An error shows in the status too. A Problem is a decision: a person must act.
func (r *reconciler) step(ctx context.Context, op *v1.ShturvalNodeOperation, around *setting) (again time.Duration, err error) {
	before := op.Status.DeepCopy()
	if op.Status.Step == "" || op.Status.StepStartTime == nil {
		op.Status.Step, op.Status.StepStartTime = v1.StepPending, new(metav1.NewTime(r.clock.Now()))
	}
	d, err := r.advance(ctx, op, around)
	if err != nil {
		d = decision{outcome: report.AsOutcome(err)}
	}
	if d.outcome.IsStalled() {
		err = nil
	}
	return r.again(op, before.Step, d), errors.Join(err, r.report(ctx, op, before, d.outcome))
}

func (r *reconciler) again(op *v1.ShturvalNodeOperation, before v1.Step, d decision) time.Duration {
	switch {
	case op.Status.Step != before, d.anew:
		return time.Millisecond
	case d.outcome.IsStalled(), d.outcome.IsReady():
		return stalledPoll
	case op.Status.Step == v1.StepDraining, op.Status.Step == v1.StepAwaitingWorkloads:
		return drainPoll(r.clock.Since(op.Status.StepStartTime.Time))
	}
	return cmp.Or(d.recheck, poll)
}

// advance acts only on the step that is stored, so admission is on record before the node is touched.
func (r *reconciler) advance(ctx context.Context, op *v1.ShturvalNodeOperation, around *setting) (decision, error) {
	s, template, err := r.observe(ctx, op, around)
	switch {
	case errors.Is(err, errNoRollout):
		return decision{outcome: report.Working(v1.ReasonWaiting, "No update is upgrading Kubernetes now")}, nil
	case errors.Is(err, errNodeGone):
		d := decision{step: v1.StepCompleted, outcome: report.Ready(v1.ReasonCompleted, "The node has left the cluster"), task: s.task}
		// A cycle or a repair follows the machine from here.
		if s.reason == v1.OperationReplace || s.reason == v1.OperationRepair {
			return r.apply(ctx, op, d)
		}
		// An autoscaler removes a node that a drain has emptied, whatever has become of its pods.
		s.node = kubeadm.Node{Name: op.Name}
		return r.conclude(ctx, op, s, d)
	case err != nil:
		return decision{}, err
	}
	if s.step == v1.StepDraining && callsOffOnUncordon(op) && !s.node.Cordoned {
		return r.conclude(ctx, op, s, s.enter(v1.StepCompleted))
	} else if s.step == v1.StepDraining {
		if s.drained, err = r.drain(ctx, op, s); err != nil {
			return decision{}, err
		}
		s.stepStart = op.Status.StepStartTime.Time
	}
	d := s.remember(next(s))
	if err := r.mark(ctx, op, s, d); err != nil {
		return decision{}, err
	}
	op.Status.Late = s.late && d.step != v1.StepPending
	if d.createPod {
		if err := r.createPod(ctx, op, template, s); err != nil {
			return decision{}, err
		}
	}
	return r.conclude(ctx, op, s, d)
}

// conclude applies a decision, as far as the node's workloads allow.
func (r *reconciler) conclude(ctx context.Context, op *v1.ShturvalNodeOperation, s snapshot, d decision) (decision, error) {
	note := op.Status.Workloads
	d, err := r.watchWorkloads(ctx, op, s, d)
	if err == nil {
		d, err = r.apply(ctx, op, d)
	}
	if err != nil {
		op.Status.Workloads = note
	} else {
		op.Status.Task = d.task
	}
	return d, err
}

func (r *reconciler) createPod(ctx context.Context, op *v1.ShturvalNodeOperation, template nodepod.Template, s snapshot) error {
	template.First = op.Status.Task.FirstControlPlane
	pod, err := template.Pod(actionOf(op), s.node, attempt(op, actionOf(op)))
	if err == nil {
		err = r.deleteFormerPod(ctx, op)
	}
	if err != nil {
		return err
	}
	return nodepod.Create(ctx, r.client, pod, op)
}

func (r *reconciler) apply(ctx context.Context, op *v1.ShturvalNodeOperation, d decision) (decision, error) {
	var err error
	switch {
	case d.step == v1.StepCompleted, d.backInService:
		err = r.undo(ctx, op, d.unfinished != "" && op.Spec.Reason == v1.OperationUpdate)
	case d.deletePod:
		err = r.deletePod(ctx, op, actionOf(op))
	}
	if err == nil {
		err = r.annotate(ctx, op, d)
	}
	if err != nil {
		return decision{}, err
	}
	if d.step != op.Status.Step || d.anew {
		op.Status.Step, op.Status.StepStartTime = d.step, new(metav1.NewTime(r.clock.Now()))
	}
	op.Status.EtcdSnapshot = cmp.Or(d.snapshot, op.Status.EtcdSnapshot)
	if op.Status.HealthySince = nil; !d.healthySince.IsZero() {
		op.Status.HealthySince = &metav1.MicroTime{Time: d.healthySince}
	}
	return d, nil
}

func (r *reconciler) report(ctx context.Context, op *v1.ShturvalNodeOperation, before *v1.ShturvalNodeOperationStatus, outcome report.Outcome) error {
	op.Status.ObservedGeneration = op.Generation
	outcome.Set(&op.Status.Conditions, op.Generation, metav1.NewTime(r.clock.Now()))
	if equality.Semantic.DeepEqual(before, &op.Status) {
		return nil
	}
	if err := r.client.Status().Update(ctx, op); err != nil {
		return fmt.Errorf("write the status: %w", err)
	}
	outcome.Announce(r.events, op, report.Of(before.Conditions))
	return nil
}
