// Package updatechannel polls the registry of the ShturvalUpdateChannel and reports what it offers.
package updatechannel

import (
	"context"
	"fmt"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/channel"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/operator/manager"
	"github.com/shturval-updater/shturval-updater/internal/platform/record"
	"github.com/shturval-updater/shturval-updater/internal/platform/source"
	"github.com/shturval-updater/shturval-updater/versionmap"
)

const pollTimeout = 2 * time.Minute

// exampleLabel is the refresh label of the platform's own documentation.
const exampleLabel = "example"

type reconciler struct {
	client client.Client
	events events.EventRecorder
	clock  clock.PassiveClock
	// last is in memory only, so every start polls. That covers a crash between taking a label and polling.
	last poll
}

// Setup adds the controller to a manager.
func Setup(m *manager.Manager) error {
	r := &reconciler{client: m.Live, events: m.Events, clock: m.Clock}
	changed := predicate.Or[client.Object](manager.SpecChanged, predicate.LabelChangedPredicate{})
	return ctrl.NewControllerManagedBy(m).
		For(&v1.ShturvalUpdateChannel{}, builder.WithPredicates(changed)).
		Watches(&corev1.ConfigMap{}, manager.EnqueueSingleton).
		Complete(reconcile.AsReconciler(r.client, r))
}

func (r *reconciler) Reconcile(ctx context.Context, ch *v1.ShturvalUpdateChannel) (ctrl.Result, error) {
	token, hasToken := ch.Labels[v1.RefreshLabel]
	asked, err := r.takeLabels(ctx, ch)
	if err != nil {
		return ctrl.Result{}, err
	}
	if asked {
		r.last.due = time.Time{} // also if this reconcile fails and is repeated
	}
	if hasToken {
		r.last.token = token
	}
	position, positionErr := r.position(ctx)
	now := inputs{uid: ch.UID, generation: ch.Generation, labels: maps.Clone(ch.Labels), position: position}
	if wait := r.last.wait(now, r.clock.Now()); wait > 0 {
		return ctrl.Result{RequeueAfter: wait}, nil
	}
	found := findings{outcome: report.Ready(v1.ReasonSuspended, "Polling is suspended; unset spec.suspend to go on")}
	if !ch.Spec.Suspend {
		found = r.poll(ctx, ch, position, positionErr)
	}
	next := r.last.after(now, found.retry, ch.Spec.Interval.Duration, r.clock.Now())
	if err := r.report(ctx, ch, found, next); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	// The retry of an error finds that the next poll is not due, and waits for it.
	if r.last = next; found.err != nil {
		return ctrl.Result{}, found.err
	}
	return ctrl.Result{RequeueAfter: max(next.due.Sub(r.clock.Now()), time.Millisecond)}, nil
}

// takeLabels removes the labels that ask for a poll, because kubectl sends nothing for a label that is already there.
// It does so before the poll, so a label that is set during the poll brings another.
func (r *reconciler) takeLabels(ctx context.Context, ch *v1.ShturvalUpdateChannel) (bool, error) {
	before := ch.DeepCopy()
	delete(ch.Labels, exampleLabel)
	delete(ch.Labels, v1.RefreshLabel)
	if len(ch.Labels) == len(before.Labels) {
		return false, nil
	}
	// Without the lock, a patch that drops the last label would drop one that was added meanwhile.
	if err := r.client.Patch(ctx, ch, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})); err != nil {
		return false, fmt.Errorf("remove the refresh label: %w", err)
	}
	return true, nil
}

func (r *reconciler) position(ctx context.Context) (channel.Position, error) {
	rec, err := record.Load(ctx, r.client)
	if err != nil {
		return channel.Position{}, err
	}
	hop, _ := rec.Hop()
	return channel.Position{Installed: rec.Current, Floor: hop.Version}, nil
}

func (r *reconciler) poll(ctx context.Context, ch *v1.ShturvalUpdateChannel, at channel.Position, positionErr error) findings {
	if positionErr != nil {
		return failure(positionErr)
	}
	ctx, cancel := context.WithTimeout(ctx, pollTimeout)
	defer cancel()
	src, err := source.For(ctx, r.client, ch)
	if err != nil {
		return failure(err)
	}
	defer src.Close()
	s := observe(ctx, src, at)
	found := decide(s)
	if s.err == nil {
		found = r.act(ctx, src, s, found)
	}
	if s.versions != nil {
		found.revision = s.versions.Revision
	}
	return found
}

// snapshot is what the mirror offers.
type snapshot struct {
	installed string
	versions  *versionmap.Map
	offers    []channel.Offer
	err       error
}

func observe(ctx context.Context, src *source.Source, at channel.Position) snapshot {
	catalog, err := src.Catalog(ctx)
	if err != nil {
		return snapshot{err: err}
	}
	s := snapshot{installed: at.Installed, versions: catalog.Map()}
	if s.offers, err = catalog.Offers(ctx, at); err != nil {
		s.err = source.Problem(err)
	}
	return s
}

// act stores the catalog, which knows since when each version has been on offer.
func (r *reconciler) act(ctx context.Context, src *source.Source, s snapshot, found findings) findings {
	first, err := src.Store(ctx, s.versions, s.installed, s.offers, r.clock.Now())
	if err != nil {
		return failure(err)
	}
	for i, offer := range found.available {
		found.available[i].FirstOffered = new(first[offer.Version])
	}
	return found
}

func (r *reconciler) report(ctx context.Context, ch *v1.ShturvalUpdateChannel, found findings, p poll) error {
	before, now := ch.DeepCopy(), metav1.NewTime(r.clock.Now())
	s := &ch.Status
	s.ObservedGeneration, s.InstalledVersion = ch.Generation, p.position.Installed
	s.Available, s.Unavailable, s.NextSyncTime = found.available, found.unavailable, nil
	if !ch.Spec.Suspend {
		s.LastSyncTime, s.NextSyncTime = &now, &metav1.Time{Time: p.due}
	}
	if found.revision != 0 {
		s.MapRevision = found.revision
	}
	if p.token != "" {
		s.LastHandledRefresh = p.token
	}
	found.outcome.Set(&s.Conditions, ch.Generation, now)
	if err := r.client.Status().Patch(ctx, ch, client.MergeFrom(before)); err != nil {
		return fmt.Errorf("write the channel's status: %w", err)
	}
	found.outcome.Announce(r.events, ch, report.Of(before.Status.Conditions))
	return nil
}
