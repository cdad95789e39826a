// Package update moves the cluster to the version that the ShturvalUpdate asks for, hop by hop and stage by stage.
// All progress is in the version record and every step can be replayed, so a self-update is just a restart.
package update

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/events"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	watch "sigs.k8s.io/controller-runtime/pkg/source"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/internal/base/background"
	"github.com/shturval-updater/shturval-updater/internal/base/parallel"
	"github.com/shturval-updater/shturval-updater/internal/checks/pullcheck"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/nodes/budget"
	"github.com/shturval-updater/shturval-updater/internal/nodes/drain"
	"github.com/shturval-updater/shturval-updater/internal/operator/manager"
	"github.com/shturval-updater/shturval-updater/internal/operator/recent"
	"github.com/shturval-updater/shturval-updater/internal/platform/helm"
	"github.com/shturval-updater/shturval-updater/internal/platform/record"
	"github.com/shturval-updater/shturval-updater/internal/platform/schedule"
	"github.com/shturval-updater/shturval-updater/internal/platform/source"
	"github.com/shturval-updater/shturval-updater/versionmap"
)

const (
	poll = 3 * time.Second
	// blockedPoll is longer, as each try runs every check. A poll of the channel cuts it short.
	blockedPoll = 30 * time.Second
)

type reconciler struct {
	client    client.Client
	self      manager.Self
	clock     clock.PassiveClock
	events    events.EventRecorder
	config    *rest.Config
	cache     client.Reader
	clientset kubernetes.Interface
	nodes     *kubeadm.NodeLister
	shared    *manager.Routine
	ledger    *budget.Keeper
	releases  *source.Releases
	drainer   drain.Drainer
	pulls     *pullcheck.Prover

	helm helm.Client
	jobs *background.Jobs[helm.Result]
	// former is the installed release, once a removal has needed it.
	former *bundle.Release
	// redirects works on the nodes' container runtimes.
	redirects *pullcheck.Keeper
	// settings identifies the specs under which the failed jobs have failed.
	settings string
	// rollingOut is true if the last look has left nodes to go on with, and onWorkers if no control plane is among them.
	rollingOut, onWorkers bool
	news                  news
	source                recent.Value[*source.Source]
	late                  outdatedChecks
	// versions is the latest map that a running hop has been compared with.
	versions *versionmap.Map
}

// state is where the update stands after a reconcile.
type state struct {
	phase v1.Phase
	report.Outcome
}

