// Package update moves the cluster to the version that the ShturvalUpdate asks for, hop by hop and stage by stage.
// All progress is in the version record and every step can be replayed, so a self-update is just a restart.
package update

import (
	"context"
	"errors"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	watch "sigs.k8s.io/controller-runtime/pkg/source"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/base/background"
	"github.com/shturval-updater/shturval-updater/internal/checks/preflight"
	"github.com/shturval-updater/shturval-updater/internal/checks/pullcheck"
	"github.com/shturval-updater/shturval-updater/internal/operator/manager"
	"github.com/shturval-updater/shturval-updater/internal/platform/helm"
	"github.com/shturval-updater/shturval-updater/internal/platform/record"
)

const (
	atOnce = time.Millisecond
	poll   = 3 * time.Second
	// blockedPoll is longer, as each try runs every check. A poll of the channel cuts it short.
	blockedPoll = 30 * time.Second
)

type reconciler struct {
	observer observer
	actor    actor
	reporter reporter
}

// work is what goes on between two reconciles. The actor begins it, and the observer reads what has come of it.
type work struct {
	helm      *background.Jobs[helm.Result]
	checks    *background.Jobs[checkResult]
	redirects *pullcheck.Keeper
	pulls     *pullcheck.Prover
	results   results
	// reported is when the status was last written.
	reported time.Time
}

// Setup adds the controller to a manager.
func Setup(m *manager.Manager) error {
	jobEnded, nodeAnswered := make(chan event.GenericEvent, 1), make(chan event.GenericEvent, 1)
	w := &work{
		helm: background.New[helm.Result](m.Clock, waking(jobEnded)), checks: background.New[checkResult](m.Clock, waking(jobEnded)),
		redirects: pullcheck.NewKeeper(m.Clientset, waking(nodeAnswered)), pulls: m.Pulls,
	}
	releases := helm.Client{Config: m.GetConfig(), Kube: m.Direct, Log: logr.ToSlogHandler(m.GetLogger().WithName("helm"))}
	r := &reconciler{
		observer{live: m.Live, cache: m.Cache, nodes: m.NodeLister, self: m.Self, clock: m.Clock, helm: releases, releases: m.Releases, work: w},
		actor{client: m.Live, helm: releases, drainer: m.Drainer, work: w, checker: checker{clock: m.Clock, releases: m.Releases, pulls: m.Pulls, cluster: preflight.Input{
			Updater: preflight.Updater{Version: m.Self.Version, Image: m.Self.Image, HelmRelease: m.Self.HelmRelease},
			Config:  m.GetConfig(), Client: m.Live, Clientset: m.Clientset, Helm: releases,
		}}},
		reporter{client: m.Live, events: m.Events, clock: m.Clock, work: w},
	}
	return ctrl.NewControllerManagedBy(m).WithOptions(manager.RetryWithin(poll)).
		For(&v1.ShturvalUpdate{}, builder.WithPredicates(manager.SpecChanged)).
		Watches(&v1.ShturvalUpdateChannel{}, manager.EnqueueSingleton).
		Watches(&v1.ShturvalUpdateSchedule{}, manager.EnqueueSingleton).
		Watches(&v1.ShturvalNodeOperation{}, m.EnqueueSingletonDebounced()).
		Watches(&v1.ShturvalNodeOperation{}, manager.EnqueueSingleton, builder.WithPredicates(manager.PlaceFreed)).
		Watches(&v1.ShturvalNodePool{}, manager.EnqueueSingleton, builder.WithPredicates(manager.PoolChanged)).
		Watches(&corev1.Node{}, m.EnqueueSingletonDebounced(), builder.WithPredicates(manager.NodeChanged)).
		Watches(&corev1.ConfigMap{}, m.EnqueueSingletonDebounced()).
		Watches(&corev1.Pod{}, manager.EnqueueSingletonSoon, builder.WithPredicates(predicate.NewPredicateFuncs(prepares))).
		WatchesRawSource(watch.Channel(jobEnded, manager.EnqueueSingleton)).
		WatchesRawSource(watch.Channel(nodeAnswered, m.EnqueueSingletonDebounced())).
		Complete(manager.Repeating(r.reconcile))
}

// waking returns a function that asks for a reconcile, unless one is asked for already.
func waking(events chan<- event.GenericEvent) func() {
	return func() {
		select {
		case events <- event.GenericEvent{Object: &v1.ShturvalUpdate{}}:
		default:
		}
	}
}

func (r *reconciler) reconcile(ctx context.Context) (again time.Duration, err error) {
	d, err := r.resolve(ctx)
	if err != nil {
		return 0, err
	}
	if err := r.actor.save(ctx, d); err != nil {
		return 0, err
	}
	err = errors.Join(d.err, r.actor.act(ctx, d))
	return d.recheck, errors.Join(err, r.reporter.report(ctx, d, err))
}

// resolve observes and decides. It goes by cached lists only to ask for more workers, each of which is then admitted on a live read.
func (r *reconciler) resolve(ctx context.Context) (decision, error) {
	o := &r.observer
	if rec, err := record.Load(ctx, o.cache); err == nil && rec.UpdatingNodes(v1.StepDraining) {
		if s, err := o.observe(ctx, o.cache); err == nil {
			if d := decide(s); d.onWorkers {
				return d, nil
			}
		}
	}
	s, err := o.observe(ctx, o.live)
	if err != nil {
		return decision{}, err
	}
	return decide(s), nil
}
