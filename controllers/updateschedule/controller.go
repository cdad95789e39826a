// Package updateschedule keeps the status of each ShturvalUpdateSchedule. It starts nothing: the update
// controller reads the schedules itself, and a change of their status is what wakes it.
package updateschedule

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/operator/manager"
	"github.com/shturval-updater/shturval-updater/internal/platform/schedule"
)

// tick costs no request. A timer set for the next window would miss it when the node's clock is corrected.
const tick = 5 * time.Second

type reconciler struct {
	client client.Client
	clock  clock.PassiveClock
	events events.EventRecorder
	cache  client.Reader
}

// Setup adds the controller to a manager. It reconciles all schedules together, as they share their freezes.
func Setup(m *manager.Manager) error {
	r := &reconciler{client: m.Live, clock: m.Clock, events: m.Events, cache: m.Cache}
	return ctrl.NewControllerManagedBy(m).Named("updateschedule").WithOptions(manager.RetryWithin(tick)).
		Watches(&v1.ShturvalUpdateSchedule{}, manager.EnqueueSingleton).
		Watches(&v1.ShturvalUpdate{}, manager.EnqueueSingleton).
		Watches(&v1.ShturvalUpdateChannel{}, manager.EnqueueSingleton).
		Complete(manager.Repeating(r.reconcile))
}

func (r reconciler) reconcile(ctx context.Context) (again time.Duration, err error) {
	var (
		schedules v1.ShturvalUpdateScheduleList
		u         v1.ShturvalUpdate
		ch        v1.ShturvalUpdateChannel
	)
	cache, key := r.cache, manager.Singleton.NamespacedName
	err = errors.Join(cache.List(ctx, &schedules), client.IgnoreNotFound(cache.Get(ctx, key, &u)), client.IgnoreNotFound(cache.Get(ctx, key, &ch)))
	if err != nil {
		return 0, err
	}
	set, now := schedule.Read(schedules.Items), r.clock.Now()
	cluster := schedule.NewCluster(u.Status.CurrentVersion, u.Status.Floor, u.Status.Cancelled, ch.Status)
	for _, object := range schedules.Items {
		s, _ := set.Find(object.Name)
		status, outcome := set.Status(s, cluster, &u, now)
		err = errors.Join(err, r.report(ctx, &object, status, outcome))
	}
	return tick, err
}

func (r reconciler) report(ctx context.Context, s *v1.ShturvalUpdateSchedule, status v1.ShturvalUpdateScheduleStatus, outcome report.Outcome) error {
	before := s.Status
	status.ObservedGeneration, status.Conditions = s.Generation, slices.Clone(before.Conditions)
	outcome.Set(&status.Conditions, s.Generation, metav1.NewTime(r.clock.Now()))
	if equality.Semantic.DeepEqual(before, status) {
		return nil
	}
	s.Status = status
	if err := r.client.Status().Update(ctx, s); err != nil {
		return client.IgnoreNotFound(fmt.Errorf("write the status of schedule %s: %w", s.Name, err))
	}
	outcome.Announce(r.events, s, report.Of(before.Conditions))
	return nil
}
