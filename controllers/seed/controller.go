// Package seed creates the version record, the channel and the ShturvalUpdate where they are absent.
// Helm does not own them, so a self-update cannot undo an edit.
package seed

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/operator/manager"
	"github.com/shturval-updater/shturval-updater/internal/platform/record"
)

// grace lets whoever deletes an object in order to replace it create it first.
const grace = 10 * time.Second

type reconciler struct {
	client client.Client
	seed   manager.Seed
}

// Setup adds the controller to a manager.
func Setup(m *manager.Manager) error {
	afterDeletion := manager.EnqueueSingletonAfterDeletion(grace)
	return ctrl.NewControllerManagedBy(m).Named("seed").WithOptions(manager.RetryWithin(grace)).
		WatchesRawSource(manager.AtStart).
		Watches(&corev1.ConfigMap{}, afterDeletion).
		Watches(&v1.ShturvalUpdate{}, afterDeletion).
		Watches(&v1.ShturvalUpdateChannel{}, afterDeletion).
		Complete(&reconciler{client: m.Live, seed: m.Self.Seed})
}

func (r *reconciler) Reconcile(ctx context.Context, _ ctrl.Request) (ctrl.Result, error) {
	name := metav1.ObjectMeta{Namespace: v1.Namespace, Name: v1.Name}
	return ctrl.Result{}, errors.Join(
		r.seedRecord(ctx),
		r.createIfAbsent(ctx, &v1.ShturvalUpdateChannel{ObjectMeta: name, Spec: r.seed.Channel}),
		r.seedUpdate(ctx, name),
	)
}

// seedUpdate keeps a pause, as a schedule would otherwise start what a person has held.
func (r *reconciler) seedUpdate(ctx context.Context, name metav1.ObjectMeta) error {
	u := &v1.ShturvalUpdate{ObjectMeta: name, Spec: r.seed.Update}
	if rec, err := record.Load(ctx, r.client); err == nil {
		u.Spec.Paused = u.Spec.Paused || rec.Paused
	} else if !report.IsProblem(err) {
		return err
	}
	return r.createIfAbsent(ctx, u)
}

func (r *reconciler) seedRecord(ctx context.Context) error {
	u := &v1.ShturvalUpdate{}
	if err := r.client.Get(ctx, manager.Singleton.NamespacedName, u); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("read the ShturvalUpdate: %w", err)
	}
	if rec := recordOf(u, r.seed.PlatformVersion); rec.Current != "" {
		return client.IgnoreAlreadyExists(rec.Save(ctx, r.client))
	}
	return nil
}

// recordOf prefers the status to the chart's value, which is out of date after the first update.
func recordOf(u *v1.ShturvalUpdate, chartsVersion string) *record.Record {
	s := u.Status
	rec := &record.Record{
		Current: s.CurrentVersion, Route: s.Route, Stages: s.Stages, Nodes: s.Nodes, History: s.History,
		Cancelled: s.Cancelled, Snapshots: s.EtcdSnapshots,
	}
	if s.Target != nil && s.Target.StartTime != nil {
		rec.Scheduled = &record.Scheduled{Target: *s.Target, Update: u.UID}
	}
	// A version that a schedule has passed must not turn into a downgrade.
	if s.ObservedGeneration == u.Generation && s.Phase != v1.PhaseBlocked {
		rec.Asked = strings.TrimPrefix(u.Spec.Version, "v")
	}
	if rec.Current == "" {
		rec.Current, rec.RedirectsFor = chartsVersion, record.RedirectsOfInstall
	}
	return rec
}

func (r *reconciler) createIfAbsent(ctx context.Context, object client.Object) error {
	err := r.client.Get(ctx, manager.Singleton.NamespacedName, object)
	if apierrors.IsNotFound(err) {
		err = client.IgnoreAlreadyExists(r.client.Create(ctx, object))
	}
	if err != nil {
		return fmt.Errorf("create an object from the chart's values: %w", err)
	}
	return nil
}
