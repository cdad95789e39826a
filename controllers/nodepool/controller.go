// Package nodepool keeps the counts and the conditions of each ShturvalNodePool. The budget does not depend on it.
package nodepool

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/nodes/budget"
	"github.com/shturval-updater/shturval-updater/internal/nodes/cycle"
	"github.com/shturval-updater/shturval-updater/internal/operator/manager"
	"github.com/shturval-updater/shturval-updater/internal/operator/status"
)

// recount is for the control planes' pods, whose changes bring no reconcile.
const recount = time.Minute

type reconciler struct {
	client client.Client
	clock  clock.PassiveClock
	events events.EventRecorder
	cache  client.Reader
}

// Setup adds the controller to a manager. It reconciles all pools together, as they may overlap.
func Setup(m *manager.Manager) error {
	r := &reconciler{client: m.Live, clock: m.Clock, events: m.Events, cache: m.Cache}
	return ctrl.NewControllerManagedBy(m).Named("nodepool").WithOptions(manager.RetryWithin(recount)).
		Watches(&v1.ShturvalNodePool{}, manager.EnqueueSingleton, builder.WithPredicates(manager.PoolChanged)).
		Watches(&v1.ShturvalNodePool{}, m.EnqueueSingletonDebounced()).
		Watches(&v1.ShturvalNodeOperation{}, m.EnqueueSingletonDebounced(), builder.WithPredicates(manager.StepChanged)).
		Watches(&corev1.Node{}, m.EnqueueSingletonDebounced(), builder.WithPredicates(manager.NodeChanged)).
		Complete(manager.Repeating(r.reconcile))
}

func (r reconciler) reconcile(ctx context.Context) (again time.Duration, err error) {
	var pools v1.ShturvalNodePoolList
	if err := r.cache.List(ctx, &pools); err != nil || len(pools.Items) == 0 {
		return 0, err
	}
	view, err := budget.Read(ctx, r.cache)
	if err != nil {
		return 0, err
	}
	b := view.Budget(nil)
	for _, pool := range b.Pools {
		err = errors.Join(err, r.report(ctx, pool, decide(b, pool, r.clock.Now())))
	}
	return recount, err
}

// stops are the reasons for which repair waits for a person.
var stops = []string{v1.ReasonTooManyUnhealthy, v1.ReasonReplacementsFailing, v1.ReasonQuorumAtRisk}

func decide(b *budget.Budget, pool *budget.Pool, now time.Time) report.Outcome {
	spec, c, held := pool.Object.Spec, pool.Object.Status.Cycle, pool.Object.Status.Repairs.Held
	stopped := slices.IndexFunc(held, func(h v1.HeldRepair) bool { return slices.Contains(stops, h.Reason) })
	switch shared, others := b.Overlap(pool); {
	case c.Active():
		return cycle.Outcome(pool.Object, now)
	case spec.Cycle != nil && (c == nil || c.ID != spec.Cycle.ID):
		return report.Working(v1.ReasonCycling, "A cycle is asked for")
	// Removing spec.cycle acknowledges a failure.
	case c != nil && c.State == v1.CycleFailed && (spec.Cycle != nil || c.Update != ""):
		return cycle.Outcome(pool.Object, now)
	case stopped >= 0:
		return report.Stalled(held[stopped].Reason, held[stopped].Message)
	case pool.Err != nil:
		return report.Stalled(v1.ReasonInvalidPool, fmt.Sprintf("spec.nodeSelector selects no node, as it is not valid: %v", pool.Err))
	case len(shared) > 0:
		return report.Stalled(v1.ReasonPoolsOverlap, fmt.Sprintf(
			"It shares %s with pool %s, so the limits of each apply there; change the selectors", report.Names(shared), report.Names(others)))
	case len(pool.Nodes) == 0:
		return report.Ready(v1.ReasonCounted, "No node matches spec.nodeSelector")
	case len(pool.Out) > 0:
		return report.Ready(v1.ReasonCounted, "Unavailable: "+report.Names(pool.Out))
	}
	return report.Ready(v1.ReasonCounted, "Every node is available")
}

func (r reconciler) report(ctx context.Context, pool *budget.Pool, outcome report.Outcome) error {
	object := pool.Object
	before, s := object.DeepCopy(), &object.Status
	s.ObservedGeneration, s.Nodes, s.Unavailable, s.MaxUnavailable = object.Generation, len(pool.Nodes), len(pool.Out), pool.Max
	outcome.Set(&s.Conditions, object.Generation, metav1.NewTime(r.clock.Now()))
	if equality.Semantic.DeepEqual(before.Status, *s) {
		return nil
	}
	if err := status.NodePool.Apply(ctx, r.client, object); err != nil {
		return err
	}
	outcome.Announce(r.events, object, report.Of(before.Status.Conditions))
	return nil
}
