// Package isolation ends the isolation of pods that no drain looks after. An operation does that itself
// before it goes, so this is for one whose finalizer was removed, and for a write that arrived late.
// It also removes the turns of workloads that are back.
package isolation

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/nodes/drain"
	"github.com/shturval-updater/shturval-updater/internal/operator/manager"
)

const (
	interval = 5 * time.Minute
	retry    = 5 * time.Second
	// settle lets one sweep serve all the operations that end close together.
	settle = 10 * time.Second
)

type reconciler struct {
	clock   clock.PassiveClock
	direct  client.Client
	drainer drain.Drainer
}

// Setup adds the controller to a manager.
func Setup(m *manager.Manager) error {
	r := &reconciler{clock: m.Clock, direct: m.Direct, drainer: m.Drainer}
	return ctrl.NewControllerManagedBy(m).Named("isolation").WithOptions(manager.RetryWithin(retry)).
		WatchesRawSource(manager.AtStart).
		Watches(&v1.ShturvalNodeOperation{}, manager.EnqueueSingletonAfterDeletion(settle)).
		Complete(manager.Repeating(r.sweep))
}

func (r reconciler) sweep(ctx context.Context) (again time.Duration, err error) {
	// The sweeps read the cluster only after what they sweep, so that an operation which has just begun is seen.
	drains := func() ([]types.UID, error) {
		s, err := r.observe(ctx, 0)
		return s.drains(), err
	}
	idle := func() (bool, error) {
		s, err := r.observe(ctx, 1)
		return err == nil && s.idle(), err
	}
	return interval, errors.Join(r.drainer.Sweep(ctx, r.clock.Now(), drains), r.drainer.SweepTurns(ctx, r.clock.Now(), idle))
}

type snapshot struct {
	operations v1.ShturvalNodeOperationList
	pools      v1.ShturvalNodePoolList
	updates    v1.ShturvalUpdateList
}

func (r reconciler) observe(ctx context.Context, operations client.Limit) (s snapshot, err error) {
	ours := client.InNamespace(v1.Namespace)
	if err := errors.Join(r.direct.List(ctx, &s.operations, ours, operations), r.direct.List(ctx, &s.pools, ours), r.direct.List(ctx, &s.updates, ours)); err != nil {
		return s, fmt.Errorf("read the work on nodes: %w", err)
	}
	return s, nil
}

func (s snapshot) drains() (running []types.UID) {
	for _, op := range s.operations.Items {
		if op.Status.Step == v1.StepDraining {
			running = append(running, op.UID)
		}
	}
	return running
}

// idle is false also for a rollout that is stopped. When it goes on, a replica that it has cost must not pass for one that was broken before.
func (s snapshot) idle() bool {
	updating := func(u v1.ShturvalUpdate) bool {
		return u.Status.Floor != u.Status.CurrentVersion || u.Status.LateNodes != nil
	}
	cycling := func(p v1.ShturvalNodePool) bool {
		c := p.Status.Cycle
		return c.Active() || c != nil && c.State == v1.CycleFailed && c.Owner != "" && p.Spec.Cycle != nil
	}
	return len(s.operations.Items) == 0 && !slices.ContainsFunc(s.updates.Items, updating) && !slices.ContainsFunc(s.pools.Items, cycling)
}
