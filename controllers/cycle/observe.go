package cycle

import (
	"context"
	"errors"
	"fmt"
	"slices"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/nodes/budget"
	"github.com/shturval-updater/shturval-updater/internal/nodes/clusterapi"
	"github.com/shturval-updater/shturval-updater/internal/nodes/cycle"
	"github.com/shturval-updater/shturval-updater/internal/operator/manager"
	"github.com/shturval-updater/shturval-updater/internal/platform/record"
)

// snapshot is the cluster as one reconcile sees it.
type snapshot struct {
	*budget.View
	budget *budget.Budget
	update *v1.ShturvalUpdate
	record *record.Record

	api       *clusterapi.API
	inventory *clusterapi.Inventory
	// unseen says why there is no inventory.
	unseen error
}

// observe returns nil if no pool has anything to do, which the cache tells.
func (r *reconciler) observe(ctx context.Context) (*snapshot, error) {
	var pools v1.ShturvalNodePoolList
	if err := r.cache.List(ctx, &pools); err != nil || len(pools.Items) == 0 {
		return nil, err
	}
	rec, err := record.Load(ctx, r.client)
	if err != nil || !slices.ContainsFunc(pools.Items, func(pool v1.ShturvalNodePool) bool { return concerned(&pool, rec) }) {
		return nil, err
	}
	l := &snapshot{record: rec, update: &v1.ShturvalUpdate{}}
	if err := r.client.Get(ctx, manager.Singleton.NamespacedName, l.update); err != nil {
		return nil, fmt.Errorf("read the ShturvalUpdate: %w", err)
	}
	if l.View, err = budget.Read(ctx, r.client); err != nil {
		return nil, err
	}
	l.budget = l.Budget(nil)
	if l.api, l.unseen = r.machines.Open(ctx, l.update.Spec.ClusterAPI, l.Nodes); l.unseen == nil {
		l.inventory, l.unseen = l.api.Observe(ctx, l.Nodes)
	}
	if l.unseen == nil {
		if err := l.inventory.ReadVolumes(ctx, r.client); err != nil {
			return nil, err
		}
	}
	return l, nil
}

func (r *reconciler) observePool(ctx context.Context, l *snapshot, pool cycle.Pool) (s poolSnapshot, err error) {
	s = poolSnapshot{snapshot: l, pool: pool, now: r.clock.Now()}
	if byUpdate := askedByUpdate(pool.ShturvalNodePool, l.record); byUpdate || askedByHand(pool.ShturvalNodePool, l.record) {
		if s.request, err = r.observeRequest(ctx, l, pool, byUpdate); err != nil || s.request != nil {
			return s, err
		}
	}
	if c := pool.Status.Cycle; c.Active() && l.unseen == nil {
		// A withdrawal goes on record whatever cannot be read.
		if s.owner = l.inventory.Owner(c.Owner); s.owner != nil && (c.State == v1.CycleStopping || withdrawn(pool.ShturvalNodePool, l.record) == "") {
			s.blocker, err = l.api.Blocker(ctx, l.inventory, s.owner)
		}
	}
	return s, err
}

func (r *reconciler) observeRequest(ctx context.Context, l *snapshot, pool cycle.Pool, byUpdate bool) (*request, error) {
	asked, err := &request{byUpdate: byUpdate}, cycle.Unreachable(pool.Name, l.unseen)
	if err == nil && byUpdate {
		asked.target, err = cycle.ForUpdate(ctx, l.api, l.inventory, pool, l.record.Kubernetes)
	} else if err == nil {
		asked.target, err = cycle.ByHand(ctx, l.api, l.inventory, pool, *pool.Spec.Cycle)
	}
	if errors.As(err, &asked.refusal) {
		err = nil
	}
	if err != nil || !asked.displaces(pool.Status.Cycle) {
		return nil, err
	}
	if asked.refusal == nil && asked.target.Owner != nil {
		asked.losses, err = cycle.Losses(ctx, r.clientset, l.api, pool, asked.target.Owner)
	}
	return asked, err
}