// Setup adds the controller to a manager.
func Setup(m *manager.Manager) error {
	jobEnded, nodeAnswered := make(chan event.GenericEvent, 1), make(chan event.GenericEvent, 1)
	r := &reconciler{
		client: m.GetClient(), self: m.Self, clock: m.Clock, events: m.Events, config: m.GetConfig(),
		cache: m.GetCache(), clientset: m.Clientset, nodes: m.NodeLister, shared: m.Routine, ledger: &m.Budget,
		releases: m.Releases, drainer: m.Drainer, pulls: m.Pulls,
		helm: helm.Client{Config: m.GetConfig(), Kube: m.Direct, Log: logr.ToSlogHandler(m.GetLogger().WithName("helm"))},
		jobs: background.New[helm.Result](m.Clock, waking(jobEnded)), redirects: pullcheck.NewKeeper(m.Clientset, waking(nodeAnswered)),
	}
	return ctrl.NewControllerManagedBy(m).WithOptions(manager.RetryWithin(poll)).
		For(&v1.ShturvalUpdate{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Watches(&v1.ShturvalUpdateChannel{}, manager.EnqueueSingletonAfter(r.source.Forget)).
		Watches(&v1.ShturvalUpdateSchedule{}, manager.EnqueueSingletonAfter(m.Routine.Forget)).
		Watches(&v1.ShturvalNodeOperation{}, m.EnqueueSingletonDebounced()).
		Watches(&v1.ShturvalNodeOperation{}, manager.EnqueueSingleton, builder.WithPredicates(manager.PlaceFreed)).
		Watches(&v1.ShturvalNodePool{}, manager.EnqueueSingletonAfter(m.Routine.Forget), builder.WithPredicates(manager.PoolChanged)).
		Watches(&corev1.Node{}, m.EnqueueSingletonDebounced(), builder.WithPredicates(manager.NodeChanged)).
		Watches(&corev1.ConfigMap{}, m.EnqueueSingletonDebounced()).
		Watches(&corev1.Pod{}, manager.EnqueueSingletonSoon, builder.WithPredicates(predicate.NewPredicateFuncs(stages))).
		WatchesRawSource(watch.Channel(jobEnded, manager.EnqueueSingleton)).
		WatchesRawSource(watch.Channel(nodeAnswered, m.EnqueueSingletonDebounced())).
		Complete(manager.Repeating(r.reconcileAndPace))
}

// waking returns a function that asks for a look, unless one is asked for already.
func waking(events chan<- event.GenericEvent) func() {
	return func() {
		select {
		case events <- event.GenericEvent{Object: &v1.ShturvalUpdate{}}:
		default:
		}
	}
}

// reconcileAndPace also says when the next reconcile is due.
func (r *reconciler) reconcileAndPace(ctx context.Context) (again time.Duration, err error) {
	now, err := r.reconcile(ctx)
	switch {
	case r.late.again == poll, now.IsReady():
		return r.late.again, err
	case now.phase == v1.PhaseBlocked, now.phase == v1.PhasePaused, now.phase == v1.PhaseCancelled:
		return blockedPoll, err
	default:
		return poll, err
	}
}

func (r *reconciler) reconcile(ctx context.Context) (state, error) {
	around := r.snapshot(ctx)
	// A rollout is read even before the specs say that it goes on.
	if r.rollingOut {
		r.rollingOut = false
		around.readAhead()
	}
	stored := parallel.Ahead(func() (*record.Record, error) { return record.Load(ctx, r.client) })
	w, err := r.desiredState(ctx, around.reader, nil)
	if err != nil {
		return state{}, err
	}
	before := w.update.DeepCopy()
	w.record, err = stored()
	var now state
	if err == nil {
		now, err = r.advance(ctx, w, around)
		if err := w.record.Save(ctx, r.client); err != nil {
			return state{}, err
		}
	}
	if problem, ok := errors.AsType[*report.Problem](err); ok {
		now, err = blocked(problem.Reason, problem.Message), nil
	} else if err != nil {
		now = state{retryPhase(w.record, before.Status.Phase), report.AsOutcome(err)}
	}
	if w.update.UID == "" {
		return now, err
	}
	return now, errors.Join(err, r.report(ctx, w, before, now))
}

// desiredState reads the specs. A deleted update asks for nothing, like one without a version.
func (r *reconciler) desiredState(ctx context.Context, lists client.Reader, rec *record.Record) (desiredState, error) {
	w := desiredState{update: &v1.ShturvalUpdate{}, record: rec}
	listed := parallel.Ahead(func() (list v1.ShturvalUpdateScheduleList, err error) {
		err = lists.List(ctx, &list, client.InNamespace(v1.Namespace))
		return list, err
	})
	if err := r.client.Get(ctx, manager.Singleton.NamespacedName, w.update); client.IgnoreNotFound(err) != nil {
		return w, fmt.Errorf("read the ShturvalUpdate: %w", err)
	}
	schedules, err := listed()
	if err != nil {
		return w, fmt.Errorf("list the schedules: %w", err)
	}
	var ch v1.ShturvalUpdateChannel
	if err := r.cache.Get(ctx, manager.Singleton.NamespacedName, &ch); client.IgnoreNotFound(err) != nil {
		return w, fmt.Errorf("read the channel: %w", err)
	}
	w.schedules, w.channel, w.now = schedule.Read(schedules.Items), ch.Status, r.clock.Now()
	return w, nil
}

// retryPhase is the phase while an error is being outlasted.
func retryPhase(rec *record.Record, before v1.Phase) v1.Phase {
	if rec == nil || rec.Stopped || rec.Stage() == nil {
		return cmp.Or(before, v1.PhaseIdle)
	} else if rec.Stage().State == v1.StageFailed {
		return v1.PhaseFailed
	}
	return v1.PhaseUpdating
}

func blocked(reason, message string) state {
	return state{v1.PhaseBlocked, report.Stalled(reason, message)}
}

func updating(message string) state {
	return state{v1.PhaseUpdating, report.Working(v1.ReasonProgressing, message)}
}

// advance changes the record in memory. Its write brings the next reconcile, so a hop is
// on record, and its floor in the status, before the hop changes anything.
func (r *reconciler) advance(ctx context.Context, w desiredState, around *snapshot) (state, error) {
	if err := r.answerRetry(ctx, w); err != nil {
		return state{}, err
	}
	w.note()
	req := w.classify()
	busy, err := r.catchUp(ctx, w, req)
	if err == nil && req.action == runHop {
		req, err = r.heedWithdrawal(ctx, w, req)
	}
	switch err := errors.Join(err, r.keepRedirects(ctx, w, req, around)); {
	case err != nil:
		return state{}, err
	case req.action == runHop:
		return r.runHop(ctx, w, around)
	case req.action == planRoute && len(busy) > 0:
		return waitingFor([]string{"node " + report.Names(busy)}), nil
	case req.action == planRoute:
		return r.plan(ctx, w, req.target)
	default:
		return r.stop(ctx, w.record, req)
	}
}

// report projects the record into the status. Without a record, the status keeps the last copy of it.
func (r *reconciler) report(ctx context.Context, w desiredState, before *v1.ShturvalUpdate, now state) error {
	u, rec := w.update, w.record
	s := &u.Status
	s.ObservedGeneration, s.Phase = u.Generation, now.phase
	now.Set(&s.Conditions, u.Generation, metav1.NewTime(r.clock.Now()))
	if rec != nil {
		s.CurrentVersion, s.Floor, s.Target = rec.Current, rec.Floor(), nil
		s.Route, s.Stages, s.Nodes, s.History = rec.Route, rec.Stages, rec.Nodes, rec.History
		s.EtcdSnapshots, s.Cancelled = rec.Snapshots, rec.Cancelled
		if target := w.classify().target; target.Version != "" {
			s.Target = &target
		}
	}
	if equality.Semantic.DeepEqual(before.Status, u.Status) {
		return nil
	}
	if err := r.client.Status().Patch(ctx, u, client.MergeFrom(before)); err != nil {
		return fmt.Errorf("write the status: %w", err)
	}
	now.Announce(r.events, u, report.Of(before.Status.Conditions))
	return nil
}
