// Package health runs the health checks at start and every 15 minutes, and tells their results in the log
// and in events on the ShturvalUpdate. It writes status.health, and nothing else.
package health

import (
	"cmp"
	"context"
	"errors"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/checks/health"
	"github.com/shturval-updater/shturval-updater/internal/operator/manager"
	"github.com/shturval-updater/shturval-updater/internal/operator/status"
)

const (
	// startLimit outlasts the channel's first poll.
	startLimit = 3 * time.Minute
	startPoll  = time.Second
)

type reconciler struct {
	client client.Client
	events events.EventRecorder
	clock  clock.PassiveClock
	check  func(context.Context, *v1.ShturvalUpdate) health.Report

	// began is the time of the first reconcile, and created that of the set-up, which may be long before we lead.
	created, began time.Time
	started        bool
	// failed holds the checks that have not passed since they failed. A restart forgets them.
	failed sets.Set[v1.CheckName]
}

// Setup adds the controller to a manager.
func Setup(m *manager.Manager) error {
	r := &reconciler{client: m.Direct, events: m.Events, clock: m.Clock, created: m.Clock.Now(), failed: sets.New[v1.CheckName]()}
	r.check = func(ctx context.Context, u *v1.ShturvalUpdate) health.Report {
		return health.Run(ctx, health.Input{Config: m.GetConfig(), Client: m.Live, Update: u, Now: m.Clock.Now()})
	}
	// A start lists the ShturvalUpdate as created. Without one there is nothing to report on, until it is.
	return ctrl.NewControllerManagedBy(m).Named("health").
		// The checks are too costly to repeat soon.
		WithOptions(controller.Options{RateLimiter: workqueue.NewTypedItemExponentialFailureRateLimiter[ctrl.Request](time.Minute, health.Interval)}).
		For(&v1.ShturvalUpdate{}, builder.WithPredicates(predicate.Funcs{UpdateFunc: switched})).
		Complete(reconcile.AsReconciler(m.Direct, r))
}

func switched(e event.UpdateEvent) bool {
	before, isBefore := e.ObjectOld.(*v1.ShturvalUpdate)
	after, isAfter := e.ObjectNew.(*v1.ShturvalUpdate)
	return isBefore && isAfter && (before.Spec.HealthChecksOn() != after.Spec.HealthChecksOn() || before.UID != after.UID)
}

func (r *reconciler) Reconcile(ctx context.Context, u *v1.ShturvalUpdate) (ctrl.Result, error) {
	if !u.Spec.HealthChecksOn() {
		ctrl.LoggerFrom(ctx).Info("The health checks are off; spec.healthChecks.enabled turns them on")
		return ctrl.Result{}, nil
	}
	started, err := r.hasStarted(ctx, u)
	if r.started = started; err != nil {
		return ctrl.Result{}, err
	} else if !started {
		return ctrl.Result{RequeueAfter: startPoll}, nil
	}
	result := r.check(ctx, u)
	// The checks may have been turned off while they ran, or cut short because the updater is stopping.
	err = r.client.Get(ctx, manager.Singleton.NamespacedName, u)
	if calledOff := ctx.Err() != nil || apierrors.IsNotFound(err) || !u.Spec.HealthChecksOn(); calledOff {
		return ctrl.Result{RequeueAfter: health.Interval}, nil
	}
	u.Status.Health = &v1.Health{Time: result.Time, Failed: result.Names(v1.CheckFailed), Unknown: result.Names(v1.CheckUnknown)}
	err = errors.Join(err, status.Health.Apply(ctx, r.client, u))
	logResult(ctrl.LoggerFrom(ctx), result)
	events, failed := decide(result, r.failed)
	r.failed = failed
	if r.announce(u, events); err != nil {
		return ctrl.Result{}, err
	}
	return ctrl.Result{RequeueAfter: health.Interval}, nil
}

// hasStarted holds the first run back while the updater's own start would look like a failure:
// its pod is not Ready yet, and the channel's poll is overdue by as long as it was away.
func (r *reconciler) hasStarted(ctx context.Context, u *v1.ShturvalUpdate) (bool, error) {
	if r.began.IsZero() {
		r.began = r.clock.Now()
	}
	if r.started || r.clock.Since(r.began) >= startLimit {
		return true, nil
	}
	var (
		own appsv1.Deployment
		ch  v1.ShturvalUpdateChannel
	)
	key := manager.Singleton.NamespacedName
	if err := cmp.Or(r.client.Get(ctx, key, &own), r.client.Get(ctx, key, &ch)); err != nil {
		return false, client.IgnoreNotFound(err)
	}
	polled := ch.Status.LastSyncTime != nil && !ch.Status.LastSyncTime.Time.Before(r.created.Truncate(time.Second))
	return own.Status.AvailableReplicas > 0 && (polled || ch.Spec.Suspend) && u.Status.Phase != "", nil
}
