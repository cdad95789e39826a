// Package cycle replaces the machines of each ShturvalNodePool whose spec asks for that, or whose turn it is in an update.
package cycle

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/events"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/nodes/clusterapi"
	"github.com/shturval-updater/shturval-updater/internal/nodes/cycle"
	"github.com/shturval-updater/shturval-updater/internal/operator/manager"
	"github.com/shturval-updater/shturval-updater/internal/operator/status"
)

const (
	// finalizer keeps a pool until its owner has back what the cycle has borrowed.
	finalizer = "update.shturval.dev/cycle"

	poll       = 2 * time.Second
	pausedPoll = 30 * time.Second
)

type reconciler struct {
	client    client.Client
	clock     clock.PassiveClock
	events    events.EventRecorder
	cache     client.Reader
	clientset kubernetes.Interface
	machines  *clusterapi.Link
}

// Setup adds the controller to a manager. It reconciles all pools together, on one read of Cluster API.
func Setup(m *manager.Manager) error {
	r := &reconciler{
		client: m.Live, clock: m.Clock, events: m.Events, cache: m.Cache, clientset: m.Clientset,
		machines: m.Machines,
	}
	return ctrl.NewControllerManagedBy(m).Named("cycle").WithOptions(manager.RetryWithin(poll)).
		Watches(&v1.ShturvalNodePool{}, manager.EnqueueSingleton, builder.WithPredicates(manager.PoolChanged)).
		Watches(&corev1.ConfigMap{}, manager.EnqueueSingletonSoon).
		Watches(&v1.ShturvalNodeOperation{}, manager.EnqueueSingletonSoon, builder.WithPredicates(manager.StepChanged)).
		Watches(&corev1.Node{}, manager.EnqueueSingletonSoon, builder.WithPredicates(manager.NodeChanged)).
		WatchesRawSource(m.MachinesChanged()).
		Complete(manager.Repeating(r.reconcile))
}

func (r *reconciler) reconcile(ctx context.Context) (again time.Duration, err error) {
	l, err := r.observe(ctx)
	if l == nil {
		return 0, err
	}
	for _, pool := range cycle.All(l.budget) {
		if !concerned(pool.ShturvalNodePool, l.record) {
			continue
		}
		err = errors.Join(err, r.advance(ctx, l, pool))
		if c := pool.Status.Cycle; c.Active() && c.State != v1.CyclePaused {
			again = poll
		} else if again == 0 {
			again = pausedPoll
		}
	}
	return again, err
}

func (r *reconciler) advance(ctx context.Context, l *snapshot, pool cycle.Pool) error {
	s, err := r.observePool(ctx, l, pool)
	next := pool.Status.Cycle.DeepCopy()
	if err == nil {
		next, err = r.act(ctx, s, decide(s))
	}
	if next = retrying(next, err); next.Active() && controllerutil.AddFinalizer(pool.ShturvalNodePool, finalizer) {
		if err := r.client.Update(ctx, pool.ShturvalNodePool); err != nil {
			return fmt.Errorf("add the finalizer to pool %s: %w", pool.Name, err)
		}
	}
	if next != nil {
		err = errors.Join(err, r.report(ctx, pool.ShturvalNodePool, next))
	}
	if err != nil || pool.Status.Cycle.Active() {
		return err
	}
	return r.release(ctx, l, pool)
}

func (r *reconciler) report(ctx context.Context, pool *v1.ShturvalNodePool, next *v1.CycleStatus) error {
	before := pool.Status.Cycle
	if equality.Semantic.DeepEqual(before, next) {
		return nil
	}
	pool.Status.Cycle = next
	if err := status.Cycle.Apply(ctx, r.client, pool); err != nil {
		return err
	}
	if before == nil || !before.StartTime.Equal(&next.StartTime) {
		for _, warning := range next.Warnings {
			report.Event(r.events, pool, corev1.EventTypeWarning, v1.ReasonSetByHand, warning)
		}
	}
	return nil
}

// release takes the finalizer off a pool whose cycle has ended. A control plane that is half done keeps its hooks until the pool is deleted.
func (r *reconciler) release(ctx context.Context, l *snapshot, pool cycle.Pool) error {
	if !controllerutil.ContainsFinalizer(pool, finalizer) {
		return nil
	} else if l.unseen != nil && !clusterapi.Unused(l.unseen) {
		return l.unseen
	}
	for _, m := range hooked(l, pool) {
		if _, borrowed := m.Owner.SavedSpec(); borrowed && pool.DeletionTimestamp == nil {
			return nil
		}
		if err := l.api.SetHook(ctx, m, clusterapi.CycleHook, false); err != nil {
			return err
		}
	}
	controllerutil.RemoveFinalizer(pool.ShturvalNodePool, finalizer)
	return client.IgnoreNotFound(r.client.Update(ctx, pool.ShturvalNodePool))
}

func hooked(l *snapshot, pool cycle.Pool) (machines []*clusterapi.Machine) {
	if l.inventory == nil {
		return nil
	}
	for _, m := range l.inventory.Machines {
		if m.Owner == nil || !m.Hooked(clusterapi.CycleHook) {
			continue
		}
		if m.Node != nil && slices.Contains(pool.Nodes, m.Node.Name) || slices.Contains(pool.Status.Owners, m.Owner.String()) {
			machines = append(machines, m)
		}
	}
	return machines
}
